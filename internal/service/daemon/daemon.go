// Package daemon starts the one background gateway of a config.
//
// [Client.Attach] runs this program again as `hermes-mcp daemon --detach`, which calls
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

	"github.com/hermes-mcp/hermes-mcp/internal/cli/exit"
	"github.com/hermes-mcp/hermes-mcp/internal/service/control"
	"github.com/hermes-mcp/hermes-mcp/internal/util/store"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
)

const (
	// Verb is the hidden verb of the gateway.
	Verb = "daemon"
	// DetachFlag makes that verb call [Detach].
	DetachFlag = "detach"

	// StartTimeout leaves time for the previous gateway to finish its calls and stop.
	StartTimeout = 30 * time.Second
	// minStartInterval is the least time between starts. For failureTTL after one
	// fails, its error is returned in place of another attempt.
	minStartInterval, failureTTL = 500 * time.Millisecond, 3 * time.Second
	pollInterval                 = 5 * time.Millisecond
)

// An attempt is the last start, which all processes share through a file.
type attempt struct {
	At    time.Time `json:"at"`
	Error string    `json:"error,omitempty"`
}

const attemptVersion = 1

// A Client joins the background gateway of one config.
type Client struct {
	Endpoint control.Endpoint
	// Program is what starts the gateway.
	Program Program
	// Warnf tells a person that a hung gateway was killed.
	Warnf func(format string, args ...any)
}

// Attach connects to the background gateway, which it starts if need be, and makes
// an attach request. The connection then carries MCP.
func (cl Client) Attach(ctx context.Context, req control.Request) (*control.Conn, control.Limits, error) {
	const attempts = 3 // The gateway that we reach may be just stopping.
	for attempt := 1; ; attempt++ {
		conn, err := cl.dialOrStart(ctx)
		if err != nil {
			err = fmt.Errorf("the gateway cannot start: %w", err)
		} else {
			var reply control.Reply
			if reply, err = conn.Do(ctx, req); err == nil {
				return conn, reply.Limits, nil
			}
			_ = conn.Close()
		}
		if attempt == attempts || !errors.Is(err, control.ErrNone) {
			return nil, control.Limits{}, err
		}
	}
}

// dial connects to the background gateway. One that hangs is killed, and is then [control.ErrNone].
func (cl Client) dial(ctx context.Context) (*control.Conn, error) {
	c, err := cl.Endpoint.Dial(ctx)
	silent, ok := errors.AsType[*control.SilentError](err)
	if !ok {
		return c, err
	}
	c, err = silent.Await(ctx)
	if errors.Is(err, control.ErrKilled) {
		cl.Warnf("the %s: %v", silent.Info.Describe(), err)
		return nil, control.ErrNone
	} else if err != nil {
		return nil, fmt.Errorf("the running %s: %w", silent.Info.Describe(), err)
	}
	return c, nil
}

// dialOrStart connects to the background gateway, and starts it if there is none. Of any
// number of processes that do so at once, one starts it.
func (cl Client) dialOrStart(ctx context.Context) (*control.Conn, error) {
	endpoint := cl.Endpoint
	if c, err := cl.dial(ctx); !errors.Is(err, control.ErrNone) {
		return c, err
	}
	environ, err := Environment(endpoint.Location, os.Environ())
	if err != nil {
		return nil, exit.AsUsage(err)
	}
	if err := endpoint.Prepare(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*StartTimeout)
	defer cancel()
	lock := flock.New(endpoint.File(".start.lock"))
	if _, err := lock.TryLockContext(ctx, pollInterval); err != nil {
		return nil, fmt.Errorf("waiting for another process to start it: %w", err)
	}
	defer lock.Close()
	if c, err := cl.dial(ctx); !errors.Is(err, control.ErrNone) {
		return c, err
	}

	var last attempt
	record := endpoint.File(".start.json")
	_ = store.Read(record, attemptVersion, &last) // With no record there is no reason to wait.
	age := time.Since(last.At).Abs()
	if last.Error != "" && age < failureTTL {
		return nil, errors.New(last.Error)
	}
	if !wait.Sleep(ctx, minStartInterval-age) {
		return nil, ctx.Err()
	}
	// This is our own fault alone, so it is not recorded for the others.
	program, err := cl.Program.find(environ)
	if err != nil {
		return nil, err
	}
	err = start(ctx, program, endpoint, environ)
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
	return cl.dial(ctx)
}

func start(ctx context.Context, program string, endpoint control.Endpoint, environ []string) (err error) {
	cmd := command(ctx, program, endpoint, "--"+DetachFlag)
	// Servers start here unless they have a cwd. It holds nothing of ours.
	cmd.Env = environ
	if cmd.Dir, err = WorkDir(endpoint.Home); err != nil {
		return err
	}
	if printed, err := cmd.CombinedOutput(); err != nil {
		return exitError(printed, err)
	}
	return nil
}

// Detach starts the gateway, and returns when it answers or says why it does not.
func Detach(ctx context.Context, endpoint control.Endpoint) error {
	// What the gateway cannot log goes here: why it did not start, and a panic.
	output := endpoint.File(".out")
	_ = os.Rename(output, output+".1") // There may be none.
	out, err := os.OpenFile(output, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer out.Close()
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := command(context.WithoutCancel(ctx), self, endpoint)
	cmd.Stdout, cmd.Stderr = out, out
	withholdDescriptors()
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	for limit := time.After(StartTimeout + time.Second); ; {
		if c, err := endpoint.Dial(ctx); err == nil {
			// A gateway that had lost its socket has made it again. Ours waits for its
			// lock, and would start if that one were stopped.
			if c.Info.PID != cmd.Process.Pid {
				_ = cmd.Process.Kill()
			}
			return c.Close()
		}
		select {
		case err := <-exited:
			printed, _ := os.ReadFile(output)
			return exitError(printed, cmp.Or(err, errors.New("it exited at once")))
		case <-limit:
			return errors.Join(fmt.Errorf("it did not answer within %v", StartTimeout), cmd.Process.Kill())
		case <-time.After(pollInterval):
		}
	}
}

func command(ctx context.Context, program string, endpoint control.Endpoint, flags ...string) *exec.Cmd {
	args := append([]string{Verb, "--profile=" + endpoint.Profile}, flags...)
	for _, file := range endpoint.Named {
		args = append(args, "--config="+file)
	}
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Args[0], cmd.SysProcAttr = programName, detached()
	return cmd
}

// exitError returns what a process printed as an error, or else how it ended.
func exitError(printed []byte, ended error) error {
	const most = 2000
	text := strings.TrimPrefix(strings.TrimSpace(string(printed[:min(len(printed), most)])), "error: ")
	if text == "" {
		return ended
	}
	return errors.New(text)
}
