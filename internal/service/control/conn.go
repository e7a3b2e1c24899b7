package control

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/hermes-mcp/hermes-mcp/internal/util/rawio"
)

// lineTimeout is how long either end waits for the other's next line.
const lineTimeout = 15 * time.Second

// ErrNone says that no gateway listens, or that it has just gone.
var ErrNone = errors.New("no gateway is running")

// A Conn is one connection, from either end.
type Conn struct {
	// Info is the gateway's greeting.
	Info   Info
	socket *net.UnixConn
	stream *rawio.Stream
	reader *bufio.Reader
}

func newConn(socket *net.UnixConn) *Conn {
	stream := rawio.New(socket)
	return &Conn{socket: socket, stream: stream, reader: bufio.NewReader(stream)}
}

func (c *Conn) Read(p []byte) (int, error)  { return c.reader.Read(p) }
func (c *Conn) Write(p []byte) (int, error) { return c.stream.Write(p) }

// Close closes the connection.
func (c *Conn) Close() error { return c.socket.Close() }

// CloseWrite tells the other end that nothing more will be sent.
func (c *Conn) CloseWrite() error { return c.socket.CloseWrite() }

func (c *Conn) send(message any) error { return json.NewEncoder(c.socket).Encode(message) }

func (c *Conn) receive(ctx context.Context, message any) error {
	_ = c.socket.SetReadDeadline(time.Now().Add(lineTimeout))
	defer context.AfterFunc(ctx, func() { _ = c.Close() })()
	line, err := c.reader.ReadBytes('\n')
	_ = c.socket.SetReadDeadline(time.Time{})
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, os.ErrDeadlineExceeded):
		return fmt.Errorf("no answer came within %v", lineTimeout)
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
	if err := c.receive(ctx, &reply); err != nil {
		return reply, fmt.Errorf("the gateway with pid %d: %w", c.Info.PID, err)
	}
	if reply.Error != nil {
		return reply, reply.Error
	}
	return reply, nil
}

// Wait returns when the gateway closes the connection.
func (c *Conn) Wait(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() { _ = c.Close() })()
	_, _ = io.Copy(io.Discard, c) // A reset counts as a close.
	return ctx.Err()
}

// Dial connects to the background gateway, or fails with [ErrNone].
func (e Endpoint) Dial(ctx context.Context) (*Conn, error) {
	if err := makePrivate(e.dir); errors.Is(err, fs.ErrNotExist) {
		return nil, ErrNone
	} else if err != nil {
		return nil, err
	}
	return dial(ctx, e.File(socketSuffix))
}

func dial(ctx context.Context, path string) (*Conn, error) {
	socket, err := withShortPath(path, func(short string) (*net.UnixConn, error) {
		socket, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: short})
		if err != nil && !errors.Is(err, fs.ErrPermission) {
			return nil, ErrNone
		}
		return socket, err
	})
	if err != nil {
		return nil, err
	}
	c := newConn(socket)
	if err := c.receive(ctx, &c.Info); err != nil {
		_ = c.Close()
		return nil, fmt.Errorf("the gateway at %s: %w", path, err)
	}
	return c, nil
}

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
	if strings.Contains(filepath.Base(lock.Path()), "-") {
		_ = os.Remove(lock.Path())
	}
}
