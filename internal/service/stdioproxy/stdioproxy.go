// Package stdioproxy is a stdio MCP server that passes everything to a gateway. When
// that gateway ends, it reconnects to another and restores the client's session.
package stdioproxy

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/service/control"
	"github.com/hermes-mcp/hermes-mcp/internal/util/backoff"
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
	p := &proxy{Options: opts, out: out, backoff: newBackoff(), state: newClientState(jsonrpc.Quote("replay-" + rand.Text()))}
	p.ctx, p.cancel = context.WithCancelCause(ctx)
	defer p.cancel(nil)
	p.dialCtx, p.stopDialling = context.WithCancel(p.ctx)
	p.startRelay(first)
	go func() {
		err := p.readClient(jsonrpc.NewLineReader(in, limits.MaxMessageBytes))
		p.drain(max(limits.DrainTimeout, 0) + drainGrace)
		p.cancel(err)
	}()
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

	// sendMu is held to write to a gateway or to dial one, so that a replay comes first.
	sendMu sync.Mutex
	outMu  sync.Mutex
	out    io.Writer

	mu      sync.Mutex // never held across I/O
	state   *clientState
	conn    Conn          // nil between gateways
	relayed chan struct{} // closed when all from the latest conn has reached the client
	backoff backoff.Backoff
	stopped bool // the last gateway was stopped on purpose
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
	cause := control.ErrNone
	p.mu.Lock()
	if p.conn == nil && needsGateway(line) {
		p.mu.Unlock()
		if err := p.dial(); err != nil {
			cause = err
		}
		p.mu.Lock()
	}
	conn, before := p.conn, p.state.serial
	line = p.state.fromClient(line)
	var refusals []byte
	if conn == nil {
		refusals = p.state.failOpen(notSent(cause), func(r *request) bool { return r.serial <= before })
	}
	p.mu.Unlock()

	p.write(refusals)
	if conn != nil && line != nil {
		_, _ = conn.Write(append(line, '\n')) // readGateway sees any failure too.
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

// dial connects to a gateway and replays the session to it. The caller holds sendMu.
func (p *proxy) dial() error {
	conn, _, err := p.Dial(p.dialCtx)
	if err != nil {
		if p.dialCtx.Err() == nil {
			p.Warnf("%v", err)
		}
		return err
	}
	if replay := p.startRelay(conn); len(replay) > 0 {
		_, _ = conn.Write(replay)
	}
	return nil
}

// startRelay relays what a gateway sends, and returns what it must be sent first.
func (p *proxy) startRelay(conn Conn) (replay []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	relayed := make(chan struct{})
	p.conn, p.relayed, p.stopped = conn, relayed, false
	go func() {
		began := time.Now()
		stopClosing := context.AfterFunc(p.ctx, func() { _ = conn.Close() })
		stopped := p.readGateway(conn)
		stopClosing()
		_ = conn.Close()
		p.disconnected(stopped, time.Since(began))
		close(relayed)
		p.reconnect()
	}()
	return p.state.replay()
}

// readGateway relays whole lines, and reports whether the gateway was stopped on purpose.
func (p *proxy) readGateway(conn Conn) (stopped bool) {
	reader := bufio.NewReaderSize(conn, 64<<10)
	var long []byte
	for {
		if cap(long) > maxReused {
			long = nil
		}
		line, err := reader.ReadSlice('\n')
		if errors.Is(err, bufio.ErrBufferFull) {
			for long = append(long[:0], line...); errors.Is(err, bufio.ErrBufferFull); {
				line, err = reader.ReadSlice('\n')
				long = append(long, line...)
			}
			line = long
		}
		if err != nil || string(line) == control.StoppedNotification {
			return err == nil
		}
		p.mu.Lock()
		lines := p.state.fromGateway(line)
		p.mu.Unlock()
		p.write(lines)
	}
}

// disconnected fails the requests that a gateway left unanswered.
func (p *proxy) disconnected(stopped bool, lived time.Duration) {
	why := &messages.Error{
		Kind: messages.OutcomeUnknown, Cause: "the gateway ended before it answered",
		Next: "Check what it did before you repeat it.",
	}
	p.mu.Lock()
	p.conn, p.stopped = nil, stopped
	if lived >= stableAfter {
		p.backoff = newBackoff()
	}
	failures := p.state.failOpen(why, func(r *request) bool {
		return r.isSetup() && !p.state.ended && (r.acked || !stopped)
	})
	p.mu.Unlock()
	p.write(failures)

	switch {
	case p.dialCtx.Err() != nil:
	case stopped:
		p.Warnf("the gateway has stopped; the next request starts another")
	default:
		p.Warnf("the gateway has gone; joining another")
	}
}

// reconnect dials until a gateway that died is replaced, unless a request does so first.
func (p *proxy) reconnect() {
	for cause := errors.New("the gateway keeps ending"); cause != nil; {
		p.mu.Lock()
		if p.conn != nil || p.stopped {
			p.mu.Unlock()
			return
		}
		delay := p.backoff.Next(0)
		if p.backoff.Failures() > maxReconnects {
			failures := p.state.failOpen(notSent(cause), func(r *request) bool { return r.acked })
			p.mu.Unlock()
			p.write(failures)
			return
		}
		p.mu.Unlock()

		if !wait.Sleep(p.dialCtx, delay) {
			return
		}
		p.sendMu.Lock()
		p.mu.Lock()
		needed := p.conn == nil && !p.stopped && p.dialCtx.Err() == nil
		p.mu.Unlock()
		cause = nil
		if needed {
			cause = p.dial()
		}
		p.sendMu.Unlock()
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
	wait.Closed(relayed, limit)
}
