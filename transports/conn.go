package transports

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

// closeWait bounds Close, on top of the time that a child is given to exit.
const closeWait = 10 * time.Second

var errClosed = errors.New("the connection was closed")

// A link moves the frames of one Conn. A frame is one message and a line break.
type link interface {
	// open starts reading what the server sends. The context bounds only this call.
	open(ctx context.Context) error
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
	tasks  task.Group

	info        atomic.Pointer[Info]
	err         atomic.Pointer[error]
	firstPanic  atomic.Pointer[task.PanicError]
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
	listens   map[string]*listen    // by resource URI
	warned    [faultKinds]time.Time // when each kind was last reported
}

type phase uint8

const (
	connecting phase = iota
	connected
	ended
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
	c.tasks.Panicked = c.panicked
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

// markConnected moves the Conn out of connecting, unless it has failed meanwhile.
func (c *Conn) markConnected() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	err := c.Err()
	if err == nil {
		c.phase = connected
	}
	return err
}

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
// bounded time for its goroutines. It returns the Conn's first panic, if there was
// one. It must not be called from a [Handler] or an [Exchange]. Further calls return
// what the first did.
func (c *Conn) Close() error {
	c.closeOnce.Do(func() {
		if c.end(errClosed) != ended {
			c.failPending(errClosed)
		}
		ctx, cancel := context.WithTimeout(context.Background(),
			closeWait+max(0, c.server.Policy.StdinGrace)+max(0, c.server.Policy.TermGrace))
		defer cancel()
		var err error
		c.tasks.Go(func() { err = c.link.close() })
		switch finished := c.tasks.Wait(ctx); {
		case c.firstPanic.Load() != nil:
			c.closeErr = c.firstPanic.Load()
		case finished:
			c.closeErr = err
		default:
			c.closeErr = errors.New("the stream did not close in time")
		}
	})
	return c.closeErr
}

// fail ends a Conn whose stream broke or that panicked. It never blocks, since its
// caller may hold a lock or be inside a Reply.
func (c *Conn) fail(cause error) {
	c.tasks.Add() // so that Close cannot return between end and Go
	defer c.tasks.Done()
	was := c.end(cause)
	if was == ended {
		return
	}
	c.tasks.Go(func() {
		c.failPending(cause)
		if was == connected {
			c.Drain(context.Background()) // other goroutines may still be inside a Reply
			c.handler.Closed(cause)
		}
	})
}

// end makes the Conn refuse new requests, and returns the phase that it was in.
// Whoever finds that it had not ended calls failPending.
func (c *Conn) end(cause error) (was phase) {
	c.mu.Lock()
	defer c.mu.Unlock()
	was, c.phase = c.phase, ended
	if was != ended && isPanic(cause) {
		c.err.Store(&cause) // also in place of an expired session, which is no failure
	}
	c.refuseNew(cause)
	return was
}

func (c *Conn) failPending(cause error) {
	c.cancel()
	c.link.stop()
	for _, cl := range c.calls() {
		var err error = classed(cause, cl.withdraw())
		if refusal := cl.doubt.Load(); refusal != nil && isHandshake(cl.method) {
			err = *refusal // a server that refuses a handshake may exit at once
		}
		c.settle(cl, nil, err)
	}
}

func (c *Conn) panicked(p *task.PanicError) {
	c.firstPanic.CompareAndSwap(nil, p)
	c.fail(p)
}

// recoverPanic is deferred around a host's code that can run outside c.tasks: on a
// timer, or on the goroutine of a caller.
func (c *Conn) recoverPanic() {
	if r := recover(); r != nil {
		c.panicked(&task.PanicError{Value: r, Stack: debug.Stack()})
	}
}
