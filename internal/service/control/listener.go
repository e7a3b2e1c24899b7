package control

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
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

	open     context.Context
	closeAll context.CancelFunc
	serving  sync.WaitGroup
}

// Listen makes the socket of a gateway. There is one background gateway a place,
// so that kind waits, until ctx ends, for its predecessor to be gone.
func (p Place) Listen(ctx context.Context, kind Kind) (*Listener, error) {
	if err := p.Prepare(); err != nil {
		return nil, err
	}
	// What killed gateways leave must not pile up when nobody asks for status.
	others, _ := os.ReadDir(p.dir)
	for _, other := range others {
		if strings.HasSuffix(other.Name(), socketSuffix) {
			removeIfStale(filepath.Join(p.dir, other.Name()))
		}
	}
	path := p.File(socketSuffix)
	if kind != Background {
		path = p.File("-" + strings.ToLower(rand.Text()[:8]) + socketSuffix)
	}
	lock := lockOf(path)
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return nil, fmt.Errorf("another gateway holds %s: %w", lock.Path(), err)
	}
	_ = os.Remove(path) // if it is still there, listening says so
	socket, err := withShortPath(path, func(short string) (*net.UnixListener, error) {
		return net.ListenUnix("unix", &net.UnixAddr{Name: short})
	})
	if err != nil {
		release(lock)
		return nil, err
	}
	socket.SetUnlinkOnClose(false)
	l := &Listener{socket: socket, path: path, lock: lock}
	l.open, l.closeAll = context.WithCancel(context.Background())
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
				time.Sleep(100 * time.Millisecond) // out of descriptors, which may pass
				continue
			}
			l.serving.Go(func() {
				c := newConn(socket)
				defer c.Close()
				defer context.AfterFunc(l.open, func() { _ = c.Close() })()
				c.Info = info()
				c.Info.Protocol, c.Info.PID = Protocol, os.Getpid()
				var req Request
				if c.send(c.Info) == nil && c.receive(l.open, &req) == nil {
					handle(l.open, c, req)
				}
			})
		}
	})
}

// Withdraw takes no more connections, and leaves those that there are.
func (l *Listener) Withdraw() {
	if l.socket.Close() == nil {
		_ = os.Remove(l.path)
	}
}

// Close makes way for a successor, ends every connection and waits for the handlers.
func (l *Listener) Close() {
	l.Withdraw()
	release(l.lock)
	l.closeAll()
	l.serving.Wait()
}
