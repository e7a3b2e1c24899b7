package control

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/process/proc"
)

const (
	// HangAfter is how long a gateway must be silent to count as hung, and to be killed.
	HangAfter = 15 * time.Second
	// greetingTimeout is how long a verb waits for a gateway that it can do without.
	greetingTimeout = 5 * time.Second
	// Tick is the unit in which silence is counted. A machine that was suspended makes
	// one tick long, and so is not taken for a gateway that hangs.
	Tick = time.Second

	// killedSuffix names a file that says that the last background gateway was stopped by force.
	killedSuffix = ".killed"
)

var (
	// ErrKilled says that a gateway was hung, and has been killed.
	ErrKilled = errors.New("it did not answer, and was killed")

	errSilent = errors.New("no answer came")
)

// A SilentError is about a gateway that takes connections and does not greet them.
type SilentError struct {
	// Info has its PID as the system gives it, or zero, and its Kind if that is Background.
	Info Info
	path string
}

func (e *SilentError) Error() string {
	stop := "hermes-mcp stop"
	if e.Info.PID != 0 {
		stop += fmt.Sprint(" --pid ", e.Info.PID)
	}
	return fmt.Sprintf("the %s at %s has not answered for %v. If it hangs, `%s` ends it", e.Info.Describe(), e.path, greetingTimeout, stop)
}

// Await gives the gateway the rest of [HangAfter], and returns a connection if it
// answers. Otherwise it kills it, and fails with [ErrKilled].
func (e *SilentError) Await(ctx context.Context) (*Conn, error) {
	c, err := connect(e.path)
	if err != nil {
		return nil, err
	}
	err = ErrNone // Another gateway may have the socket by now.
	if c.peer() == e.Info.PID {
		err = c.receive(ctx, &c.Info, HangAfter-greetingTimeout)
	}
	if err == nil {
		return c, nil
	}
	defer c.Close()
	if errors.Is(err, errSilent) {
		err = c.Kill()
	}
	return nil, err
}

// Greets reports whether the gateway greets another connection within [HangAfter].
func (c *Conn) Greets(ctx context.Context) bool {
	other, err := connect(c.path)
	if err != nil {
		return false
	}
	defer other.Close()
	return other.receive(ctx, &other.Info, HangAfter) == nil && other.Info.PID == c.Info.PID
}

// peer returns the ID of the process at the other end, or zero. The greeting's is of no use
// for a signal: a hung gateway sends none, and one in a container has other IDs than we do.
func (c *Conn) peer() (pid int) {
	c.withDescriptor(func(fd uintptr) { pid, _ = peerPID(fd) })
	return max(pid, 0)
}

func (c *Conn) withDescriptor(use func(fd uintptr)) {
	if raw, err := c.socket.SyscallConn(); err == nil {
		_ = raw.Control(use) // It fails only if we have closed the connection.
	}
}

// Kill kills the gateway, and waits for its servers to end. It returns [ErrKilled] if
// it did so, and [ErrNone] if the gateway had ended already.
func (c *Conn) Kill() error {
	pid := c.peer()
	if pid == 0 {
		return errors.New("it does not answer, and the system does not say which process it is. End it by hand; its servers end with it")
	}
	process, err := os.FindProcess(pid)
	if err != nil {
		return ErrNone
	}
	defer process.Release() //nolint:errcheck // Nothing can be done about it.
	var same bool
	c.withDescriptor(func(fd uintptr) { same = c.isPeer(fd, process) })
	if !same {
		return ErrNone
	}
	if err := proc.KillHost(process); err != nil {
		return fmt.Errorf("it does not answer, and killing it failed: %w", err)
	}
	return ErrKilled
}
