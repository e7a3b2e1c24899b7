package control

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/process/proc"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
)

// exitWait is how long a gateway that has stopped is given to exit.
const exitWait = 2 * time.Second

// Stop has the gateway stop, and returns when its servers are gone. If it does not
// answer, or takes longer than it said it might, Stop kills it and returns [ErrKilled].
func (c *Conn) Stop(ctx context.Context) error {
	pid := c.peer()
	reply, err := c.Do(ctx, Request{Op: Stop})
	switch {
	case errors.Is(err, ErrNone):
		return nil
	case errors.Is(err, errSilent):
	case err != nil:
		return err
	default:
		closed := make(chan struct{})
		go func() {
			defer close(closed)
			_ = c.Wait(ctx)
		}()
		if reply.Limits.StopTimeout == 0 { // An earlier release does not say.
			<-closed
		}
		if wait.Awake(closed, reply.Limits.StopTimeout) {
			if ctx.Err() == nil {
				proc.AwaitExit(exitWait, pid) // Until it has exited, its program cannot be overwritten.
			}
			return ctx.Err()
		}
	}
	markStopped(c.path)
	if err := c.Kill(); !errors.Is(err, ErrNone) {
		return err
	}
	return nil
}

// Stop is [Conn.Stop] for a gateway that has yet to answer.
func (e *SilentError) Stop(ctx context.Context) error {
	markStopped(e.path) // Do so now, since one of its clients may kill it before we do.
	c, err := e.Await(ctx)
	if errors.Is(err, ErrNone) {
		return nil
	} else if err != nil {
		return err
	}
	defer c.Close()
	return c.Stop(ctx)
}

// Wait returns when the gateway closes the connection.
func (c *Conn) Wait(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() { _ = c.Close() })()
	_, _ = io.Copy(io.Discard, c) // A reset counts as a close.
	return ctx.Err()
}

// markStopped stands in for the [StoppedNotification] that a killed gateway cannot send.
func markStopped(socket string) {
	if isBackground(socket) {
		_ = os.WriteFile(killedFile(socket), nil, 0o600) // Without it, its clients start another at once.
	}
}

// WasStopped reports whether a gateway that has ended without a word was meant to.
func (c *Conn) WasStopped() bool {
	_, err := os.Stat(killedFile(c.path))
	return err == nil
}

func killedFile(socket string) string { return strings.TrimSuffix(socket, socketSuffix) + killedSuffix }
