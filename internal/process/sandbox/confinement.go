package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/hermes-mcp/hermes-mcp/internal/process/proc"
	"github.com/hermes-mcp/hermes-mcp/internal/process/sandbox/egress"
	"github.com/hermes-mcp/hermes-mcp/internal/process/sandbox/kernel"
	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
)

// A confinement is the sandbox of one process: a server, or a step of its install.
type confinement struct {
	opts       Options
	installing bool
	access     *access
	cmd        proc.Command
	// scratch holds tmp, and is removed with the process.
	scratch, tmp string
	filter       *egress.Filter // nil if the network is open
	release      func()         // nil until the process has started
	lastRefusal  atomic.Pointer[egress.Refusal]
}

func newConfinement(opts Options) (*confinement, error) {
	// It is not among our state, where the path would be too long for a socket.
	scratch, err := os.MkdirTemp("", "hermes-mcp-")
	c := &confinement{opts: opts, scratch: scratch, tmp: filepath.Join(scratch, "tmp")}
	if err == nil {
		err = os.Mkdir(c.tmp, 0o700)
	}
	if err != nil {
		return nil, fmt.Errorf("making the sandbox's temporary directory: %w", err)
	}
	return c, nil
}

// finish sets up the network, and returns cmd with the variables that lead it to its private
// directories. It leaves those that the entry has set itself.
func (c *confinement) finish(cmd proc.Command, home string, own map[string]string, network kernel.Network, hosts []string) (_ proc.Command, err error) {
	c.access.allowOwn(c.tmp, true)
	c.access.rules.Network = network
	for _, entry := range []string{
		"HOME=" + home, "TMPDIR=" + c.tmp, "XDG_RUNTIME_DIR=" + c.tmp, "TMP", "TEMP", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME",
	} {
		switch name, _, set := strings.Cut(entry, "="); {
		case own[name] != "":
		case set:
			cmd = cmd.WithEnv(entry)
		default:
			cmd = cmd.WithoutEnv(name)
		}
	}
	if network != kernel.Open {
		c.filter, err = egress.Start(egress.Options{Hosts: hosts, Getenv: cmd.Getenv, Refused: c.refused})
		if err != nil {
			return cmd, fmt.Errorf("starting the sandbox's proxy: %w", err)
		}
		c.access.rules.Connect = c.filter.Connect
		cmd = cmd.WithEnv(c.filter.Environment()...)
	}
	c.cmd = cmd
	return cmd, nil
}

func (c *confinement) refused(r *egress.Refusal) {
	if last := c.lastRefusal.Swap(r); last != nil && *last == *r {
		return
	}
	_ = task.Try(func() error { // The warning reaches the host's log writer.
		c.opts.Log.Note(r.Error())
		c.opts.Warn(r.Error(), "If the server should reach it, make that change in its entry.")
		return nil
	})
}

// ForkExec implements [proc.Confinement].
func (c *confinement) ForkExec(path string, argv []string, attr *syscall.ProcAttr) (pid int, err error) {
	pid, c.release, err = kernel.Probe().ForkExec(c.access.rules, path, argv, attr)
	switch _, fromExec := err.(syscall.Errno); { //nolint:errorlint // A wrapped one is the sandbox's own.
	case err == nil:
	case errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENFILE), errors.Is(err, syscall.ENOMEM):
	case !fromExec:
		err = unenforceable(err)
	case errors.Is(err, syscall.EACCES):
		err = permanent(err, "Add the command, the interpreter on its #! line and their libraries to sandbox.read, and check their permissions.")
	}
	return pid, err
}

// Close implements [proc.Confinement].
func (c *confinement) Close() {
	if c.release != nil {
		c.release()
	}
	if c.filter != nil {
		c.filter.Close()
	}
	_ = os.RemoveAll(c.scratch) // What is left is the system's to clear.
}
