package transports

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

// closeWait bounds Close, on top of the time that a child is given to exit.
const closeWait = 10 * time.Second

var errClosed = errors.New("the connection was closed")

// A link moves the frames of one Conn. A frame is one message and a line break.
type link interface {
	// prepare readies a call before anyone else can see it.
	prepare(cl *call, req *Request)
	// send starts a call on its way, unless it was withdrawn. It never blocks.
	send(cl *call)
	// tell sends a frame that has no reply, or drops it if too many are waiting.
	// It never blocks.
	tell(frame []byte)
	// announce is tell for a frame that later ones must not overtake.
	announce(ctx context.Context, frame []byte) error
	// abort stops work on a call, and reports whether that cancels it at the server.
	abort(cl *call) bool
	// release frees what a call holds, now that it has ended.
	release(cl *call)
	// stop ends sending. After it, the stage of every call is final.
	stop()
	// close frees the link.
	close() error
}

// A Conn is one connection. It is safe for concurrent use, and must be closed even
// if it has ended by itself.
type Conn struct {
	server       *config.Server
	secrets      func() []string
	handler      Handler
	capabilities json.RawMessage
	modern       bool
	maxBytes     int
	chatter      *rate.Limiter
	link         link

	ctx    context.Context // ends with the Conn
	cancel context.CancelFunc
	tasks  sync.WaitGroup

	info        atomic.Pointer[Info]
	err         atomic.Pointer[error]
	lastID      atomic.Int64
	toldAt      atomic.Int64 // lastID when the last notification was sent
	answeredID  atomic.Int64 // of the last proper reply
	probeByList atomic.Bool
	closeOnce   sync.Once
	closeErr    error

	mu        sync.Mutex
	phase     phase
	pending   map[ID]*call
	busy      int           // calls whose Reply has not returned, standing ones aside
	idle      chan struct{} // closed when busy reaches zero; nil if nobody waits
	level     logLevel
	questions questionSet
	listens   map[string]*listen // by resource URI
	warned    [faultKinds]bool
}

type phase uint8

const (
	connecting phase = iota
	connected
	ended
	sealed // no goroutine may start
)

func newConn(opts Options, d dialect) *Conn {
	c := &Conn{
		server:       opts.Server,
		secrets:      opts.Secrets,
		handler:      opts.Handler,
		capabilities: objectOrEmpty(opts.Capabilities),
		modern:       d == stateless,
		maxBytes:     limit(opts.Server.Policy.MaxMessageBytes),
		chatter:      rate.NewLimiter(chatterRate, chatterBurst),
		pending:      make(map[ID]*call),
	}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.lastID.Store(idBase)
	c.info.Store(&Info{Modern: c.modern, Transport: config.Stdio, Memory: Memory{connected: true, dialect: d}})
	return c
}

func (o Options) withDefaults() Options {
	if o.Server == nil {
		o.Server = &config.Server{}
	}
	if o.Handler == nil {
		o.Handler = noHandler{}
	}
	return o
}

// limit turns "none" into a number that is safe to compare with and add to.
func limit(n int) int {
	if n <= 0 {
		return math.MaxInt / 2
	}
	return n
}

func objectOrEmpty(raw json.RawMessage) json.RawMessage {
	if jsonrpc.IsObject(raw) {
		return raw
	}
	return json.RawMessage("{}")
}

// Info returns what the handshake found.
func (c *Conn) Info() Info { return *c.info.Load() }

// can reports whether the server advertises the capability at path.
func (c *Conn) can(path ...string) bool {
	raw := c.info.Load().Capabilities
	for _, key := range path {
		raw = jsonrpc.Get(raw, key)
	}
	return !jsonrpc.IsNull(raw) && string(raw) != "false"
}

// Err is nil while the Conn takes new requests. Otherwise it says why not: the
// Conn ended or was closed, or its HTTP session expired. It is set before any
// request fails for that reason.
func (c *Conn) Err() error {
	if err := c.err.Load(); err != nil {
		return *err
	}
	return nil
}

func (c *Conn) refuseNew(err error) { c.err.CompareAndSwap(nil, &err) }

// Drain blocks until no request is pending, or ctx ends.
func (c *Conn) Drain(ctx context.Context) {
	c.mu.Lock()
	if c.busy == 0 {
		c.mu.Unlock()
		return
	}
	if c.idle == nil {
		c.idle = make(chan struct{})
	}
	idle := c.idle
	c.mu.Unlock()
	select {
	case <-idle:
	case <-ctx.Done():
	}
}

// Close fails what is pending, closes the stream or the HTTP session, and waits a
// bounded time for its goroutines. It must not be called from a [Handler] or an
// [Exchange]. Further calls return what the first did.
func (c *Conn) Close() error {
	c.closeOnce.Do(func() {
		c.end(errClosed, false)
		done := make(chan error, 1)
		go func() {
			err := c.link.close()
			c.mu.Lock()
			c.phase = sealed
			c.mu.Unlock()
			c.tasks.Wait()
			done <- err
		}()
		select {
		case c.closeErr = <-done:
		case <-time.After(closeWait + max(0, c.server.Policy.StdinGrace) + max(0, c.server.Policy.TermGrace)):
			c.closeErr = errors.New("the stream did not close in time")
		}
	})
	return c.closeErr
}

// lost ends a Conn whose stream failed.
func (c *Conn) lost(cause error) { c.end(cause, true) }

func (c *Conn) end(cause error, report bool) {
	c.mu.Lock()
	was := c.phase
	c.phase = max(was, ended)
	c.refuseNew(cause)
	c.mu.Unlock()
	if was >= ended {
		return
	}
	c.cancel()
	c.link.stop()
	for _, cl := range c.calls() {
		var err error = classed(cause, cl.withdraw())
		if refusal := cl.doubt.Load(); refusal != nil && isHandshake(cl.method) {
			err = *refusal // a server that refuses a handshake may exit at once
		}
		c.settle(cl, nil, err)
	}
	if report && was == connected {
		c.Drain(context.Background()) // other goroutines may still be inside a Reply
		c.handler.Closed(cause)
	}
}

// spawn runs f on a goroutine that Close waits for, unless Close is past that.
func (c *Conn) spawn(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.phase != sealed {
		c.tasks.Go(f)
	}
}
