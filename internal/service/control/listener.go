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

	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
)

// ErrReplaced says that another background gateway started while ours had no socket.
var ErrReplaced = errors.New("its socket was deleted, and another gateway has taken its place")

// A Listener is the socket of one gateway.
type Listener struct {
	endpoint Endpoint
	path     string
	ctx      context.Context
	cancel   context.CancelFunc
	serving  task.Group

	mu      sync.Mutex
	lock    *flock.Flock
	socket  *net.UnixListener // nil after StopAccepting
	file    os.FileInfo       // of socket
	service Service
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
	if kind == Run { // It has no config, and must not be taken for a silent gateway of one.
		path = filepath.Join(e.dir, "run-"+strings.ToLower(rand.Text()[:8])+socketSuffix)
	}
	l := &Listener{endpoint: e, path: path, lock: lockOf(path)}
	if _, err := l.lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return nil, fmt.Errorf("another gateway holds %s: %w", l.lock.Path(), err)
	}
	if err := l.bind(); err != nil {
		release(l.lock)
		return nil, err
	}
	_ = os.Remove(killedFile(path)) // There is seldom one.
	l.ctx, l.cancel = context.WithCancel(context.Background())
	return l, nil
}

// bind makes the socket. The caller holds the lock on its name.
func (l *Listener) bind() error {
	_ = os.Remove(l.path) // If this fails, so does ListenUnix.
	socket, err := withShortPath(l.path, func(short string) (*net.UnixListener, error) {
		return net.ListenUnix("unix", &net.UnixAddr{Name: short})
	})
	if err != nil {
		return err
	}
	socket.SetUnlinkOnClose(false)
	l.socket = socket
	l.file, _ = os.Lstat(l.path) // If it has gone already, Restore finds that.
	return nil
}

// A Service is what answers on a socket.
type Service struct {
	// Info returns the greeting.
	Info func() Info
	// Handle answers a request with [Conn.Reply], and may then go on to use the
	// connection, which is closed when it returns or ctx ends.
	Handle func(ctx context.Context, c *Conn, req Request)
	// Panicked is told of a panic, which costs only its connection.
	Panicked func(*task.PanicError)
}

// Reply answers the connection's request.
func (c *Conn) Reply(reply Reply) error { return c.send(reply) }

// Serve starts to greet clients and to handle their requests.
func (l *Listener) Serve(service Service) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.service, l.serving.Panicked = service, service.Panicked
	l.startAccepting(l.socket)
}

func (l *Listener) startAccepting(listener *net.UnixListener) {
	l.serving.Go(func() {
		for {
			socket, err := listener.AcceptUnix()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err != nil {
				time.Sleep(100 * time.Millisecond) // We may be out of descriptors for a while.
				continue
			}
			l.serving.Go(func() { l.serve(newConn(socket, l.path)) })
		}
	})
}

func (l *Listener) serve(c *Conn) {
	defer c.Close()
	defer context.AfterFunc(l.ctx, func() { _ = c.Close() })()
	c.Info = l.service.Info()
	c.Info.Protocol, c.Info.PID = Protocol, os.Getpid()
	var req Request
	if c.send(c.Info) == nil && c.receive(l.ctx, &req, HangAfter) == nil {
		l.service.Handle(l.ctx, c, req)
	}
}

// Restore makes the socket and its lock again if either has been deleted, and reports
// whether it did. Connections stay open. It is called after Serve, and may fail
// with [ErrReplaced].
func (l *Listener) Restore() (restored bool, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	lockFile, _ := l.lock.Stat()
	locked := isAt(l.lock.Path(), lockFile)
	if l.socket == nil || locked && isAt(l.path, l.file) {
		return false, nil
	}
	// A home that was deleted is not brought back.
	if _, err := os.Stat(l.endpoint.Root); err != nil {
		return false, err
	}
	if err := l.endpoint.Prepare(); err != nil {
		return false, err
	}
	if !locked {
		lock := lockOf(l.path)
		if locked, err := lock.TryLock(); !locked {
			// With no socket, the holder may be a verb that cleans up, or a gateway that is stopping.
			if _, missing := os.Lstat(l.path); err == nil && missing == nil && !isAt(l.path, l.file) {
				return false, ErrReplaced
			}
			return false, err
		}
		_ = l.lock.Close()
		l.lock = lock
	}
	old := l.socket
	if err := l.bind(); err != nil {
		return false, err
	}
	_ = old.Close()
	l.startAccepting(l.socket)
	return true, nil
}

// isAt reports whether path still names a file.
func isAt(path string, file os.FileInfo) bool {
	now, err := os.Lstat(path)
	return err == nil && os.SameFile(now, file)
}

// StopAccepting closes the socket, and leaves its connections open.
func (l *Listener) StopAccepting() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.socket == nil {
		return
	}
	if isAt(l.path, l.file) {
		_ = os.Remove(l.path)
	}
	_ = l.socket.Close()
	l.socket = nil
}

// Close lets the next gateway start, ends every connection and waits for the handlers.
func (l *Listener) Close() {
	l.StopAccepting()
	release(l.lock)
	l.cancel()
	l.serving.Wait(context.Background())
}
