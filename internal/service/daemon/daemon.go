// Package daemon starts the one background gateway of a config.
//
// [Join] runs this program again as `hermes-mcp daemon --detach`, which calls
// [Detach], which runs `hermes-mcp daemon` and exits once that answers. So the
// gateway is no descendant of an editor, which may kill a whole tree of processes.
package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/hermes-mcp/hermes-mcp/internal/service/control"
	"github.com/hermes-mcp/hermes-mcp/internal/util/store"
)

const (
	// Verb is the hidden verb of the gateway.
	Verb = "daemon"
	// DetachFlag makes that verb the go-between.
	DetachFlag = "detach"

	// StartTimeout leaves time for a predecessor to finish its calls and stop.
	StartTimeout = 30 * time.Second
	// pace is the least time between starts, and grudge how long a failed one
	// answers for the next.
	pace, grudge = 500 * time.Millisecond, 3 * time.Second
	poll         = 5 * time.Millisecond
)

// An attempt is the last start, which all processes share through a file.
type attempt struct {
	At    time.Time `json:"at"`
	Error string    `json:"error,omitempty"`
}

const attemptVersion = 1

// A ConfigError says that no gateway was started, since its config cannot be read.
type ConfigError struct{ error }

// Join connects to the background gateway, and starts it if there is none. Of any
// number of processes that do so at once, one starts it.
func Join(ctx context.Context, place control.Place) (*control.Conn, error) {
	if c, err := place.Dial(ctx); !errors.Is(err, control.ErrNone) {
		return c, err
	}
	environ, err := Environment(place.Location, os.Environ())
	if err != nil {
		return nil, ConfigError{err}
	}
	if err := place.Prepare(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*StartTimeout)
	defer cancel()
	lock := flock.New(place.File(".start.lock"))
	if _, err := lock.TryLockContext(ctx, poll); err != nil {
		return nil, fmt.Errorf("waiting for another process to start it: %w", err)
	}
	defer lock.Close()
	if c, err := place.Dial(ctx); !errors.Is(err, control.ErrNone) {
		return c, err
	}

	var last attempt
	record := place.File(".start.json")
	_ = store.Read(record, attemptVersion, &last) // with no record there is no reason to wait
	age := time.Since(last.At).Abs()
	if last.Error != "" && age < grudge {
		return nil, errors.New(last.Error)
	}
	select {
	case <-time.After(pace - min(age, pace)):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	err = start(ctx, place, environ)
	last = attempt{At: time.Now()}
	if err != nil && ctx.Err() == nil {
		last.Error = err.Error()
	}
	if data, err := store.Encode(attemptVersion, last); err == nil {
		_ = store.WriteCache(record, data)
	}
	if err != nil {
		return nil, err
	}
	return place.Dial(ctx)
}

func start(ctx context.Context, place control.Place, environ []string) error {
	cmd, err := command(ctx, place, "--"+DetachFlag)
	if err != nil {
		return err
	}
	// Servers start here unless they have a cwd. It holds nothing of ours.
	cmd.Env = environ
	if cmd.Dir, err = WorkDir(place.Home); err != nil {
		return err
	}
	said, err := cmd.CombinedOutput()
	if err != nil {
		return explain(said, err)
	}
	return nil
}

// Detach starts the gateway, and returns when it answers or says why it does not.
func Detach(ctx context.Context, place control.Place) error {
	// What the gateway cannot log goes here: why it did not start, and a panic.
	output := place.File(".out")
	_ = os.Rename(output, output+".1") // there may be none
	out, err := os.OpenFile(output, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer out.Close()
	cmd, err := command(context.WithoutCancel(ctx), place)
	if err != nil {
		return err
	}
	cmd.Stdout, cmd.Stderr = out, out
	withholdDescriptors()
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	for limit := time.After(StartTimeout + time.Second); ; {
		if c, err := place.Dial(ctx); err == nil {
			return c.Close()
		}
		select {
		case err := <-exited:
			said, _ := os.ReadFile(output)
			return explain(said, cmp.Or(err, errors.New("it exited at once")))
		case <-limit:
			return errors.Join(fmt.Errorf("it did not answer within %v", StartTimeout), cmd.Process.Kill())
		case <-time.After(poll):
		}
	}
}

func command(ctx context.Context, place control.Place, flags ...string) (*exec.Cmd, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	args := append([]string{Verb, "--profile=" + place.Profile}, flags...)
	for _, file := range place.Named {
		args = append(args, "--config="+file)
	}
	cmd := exec.CommandContext(ctx, self, args...)
	cmd.Args[0], cmd.SysProcAttr = "hermes-mcp", detached()
	return cmd, nil
}

// explain prefers what a process said to how it ended.
func explain(said []byte, ended error) error {
	const most = 2000
	text := strings.TrimPrefix(strings.TrimSpace(string(said[:min(len(said), most)])), "error: ")
	if text == "" {
		return ended
	}
	return errors.New(text)
}
