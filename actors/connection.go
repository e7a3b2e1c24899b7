package actors

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"golang.org/x/time/rate"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/transports"
)

var errConnectTimeout = errors.New("it was not ready within connect_timeout")

// A link is one generation of a server's connection. Messages carry it, so that
// the server can tell the current one's from those of one it has given up.
type link struct {
	server *handle
	config *config.Server
	reaper *actor.PID
	memory transports.Memory
	// first says that this is the server's first attempt.
	first bool
	// after are the ends of the processes that must be gone before ours starts.
	after []<-chan struct{}

	// life ends when the link is given up, and gone is closed after the teardown.
	life context.Context
	end  context.CancelFunc
	gone chan struct{}

	// The connection's goroutines share these.
	process         atomic.Int64
	stale           atomic.Uint32
	listTook        atomic.Int64 // how long the last list of tools took, or zero
	lists           [listCount]listState
	relayed, logged *rate.Limiter
	flooded         atomic.Bool
	closed          chan error
	rooted          chan struct{}

	// The server's actor owns these. conn is nil until the link is established.
	pid   *actor.PID
	conn  *transports.Conn
	info  transports.Info
	fault *failure.Error
	// strangersUntil is when the abandoned requests that there was no room to
	// remember would have timed out.
	strangersUntil time.Time
}

func (s *server) newLink() *link {
	l := &link{
		server: s.handle, config: s.config, reaper: s.reaper, memory: s.memory,
		first: s.machine.Condition().Starting && s.base == nil,
		gone:  make(chan struct{}), closed: make(chan error, 1), rooted: make(chan struct{}, 1),
		relayed: rate.NewLimiter(1000, 1000), logged: rate.NewLimiter(5, 100),
	}
	if s.config.Kind() == config.Stdio {
		l.after = s.ending
	}
	l.life, l.end = context.WithCancel(context.Background())
	return l
}

// Ask implements [transports.Handler].
func (l *link) Ask(carrier transports.Exchange, q *transports.Question) {
	l.server.send(asked{link: l, carrier: carrier, question: q})
}

// Warn implements [transports.Handler].
func (l *link) Warn(text, advice string) { l.server.warn(text, advice) }

// Closed implements [transports.Handler].
func (l *link) Closed(err error) {
	// A connection that a protocol fallback replaced may have filled the place.
	select {
	case l.closed <- err:
	default:
	}
}

// connection is the actor of one link. It fails, and does not recover: what
// comes next is for its supervisor to say.
type connection struct {
	link *link
	conn *transports.Conn
}

type (
	established struct {
		quiet
		link    *link
		conn    *transports.Conn
		listing *catalog.Listing
	}
	// linkEnd is why a link ended, and the reason that its actor fails with.
	linkEnd struct {
		quiet
		err error
	}
	// closeLink asks for a stop once the requests in flight have their answers,
	// or the link's life has ended.
	closeLink struct{ quiet }
)

// LogValue keeps the cause, which is not yet redacted, out of the actor system's log.
func (linkEnd) LogValue() slog.Value { return slog.StringValue("the connection ended") }

func (c *connection) Receive(ctx actor.Context) {
	l, self := c.link, ctx.Self()
	t := l.server.tree
	defer t.guard(ctx.Message(), "connection", l.server)
	switch m := ctx.Message().(type) {
	case *actor.Started:
		t.tasks.run(func() { l.run(self) })
	case established:
		c.conn = m.conn
		l.server.send(m)
	case linkEnd:
		ctx.(actor.Supervisor).EscalateFailure(m, nil)
	case closeLink:
		if c.conn == nil || l.life.Err() != nil {
			ctx.Stop(self)
			return
		}
		t.tasks.run(func() {
			c.conn.Drain(l.life)
			l.end()
			t.send(self, closeLink{})
		})
	case *actor.Stopping:
		l.end()
	default:
		unexpected(m)
	}
}

// run is the link's whole life, from dialling to teardown.
func (l *link) run(self *actor.PID) {
	t := l.server.tree
	defer close(l.gone)
	if !awaitAll(l.life, l.after...) {
		return
	}
	l.after = nil

	d := dialer{link: l}
	defer d.close()
	listing, err := l.establish(&d)
	if err == nil {
		t.send(self, established{link: l, conn: d.conn, listing: listing})
		l.save(listing)
		select {
		case err = <-l.closed:
		case <-l.life.Done():
			return
		}
	}
	t.send(self, linkEnd{err: err})
}

// establish connects and reads the lists, within connect_timeout.
func (l *link) establish(d *dialer) (*catalog.Listing, error) {
	if l.first {
		leave, err := l.server.tree.discovery.Enter(l.life)
		if err != nil {
			return nil, err
		}
		defer leave()
	}
	limit := l.config.Policy.ConnectTimeout
	ctx, cancel := context.WithTimeout(l.life, limit)
	defer cancel()

	var listing *catalog.Listing
	err := d.dial(ctx)
	if err == nil {
		info := d.conn.Info()
		raw := catalog.Raw{Revision: info.Revision, Info: info.ServerInfo, Capabilities: info.Capabilities, Instructions: info.Instructions}
		listing, err = l.readLists(ctx, d.conn, raw, allLists)
	}
	if err == nil {
		l.awaitRoots(ctx, d.conn)
	}
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() != nil {
		err = &failure.Error{
			Err:  fmt.Errorf("%w (%v)%s", errConnectTimeout, limit, l.server.lastWords()),
			Next: "Check that it is an MCP server, or raise connect_timeout if it is slow to start.",
		}
	}
	return listing, err
}
