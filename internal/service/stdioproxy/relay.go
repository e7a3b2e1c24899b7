package stdioproxy

import (
	"bufio"
	"context"
	"errors"
	"io"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/service/control"
	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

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
		p.send(conn, replay)
	}
	return nil
}

// startRelay relays what a gateway sends, and returns what it must be sent first.
func (p *proxy) startRelay(conn Conn) (replay []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	relayed := make(chan struct{})
	p.conn, p.relayed, p.stopped = conn, relayed, false
	p.tasks.Go(func() {
		began := time.Now()
		stopped := p.relay(conn)
		p.disconnected(stopped, time.Since(began))
		close(relayed)
		p.reconnect()
	})
	return p.state.replay()
}

// relay lasts as long as conn, and reports whether the gateway was stopped on purpose.
func (p *proxy) relay(conn Conn) (stopped bool) {
	ctx, cancel := context.WithCancel(p.ctx)
	defer cancel()
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	reader := &watchedReader{Reader: conn}
	p.tasks.Go(func() { p.killIfHung(ctx, conn, reader) })
	// A panic costs what the loss of the gateway would.
	_ = p.warnOfPanic(task.Try(func() error {
		stopped = p.readGateway(reader) || conn.WasStopped()
		return nil
	}))
	return stopped
}

// readGateway relays whole lines, and reports whether the last said that the gateway has stopped.
func (p *proxy) readGateway(conn io.Reader) (stopped bool) {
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
		p.locked(func() { line = p.state.fromGateway(line) })
		p.write(line)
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
