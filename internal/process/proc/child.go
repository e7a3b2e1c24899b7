package proc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/util/rawio"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
)

const (
	// exitWait is how long a child whose pipe has closed gets to finish exiting,
	// so that the error can give its status.
	exitWait = 500 * time.Millisecond
	// stderrWait bounds the wait for an exited child's stderr to be logged. Only
	// a stalled disk uses it up.
	stderrWait = 2 * time.Second

	// exitedCleanly is how every system's process.wait words a status of 0.
	exitedCleanly = "ended with exit status 0"
)

// Options says how a child is watched and ended.
type Options struct {
	// Marker identifies this spawn's descendants: see [NewMarkerPrefix]. Empty
	// spares those that leave the process group.
	Marker string
	// Sweeper is shared by a supervisor's children. Nil means one of its own.
	Sweeper *Sweeper
	// Stderr gets the child's stderr. With nil, it only reaches errors.
	Stderr *Log
	// Echo, if not nil, gets it too, unchanged.
	Echo io.Writer
	// StdinGrace is the wait between closing stdin and SIGTERM, and TermGrace that
	// before SIGKILL. Zero means 1s and 2s, and a negative value no wait.
	StdinGrace, TermGrace time.Duration
	// LeaderFirst ends the child before its descendants, as most clients do, and so shows
	// what it would leave behind. The teardown can then take a second longer.
	LeaderFirst bool
	// Warn, if not nil, is told that the child had to be signalled, left processes
	// behind, or has a log that cannot be written, and how to fix that. Any
	// goroutine may call it.
	Warn func(text, advice string)
	// Confinement, if not nil, starts the child. It is closed with the child, or when Start fails.
	Confinement Confinement
}

// A Confinement restricts one child, and all that it starts. Only Unix has one.
type Confinement interface {
	// ForkExec stands in for [syscall.ForkExec].
	ForkExec(path string, argv []string, attr *syscall.ProcAttr) (pid int, err error)
	// Explain says how the confinement may have caused an exit, given the end of stderr, or returns "".
	Explain(stderr []string) string
	Close()
}

func (o Options) withDefaults() Options {
	o.StdinGrace = cmp.Or(o.StdinGrace, time.Second)
	o.TermGrace = cmp.Or(o.TermGrace, 2*time.Second)
	if o.Sweeper == nil {
		o.Sweeper = new(Sweeper)
	}
	if o.Stderr == nil {
		o.Stderr = NewLog("", 0, nil)
	}
	if o.Warn == nil {
		o.Warn = func(_, _ string) {}
	}
	return o
}

// A Child is a running server. Writes go to its stdin and reads come from its
// stdout. It must be closed even after it has exited.
type Child struct {
	opts    Options
	process *process
	stdin   *os.File
	input   *rawio.Stream // writes to stdin
	stdout  *output
	stderr  *capture

	exited  chan struct{}
	status  string // valid once exited is closed
	closing atomic.Bool
	close   func() error
}

// Start runs cmd. The error is permanent when trying again cannot help.
func Start(cmd Command, opts Options) (_ *Child, err error) {
	defer func() {
		if err != nil && opts.Confinement != nil {
			opts.Confinement.Close()
		}
	}()
	opts = opts.withDefaults()
	cmd.Env = withMarkers(cmd.Env, os.Environ(), opts.Marker)
	ours, theirs, err := openPipes()
	if err != nil {
		return nil, startError(cmd, err)
	}
	process, err := spawn(cmd, theirs, opts)
	theirs.close()
	if err != nil {
		ours.close()
		return nil, startError(cmd, err)
	}

	c := &Child{
		opts:    opts,
		process: process,
		stdin:   ours.stdin,
		input:   rawio.New(ours.stdin),
		stdout:  newOutput(ours.stdout),
		stderr:  startCapture(ours.stderr, banner(cmd, process.pid, time.Now()), opts),
		exited:  make(chan struct{}),
	}
	c.close = sync.OnceValue(c.teardown)
	go c.watch()
	return c, nil
}

func startError(cmd Command, err error) error {
	err = fmt.Errorf("cannot start %q: %w", cmd.Path, err)
	switch {
	case failure.Of(err).Next != "":
	case errors.Is(err, fs.ErrNotExist):
		return permanent(err, "Check that the command exists, and the interpreter on its #! line too.")
	case errors.Is(err, fs.ErrPermission):
		return permanent(err, "Check the permissions of the command and of its working directory.")
	case errors.Is(err, syscall.ENOEXEC):
		return permanent(err, "Give the script a #! line, or use a build for this machine.")
	case errors.Is(err, syscall.E2BIG), errors.Is(err, syscall.EINVAL):
		return permanent(err, "Check args and env for a very long value or a control character.")
	}
	return err
}

// watch ends all waiting on the pipes when the child exits. They do not close by
// themselves while a descendant holds them.
func (c *Child) watch() {
	c.status = c.process.wait()
	close(c.exited)
	c.stdin.Close()
	c.stdout.finish()
	c.stderr.pipe.finish()
}

// PID returns the child's process ID, which on Unix is also that of its group.
func (c *Child) PID() int { return c.process.pid }

// Stderr returns the last lines that the child has written there, without secrets.
func (c *Child) Stderr() []string { return c.stderr.last.get(quotedLines) }

// Read reads the child's stdout. After the last byte that the child wrote, the
// error says how it ended and quotes its stderr. One goroutine reads at a time.
func (c *Child) Read(p []byte) (int, error) {
	n, err := c.stdout.Read(p)
	if err != nil {
		err = c.explain("closed its stdout")
	}
	return n, err
}

// Write writes to the child's stdin. It waits for room until the child exits or
// is closed.
func (c *Child) Write(p []byte) (int, error) {
	if c.hasExited() {
		return 0, c.explain("")
	}
	n, err := c.input.Write(p)
	switch {
	case err == nil:
		return n, nil
	case c.closing.Load():
		return n, io.ErrClosedPipe
	}
	return n, c.explain("closed its stdin")
}

// TryWrite writes as much of p as fits without waiting, which may be nothing.
func (c *Child) TryWrite(p []byte) (int, error) {
	if c.hasExited() {
		return 0, c.describe(c.status)
	}
	n, err := c.input.TryWrite(p)
	if err != nil {
		return n, c.describe("closed its stdin")
	}
	return n, nil
}

// Output waits for a child that takes no input, and returns what it printed. It fails
// unless the exit status is 0.
func (c *Child) Output(ctx context.Context) ([]byte, error) {
	const maxBytes = 1 << 20
	c.stdin.Close()
	defer context.AfterFunc(ctx, func() { c.stdout.file.Close() })()
	out, _ := io.ReadAll(io.LimitReader(c.stdout, maxBytes+1)) // The status says whether it is whole.
	_, _ = io.Copy(io.Discard, c.stdout)
	if !wait.All(ctx, c.exited) {
		return nil, ctx.Err()
	}
	if c.status != exitedWith(0) {
		return nil, c.explain("")
	}
	if len(out) > maxBytes {
		return nil, errors.New("the process printed more than 1 MiB")
	}
	return out, nil
}

// Close ends the child and what it started, and returns when they are gone. It
// fails only if something survives being killed.
func (c *Child) Close() error { return c.close() }

func (c *Child) hasExited() bool {
	select {
	case <-c.exited:
		return true
	default:
		return false
	}
}

// explain says why a pipe ended: the exit status, or else the symptom.
func (c *Child) explain(symptom string) error {
	// A busy machine can take longer over an exit that has begun.
	exited := wait.Closed(c.exited, exitWait) || c.process.exiting() && wait.Closed(c.exited, killWait)
	if !exited {
		return c.describe(symptom)
	}
	wait.Closed(c.stderr.caughtUp, stderrWait)
	return &failure.Error{Clean: c.status == exitedCleanly, Err: c.describe(c.status)}
}

func (c *Child) describe(what string) error {
	lines := c.Stderr()
	if c.opts.Confinement != nil {
		if cause := c.opts.Confinement.Explain(lines); cause != "" {
			what += "; " + cause
		}
	}
	if len(lines) == 0 {
		return errors.New("the process " + what)
	}
	return fmt.Errorf("the process %s; its stderr ended with:\n  %s", what, strings.Join(lines, "\n  "))
}

func exitedWith(code int) string { return fmt.Sprintf("ended with exit status %d", code) }
