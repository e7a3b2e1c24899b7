// Package stdioproxy is a stdio MCP server that passes everything to a gateway. When
// that gateway ends or hangs, it reconnects to another and restores the client's session.
package stdioproxy

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/service/control"
	"github.com/hermes-mcp/hermes-mcp/internal/util/backoff"
	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

const (
	// After maxReconnects gateways in a row have died or failed to start, only a request
	// starts another. A gateway that lives for stableAfter clears the count.
	maxReconnects = 5
	stableAfter   = 30 * time.Second
	// drainGrace is how long the gateway gets, beyond its drain_timeout, to finish.
	drainGrace = 3 * time.Second
	// maxReused is the largest buffer that is kept from one long line for the next.
	maxReused = 4 << 20
)

func newBackoff() backoff.Backoff {
	return backoff.Backoff{Immediate: true, First: 500 * time.Millisecond, Limit: 4 * time.Second}
}

// A Conn is a stream of MCP to a gateway.
type Conn interface {
	io.ReadWriteCloser
	CloseWrite() error
	// The rest are as in [control.Conn].
	Greets(context.Context) bool
	Kill() error
	WasStopped() bool
}

// Options say how to reach a gateway.
type Options struct {
	// Dial connects to a gateway, which it starts if it has to.
	Dial func(context.Context) (Conn, control.Limits, error)
	// Warnf tells a person that a gateway has ended or cannot start.
	Warnf func(format string, args ...any)
}

// Run serves the client on in and out, until in ends and its requests have their
// answers, or ctx ends. It fails if the first Dial does, or if in or out does. A
// Read or a Write may then still be blocked.
func Run(ctx context.Context, in io.Reader, out io.Writer, opts Options) error {
	first, limits, err := opts.Dial(ctx)
	if err != nil {
		return err
	}
	p := &proxy{Options: opts, out: out, backoff: newBackoff(), state: newClientState(rand.Text()), sent: make(chan struct{}, 1)}
	p.ctx, p.cancel = context.WithCancelCause(ctx)
	defer p.cancel(nil)
	p.dialCtx, p.stopDialling = context.WithCancel(p.ctx)
	p.tasks.Panicked = func(panicked *task.PanicError) { p.cancel(p.warnOfPanic(panicked)) }
	p.startRelay(first)
	p.tasks.Go(func() {
		// After a panic too, the requests that are running get their answers.
		err := p.warnOfPanic(task.Try(func() error { return p.readClient(jsonrpc.NewLineReader(in, limits.MaxMessageBytes)) }))
		p.drain(max(limits.DrainTimeout, 0) + drainGrace)
		p.cancel(err)
	})
	<-p.ctx.Done()
	if err := context.Cause(p.ctx); ctx.Err() == nil && !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

type proxy struct {
	Options
	ctx    context.Context
	cancel context.CancelCauseFunc
	// dialCtx ends with the client's input, after which no new gateway is needed.
	dialCtx      context.Context
	stopDialling context.CancelFunc
	tasks        task.Group

	// sendMu is held to write to a gateway or to dial one, so that a replay comes first.
	sendMu sync.Mutex
	// sending is true while a line is written to a gateway, and sent wakes awaitHang for it.
	sending atomic.Bool
	sent    chan struct{}
	outMu   sync.Mutex
	out     io.Writer

	mu      sync.Mutex // never held across I/O
	state   *clientState
	conn    Conn          // nil between gateways
	relayed chan struct{} // closed when all from the latest conn has reached the client
	backoff backoff.Backoff
	stopped bool // the last gateway was stopped on purpose
}

// warnOfPanic shows the stack if err is a panic, and returns err.
func (p *proxy) warnOfPanic(err error) error {
	if panicked, ok := errors.AsType[*task.PanicError](err); ok {
		p.Warnf("recovered from a %v\n%s", panicked, panicked.Stack)
	}
	return err
}

// locked calls f with mu held. A panic while it parses a peer's bytes leaves mu free.
func (p *proxy) locked(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f()
}

func (p *proxy) send(conn Conn, lines []byte) {
	p.sending.Store(true)
	defer p.sending.Store(false)
	select {
	case p.sent <- struct{}{}:
	default:
	}
	_, _ = conn.Write(lines) // readGateway sees any failure too.
}

func (p *proxy) write(lines []byte) {
	if len(lines) == 0 {
		return
	}
	p.outMu.Lock()
	defer p.outMu.Unlock()
	if _, err := p.out.Write(lines); err != nil {
		p.cancel(fmt.Errorf("writing to the client: %w", err))
	}
}

func (p *proxy) readClient(lines *jsonrpc.LineReader) error {
	for p.ctx.Err() == nil {
		line, err := lines.Next()
		if over, ok := errors.AsType[*jsonrpc.TooLargeError](err); ok {
			m, _ := jsonrpc.Parse(over.Head, 0)
			if !isRequest(m) {
				m.ID = nil
			}
			p.write(append(jsonrpc.AppendError(nil, m.ID, jsonrpc.CodeInvalidRequest, over.Error(), nil), '\n'))
			continue
		}
		if err != nil {
			return fmt.Errorf("reading from the client: %w", err)
		}
		if line := bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff"))); len(line) > 0 {
			p.forward(line)
		}
	}
	return nil
}

// forward sends a line once. If there is no gateway to take it, it is refused.
func (p *proxy) forward(line []byte) {
	p.sendMu.Lock()
	defer p.sendMu.Unlock()
	var conn Conn
	var refusals []byte
	record := func(cause error) {
		before := p.state.serial
		conn, line = p.conn, p.state.fromClient(line)
		if conn == nil {
			refusals = p.state.failOpen(notSent(cause), func(r *request) bool { return r.serial <= before })
		}
	}
	var mustDial bool
	p.locked(func() {
		mustDial = p.conn == nil && needsGateway(line)
		if !mustDial {
			record(control.ErrNone)
		}
	})
	if mustDial {
		cause := cmp.Or(p.dial(), control.ErrNone)
		p.locked(func() { record(cause) })
	}
	p.write(refusals)
	if conn != nil && line != nil {
		p.send(conn, append(line, '\n'))
	}
}

// needsGateway reports whether a line needs a gateway.
func needsGateway(line []byte) bool {
	m, err := jsonrpc.Parse(line, 0)
	return err != nil || isRequest(m) && m.Method != "ping"
}

func notSent(cause error) *messages.Error {
	return &messages.Error{
		Kind: messages.Unavailable, RetrySafe: true,
		Cause: "the request was not sent: " + cause.Error(), Next: "Run `hermes-mcp doctor`.",
	}
}

// drain passes on the end of the client's input, and waits for the last answers.
func (p *proxy) drain(limit time.Duration) {
	p.stopDialling()
	p.sendMu.Lock()
	defer p.sendMu.Unlock()
	p.mu.Lock()
	p.state.ended = true
	conn, relayed := p.conn, p.relayed
	p.mu.Unlock()
	if conn != nil {
		_ = conn.CloseWrite()
	}
	if !wait.Closed(relayed, limit) && conn != nil {
		_ = conn.Close() // This fails the requests that a hung gateway still has.
		wait.Closed(relayed, drainGrace)
	}
}
