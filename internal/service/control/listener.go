package control

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

// A Listener is the socket of one gateway.
type Listener struct {
	socket *net.UnixListener
	path   string
	lock   *flock.Flock

	ctx     context.Context
	cancel  context.CancelFunc
	serving sync.WaitGroup
}

// Listen makes the socket of a gateway. An endpoint has only one background gateway,
// so that kind waits, until ctx ends, for the previous one to exit.
func (e Endpoint) Listen(ctx context.Context, kind Kind) (*Listener, error) {
	if err := e.Prepare(); err != nil {
		return nil, err
	}
	// Remove the sockets of killed gateways here too, since nobody may ever run status.
	others, _ := e.sockets()
	for _, other := range others {
		removeIfStale(other)
	}
	path := e.File(socketSuffix)
	if kind != Background {
		path = e.File("-" + strings.ToLower(rand.Text()[:8]) + socketSuffix)
	}
	lock := lockOf(path)
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return nil, fmt.Errorf("another gateway holds %s: %w", lock.Path(), err)
	}
	_ = os.Remove(path) // If this fails, so does ListenUnix.
	socket, err := withShortPath(path, func(short string) (*net.UnixListener, error) {
		return net.ListenUnix("unix", &net.UnixAddr{Name: short})
	})
	if err != nil {
		release(lock)
		return nil, err
	}
	socket.SetUnlinkOnClose(false)
	l := &Listener{socket: socket, path: path, lock: lock}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	return l, nil
}

// A Handler answers a request with [Conn.Reply], and may then go on to use the
// connection, which is closed when it returns or ctx ends.
type Handler func(ctx context.Context, c *Conn, req Request)

// Reply answers the connection's request.
func (c *Conn) Reply(reply Reply) error { return c.send(reply) }

// Serve starts to greet clients with info and to handle their requests.
func (l *Listener) Serve(info func() Info, handle Handler) {
	l.serving.Go(func() {
		for {
			socket, err := l.socket.AcceptUnix()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err != nil {
				time.Sleep(100 * time.Millisecond) // We may be out of descriptors for a while.
				continue
			}
			l.serving.Go(func() {
				c := newConn(socket)
				defer c.Close()
				defer context.AfterFunc(l.ctx, func() { _ = c.Close() })()
				c.Info = info()
				c.Info.Protocol, c.Info.PID = Protocol, os.Getpid()
				var req Request
				if c.send(c.Info) == nil && c.receive(l.ctx, &req) == nil {
					handle(l.ctx, c, req)
				}
			})
		}
	})
}

// StopAccepting closes the socket, and leaves its connections open.
func (l *Listener) StopAccepting() {
	if l.socket.Close() == nil {
		_ = os.Remove(l.path)
	}
}

// Close lets the next gateway start, ends every connection and waits for the handlers.
func (l *Listener) Close() {
	l.StopAccepting()
	release(l.lock)
	l.cancel()
	l.serving.Wait()
}
