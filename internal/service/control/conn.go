package control

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/hermes-mcp/hermes-mcp/internal/util/rawio"
)

// ErrNone says that no gateway listens, or that it has just gone.
var ErrNone = errors.New("no gateway is running")

// A Conn is one connection, from either end.
type Conn struct {
	// Info is the gateway's greeting.
	Info   Info
	socket *net.UnixConn
	stream *rawio.Stream
	reader *bufio.Reader
	path   string // of the gateway's socket
	opened time.Time
}

func newConn(socket *net.UnixConn, path string) *Conn {
	stream := rawio.New(socket)
	return &Conn{socket: socket, stream: stream, reader: bufio.NewReader(stream), path: path, opened: time.Now()}
}

func (c *Conn) Read(p []byte) (int, error)  { return c.reader.Read(p) }
func (c *Conn) Write(p []byte) (int, error) { return c.stream.Write(p) }

// Close closes the connection.
func (c *Conn) Close() error { return c.socket.Close() }

// CloseWrite tells the other end that nothing more will be sent.
func (c *Conn) CloseWrite() error { return c.socket.CloseWrite() }

func (c *Conn) send(message any) error { return json.NewEncoder(c.socket).Encode(message) }

func (c *Conn) receive(ctx context.Context, message any, limit time.Duration) error {
	defer context.AfterFunc(ctx, func() { _ = c.Close() })()
	var line, part []byte
	err := os.ErrDeadlineExceeded
	for left := limit; left > 0 && errors.Is(err, os.ErrDeadlineExceeded); left -= Tick {
		_ = c.socket.SetReadDeadline(time.Now().Add(Tick))
		part, err = c.reader.ReadBytes('\n')
		line = append(line, part...)
	}
	_ = c.socket.SetReadDeadline(time.Time{})
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, os.ErrDeadlineExceeded):
		return fmt.Errorf("%w within %v", errSilent, limit)
	case err != nil:
		return ErrNone
	}
	return json.Unmarshal(line, message)
}

// Do makes the connection's one request. A refusal is a *messages.Error.
func (c *Conn) Do(ctx context.Context, req Request) (Reply, error) {
	var reply Reply
	if c.Info.Protocol != Protocol && req.Op != Stop {
		return reply, &VersionError{c.Info}
	}
	if c.send(req) != nil {
		return reply, ErrNone
	}
	if err := c.receive(ctx, &reply, HangAfter); err != nil {
		return reply, fmt.Errorf("the gateway with pid %d: %w", c.Info.PID, err)
	}
	if reply.Error != nil {
		return reply, reply.Error
	}
	return reply, nil
}

// Dial connects to the background gateway, or fails with [ErrNone] or a [*SilentError].
func (e Endpoint) Dial(ctx context.Context) (*Conn, error) {
	if err := makePrivate(e.dir); errors.Is(err, fs.ErrNotExist) {
		return nil, ErrNone
	} else if err != nil {
		return nil, err
	}
	return dial(ctx, e.File(socketSuffix))
}

// dial connects to a socket and reads the greeting.
func dial(ctx context.Context, path string) (*Conn, error) {
	c, err := connect(path)
	if err != nil {
		return nil, err
	}
	err = c.receive(ctx, &c.Info, greetingTimeout)
	if err == nil {
		return c, nil
	}
	defer c.Close()
	if !errors.Is(err, errSilent) {
		return nil, fmt.Errorf("the gateway at %s: %w", path, err)
	}
	silent := &SilentError{Info: Info{PID: c.peer()}, path: path}
	if isBackground(path) {
		silent.Info.Kind = Background
	}
	return nil, silent
}

func connect(path string) (*Conn, error) {
	return withShortPath(path, func(short string) (*Conn, error) {
		socket, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: short})
		switch {
		case err == nil:
			return newConn(socket, path), nil
		case errors.Is(err, syscall.EAGAIN):
			return nil, fmt.Errorf("the gateway at %s has long taken no connections. End its process; its servers end with it", path)
		case errors.Is(err, fs.ErrPermission):
			return nil, err
		}
		return nil, ErrNone
	})
}

// isBackground reports whether a socket or a lock is a background gateway's.
func isBackground(path string) bool { return !strings.Contains(filepath.Base(path), "-") }

// removeIfStale removes the socket of a dead gateway. It tests the lock that a live
// one holds, since a socket also refuses connections just before it listens.
func removeIfStale(socket string) {
	lock := lockOf(socket)
	if locked, _ := lock.TryLock(); locked {
		_ = os.Remove(socket)
		release(lock)
	}
}

func lockOf(socket string) *flock.Flock {
	return flock.New(strings.TrimSuffix(socket, socketSuffix) + lockSuffix)
}

// release unlocks, and removes a lock file whose name is used only once. That of the
// background gateway stays, since the next one may be waiting on it.
func release(lock *flock.Flock) {
	_ = lock.Close()
	if !isBackground(lock.Path()) {
		_ = os.Remove(lock.Path())
	}
}
