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
	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/extension"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// closeWait bounds Close, on top of the time that a child is given to exit.
const closeWait = 10 * time.Second

var errClosed = errors.New("the connection was closed")

// A transport moves the frames of one Conn. A frame is one message and a line break.
type transport interface {
	// open starts reading what the server sends. The context bounds only this call.
	open(ctx context.Context) error
	// sendInitialized sends the frame that ends a legacy handshake, which took so long.
	// No later frame overtakes it.
	sendInitialized(ctx context.Context, frame []byte, took time.Duration) error
	// prepare readies a call before another goroutine can see it.
	prepare(cl *call, req *Request)
	// send starts a call on its way, unless it was withdrawn. It never blocks.
	send(cl *call)
	// sendOneWay sends a notification or an answer, or drops it if too many are
	// waiting. It never blocks. about is the call that it concerns, or nil.
	sendOneWay(frame []byte, about *call)
	// classify returns the error of a call that the server answered with rpc, under
	// the call's id or not. That is rpc itself, unless it is about the transport.
	classify(cl *call, rpc *messages.RPCError, hasID bool) error
	// abort stops work on a call, and reports whether that cancels it at the server.
	abort(cl *call) bool
	// release frees what a call holds, now that it has ended.
	release(cl *call)
	// stop ends sending. After it, the stage of every call is final.
	stop()
	// close frees the stream or the HTTP session.
	close() error
}

// A Conn is one connection. It is safe for concurrent use, and must be closed even
// if it has ended by itself.
type Conn struct {
	server    *config.Server
	handler   Handler
	received  func(json.RawMessage) // or nil
	modern    bool
	maxBytes  int
	quote     func(serverText []byte) string
	flood     *rate.Limiter
	transport transport

	handshakeOnly bool

	encoder       encoder
	pending       pendingCalls
	level         logLevel
	questions     openQuestions
	subscriptions subscriptions
	prober        prober
	warnings      warnings
	followers     followers
	// redial connects in the modern revision. It is nil unless that is yet to be considered.
	redial func(context.Context) (*Conn, error)
	relay  *relay // nil unless the Conn carries a transparent session

	ctx    context.Context // ends with the Conn
	cancel context.CancelFunc
	tasks  task.Group // a panic that it recovers ends the Conn

	info       atomic.Pointer[Info]
	err        atomic.Pointer[error]
	firstPanic atomic.Pointer[task.PanicError]
	closeOnce  sync.Once
	closeErr   error

	mu    sync.Mutex
	phase phase
}

type phase uint8

const (
	connecting phase = iota
	connected
	ended
)

// newConn returns a Conn that lacks only its transport.
func newConn(opts Options, m mode, kind config.Transport) *Conn {
	c := &Conn{
		server:   opts.Server,
		handler:  opts.Handler,
		received: opts.Received,
		modern:   m == modeDiscover,
		maxBytes: limit(opts.Server.Policy.MaxMessageBytes),
		quote:    func(text []byte) string { return quote(text, opts) },
		encoder:  encoder{modern: m == modeDiscover, capabilities: objectOrEmpty(opts.Capabilities)},
		pending:  pendingCalls{base: idBase, byID: map[ID]*call{}},
		flood:    rate.NewLimiter(floodRate, floodBurst),
	}
	c.handshakeOnly = opts.handshakeOnly
	if hello := opts.Memory.hello; !c.modern {
		c.encoder.revision, c.encoder.capabilities = hello.offered(opts.Server), hello.capabilities(&opts)
	}
	if c.modern {
		c.encoder.withTasks = extension.With(c.encoder.capabilities, extension.Tasks, "{}")
	}
	c.level.conn, c.questions.conn, c.prober.conn = c, c, c
	c.subscriptions.conn, c.subscriptions.byURI = c, map[string]*listen{}
	c.warnings.conn, c.warnings.reportedAt = c, map[fault]time.Time{}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.tasks.Panicked = c.panicked
	if opts.Session != nil {
		c.relay = newRelay(c, opts.Session)
	}
	c.info.Store(&Info{Modern: c.modern, Transport: kind, Memory: Memory{connected: true, mode: m, hello: opts.Memory.hello}})
	return c
}

// limit turns zero, which means no limit, into a number that is safe to compare with and add to.
func limit(n int) int {
	if n <= 0 {
		return math.MaxInt / 2
	}
	return n
}

// connect returns c connected, or else closes it.
func (c *Conn) connect(ctx context.Context) (*Conn, error) {
	err := task.Try(func() error {
		if err := c.transport.open(ctx); err != nil {
			return err
		}
		if err := c.prepare(ctx); err != nil {
			return err
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		err := c.Err()
		if err == nil {
			c.phase = connected
		}
		return err
	})
	if err == nil {
		return c, nil
	}
	// A panic on another goroutine is why the handshake failed, or else matters more.
	if closeErr := c.Close(); isPanic(closeErr) {
		return nil, closeErr
	}
	return nil, err
}

// prepare does what comes before the first request.
func (c *Conn) prepare(ctx context.Context) error {
	if c.relay != nil {
		return c.relay.session.Restore(ctx, c.relay)
	}
	if _, err := handshake(ctx, c, c.encoder.handshakeParams()); err != nil || c.handshakeOnly {
		return err
	}
	c.subscriptions.listenForListChanges(ctx)
	return nil
}

// idOf returns the id of the call that a reply names, or zero.
func (c *Conn) idOf(id json.RawMessage) ID {
	if c.relay != nil {
		if cl := c.relay.find(id); cl != nil {
			return cl.id
		}
	}
	return parseID(id)
}

// Info returns what the handshake found.
func (c *Conn) Info() Info { return *c.info.Load() }

// advertises reports whether the server has the capability at path.
func (c *Conn) advertises(path ...string) bool {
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

// Close fails what is pending, closes the stream or the HTTP session, and waits a
// bounded time for its goroutines. It returns the Conn's first panic, if there was
// one. It must not be called from a [Handler] or an [Exchange]. Further calls return
// what the first did.
func (c *Conn) Close() error {
	c.closeOnce.Do(func() {
		c.followers.cancelAll()
		if c.end(errClosed) != ended {
			c.failPending(errClosed)
		}
		ctx, cancel := context.WithTimeout(context.Background(),
			closeWait+max(0, c.server.Policy.StdinGrace)+max(0, c.server.Policy.TermGrace))
		defer cancel()
		var err error
		c.tasks.Go(func() { err = c.transport.close() })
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
	c.transport.stop()
	for _, cl := range c.pending.all() {
		var err error = requestFailure(cause, cl.withdraw())
		if refusal := cl.likelyErr.Load(); refusal != nil && isHandshake(cl.method) {
			err = *refusal // a server that refuses a handshake may exit at once
		}
		c.complete(cl, nil, err)
	}
}

func (c *Conn) panicked(p *task.PanicError) {
	c.firstPanic.CompareAndSwap(nil, p)
	c.fail(p)
}
