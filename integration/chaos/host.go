package chaos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
)

// watchdogPatience is well above the time that the watchdog gives a process to go.
const watchdogPatience = 15 * time.Second

// killHost starts the stdio servers under a host of their own, with the standing
// faults, kills that host outright, and returns the processes that outlive it.
func (r *run) killHost(ctx context.Context, entries []config.Server) (orphans []string, err error) {
	st, err := newStage(r.stage.home)
	if err != nil {
		return nil, err
	}
	defer st.close()
	entries = slices.DeleteFunc(slices.Clone(entries), func(s config.Server) bool { return s.Kind() != config.Stdio })
	if err := st.add(ctx, entries, r.seed); err != nil {
		return nil, err
	}
	for _, b := range r.blows {
		i := slices.IndexFunc(st.servers, func(s *server) bool { return s.entry.Name == r.stage.servers[b.server].entry.Name })
		if b.step.standing() && i >= 0 {
			if _, err := st.servers[i].plan.Board.Inject(b.fault); err != nil {
				return nil, err
			}
		}
	}
	if err := st.startAndKillHost(ctx); err != nil {
		return nil, fmt.Errorf("the host to be killed: %w", err)
	}
	var left []process
	poll(ctx, watchdogPatience, func() bool {
		left = st.processes()
		return len(left) == 0
	})
	for _, p := range left {
		orphans = append(orphans, fmt.Sprintf("%s outlived kill -9 of the host by %v", p, watchdogPatience))
	}
	return orphans, ctx.Err()
}

func (st *stage) startAndKillHost(ctx context.Context) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	host := exec.CommandContext(ctx, self, hostFlag, st.stateDir())
	in, errIn := host.StdinPipe()
	out, errOut := host.StdoutPipe()
	if err := errors.Join(errIn, errOut, host.Start()); err != nil {
		return err
	}
	defer func() {
		_ = host.Process.Kill()
		_ = host.Wait() // It says only that the host was killed.
	}()
	if err := json.NewEncoder(in).Encode(st.config()); err != nil {
		return err
	}
	_, err = out.Read(make([]byte, 1))
	return err
}

// runHost runs the config that comes on stdin, says when it is up, and waits to be killed.
func runHost(stateDir string) error {
	var cfg config.Config
	if err := json.NewDecoder(os.Stdin).Decode(&cfg); err != nil {
		return err
	}
	ctx := context.Background()
	sys, err := actors.Start(ctx, &cfg, actors.Options{StateDir: stateDir})
	if err != nil {
		return err
	}
	if err = sys.WaitReady(ctx); err == nil {
		fmt.Println()
		_, err = io.Copy(io.Discard, os.Stdin)
	}
	return errors.Join(err, sys.Close())
}
