package gateway

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

// serveStream is [Gateway.ServeStream] for a client that has been made.
func serveStream(parent context.Context, c *client, r io.Reader, w io.Writer) error {
	g := c.g
	s := &stream{
		client:  c,
		lines:   jsonrpc.NewLineReader(r, g.policy.MaxMessageBytes),
		out:     newOutbox(w, g.limits.WriteTimeout),
		handoff: make(chan struct{}),
		ended:   make(chan struct{}),
	}
	ctx, fail := context.WithCancelCause(parent)
	defer fail(nil)
	s.work.Panicked = func(p *task.PanicError) {
		g.logPanic(p)
		fail(p)
	}
	if s.client.dir != "" {
		known := c.endpoint.view.Config()
		go func() {
			defer s.work.Recover()
			listProjectServersOnReload(c, known)
		}()
	}
	defer s.client.close()
	defer s.out.fail(io.ErrClosedPipe)
	go s.run()

	select {
	case <-s.ended:
		if err := drain(ctx, &s.work, g.policy.DrainTimeout, s.client.stop); err != nil {
			g.opts.Logger.Warn().Err(err).Msg("the client's input has ended")
		}
		return s.err
	case <-g.running.Done():
		_ = drain(ctx, &s.work, 0, s.client.stop) // Shutdown reports it
		return nil
	case <-s.out.failed:
		return fmt.Errorf("writing to the client: %w", s.out.err)
	case <-ctx.Done():
		return cmp.Or(parent.Err(), context.Cause(ctx))
	}
}

// A stream reads a client's lines. The goroutine that reads a request also serves
// it, and hands the reading off when it has to wait. So requests reach their
// servers in order, and without a switch of goroutines.
type stream struct {
	client *client
	lines  *jsonrpc.LineReader
	out    *outbox
	work   task.Group // its requests; a panic that it recovers ends the stream

	handoff     chan struct{} // makes an idle goroutine the reader
	idleReaders atomic.Int32
	notifyOnce  sync.Once

	ended chan struct{} // closed when there is no more to read
	err   error         // why, unless it is EOF
}

const maxIdleReaders = 4

// run reads lines until it hands the reading off, and then waits to be handed it back.
func (s *stream) run() {
	defer s.work.Recover()
	r := &streamReader{stream: s}
	for {
		for !r.handedOff.Load() {
			if !r.next() {
				return
			}
		}
		if s.idleReaders.Add(1) > maxIdleReaders {
			s.idleReaders.Add(-1)
			return
		}
		select {
		case <-s.handoff:
			s.idleReaders.Add(-1)
			r.handedOff.Store(false)
		case <-s.client.ctx.Done():
			return
		}
	}
}

// A streamReader is one goroutine of a stream, and the responder of the lines that it reads.
type streamReader struct {
	*stream
	handedOff atomic.Bool
	scratch   [96]byte
}

// next reads and serves one line. It reports false when there will be no more.
func (r *streamReader) next() bool {
	line, err := r.lines.Next()
	if r.client.ctx.Err() != nil {
		return false
	}
	if over, ok := errors.AsType[*jsonrpc.TooLargeError](err); ok {
		m, _ := jsonrpc.Parse(over.Head, 0)
		if !isID(m.ID) {
			m.ID = nil
		}
		r.out.write(tooLarge(over.Limit).frame(nil, m.ID), r.yield)
		return true
	}
	if err != nil {
		if !errors.Is(err, io.EOF) {
			r.err = fmt.Errorf("reading from the client: %w", err)
		}
		close(r.ended)
		return false
	}
	line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff")))
	if len(line) > 0 {
		r.serve(line)
	}
	return true
}

func (r *streamReader) serve(line []byte) {
	g := r.client.g
	g.work.Add()
	defer g.work.Done()
	r.work.Add()
	defer r.work.Done()

	in := parseInbound(line, g.policy.MaxDepth)
	if a := r.client.serve(r, in, r.scratch[:0]); a.size() > 0 {
		r.out.write(a.frame, r.yield)
	}
	if (in.batch || in.message.Method == "initialize") && r.client.currentState().initialized {
		r.notifyOnce.Do(func() { go r.notify() })
	}
}

// notify sends a legacy client the notifications that belong to no request.
func (s *stream) notify() {
	defer s.work.Recover()
	s.client.notifier.run(s.client.ctx, s.client, topics(), func(n notice) bool {
		return s.send(frameOf(jsonrpc.AppendNotification(nil, n.method, n.params)))
	})
}

func (r *streamReader) yield() {
	if r.handedOff.Swap(true) {
		return
	}
	select {
	case r.handoff <- struct{}{}:
	default:
		go r.run()
	}
}

func (s *stream) send(f frame) bool {
	s.work.Add() // it may end up writing the replies of others
	defer s.work.Done()
	return s.out.write(f, func() {})
}

func (s *stream) disconnected() <-chan struct{} { return s.ended }
func (s *stream) header() http.Header           { return nil }
