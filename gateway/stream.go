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

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/budget"
	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

// serveStream is [Gateway.ServeStream] for a client that has been made.
func serveStream(parent context.Context, c *client, r io.Reader, w io.Writer) error {
	g := c.g
	s := &stream{
		client:  c,
		lines:   jsonrpc.NewLineReader(r, g.policy.MaxMessageBytes),
		intake:  g.intake.NewAccount(),
		handoff: make(chan struct{}),
		ended:   make(chan struct{}),
	}
	sink := newLineSink(&s.out, w, g.limits.WriteTimeout)
	ctx, fail := context.WithCancelCause(parent)
	defer fail(nil)
	s.work.Panicked = func(p *task.PanicError) {
		g.logPanic(p)
		fail(p)
	}
	defer s.client.close()
	defer s.out.Fail(io.ErrClosedPipe)
	c.stream = s
	startPassthrough(c, "")
	go s.run()

	select {
	case <-s.ended:
		go func() {
			select {
			case <-sink.failed:
				fail(sink.err) // The client is gone, and its calls would only hold up those of others.
			case <-ctx.Done():
			}
		}()
		if err := drain(ctx, &s.work, g.policy.DrainTimeout, s.client.stop); err != nil {
			g.opts.Logger.Warn().Err(err).Msg("the client's input has ended")
		}
		return s.err
	case <-g.running.Done():
		_ = drain(ctx, &s.work, 0, s.client.stop) // Shutdown reports it
		return nil
	case <-sink.failed:
		return fmt.Errorf("writing to the client: %w", sink.err)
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
	intake *budget.Account
	out    budget.Outbox
	// backlog is the size of the replies since out was last idle, less their servers' results.
	backlog atomic.Int64
	work    task.Group // its requests; a panic that it recovers ends the stream

	handoff     chan struct{} // makes an idle goroutine the reader
	idleReaders atomic.Int32
	notifyOnce  sync.Once

	ended chan struct{} // closed when there is no more to read
	err   error         // why, unless it is EOF
}

const (
	maxIdleReaders = 4
	// maxBacklog stops the reading. A full account holds back only what goes to a server, and
	// a client that does not read could otherwise pile up the replies that we make ourselves.
	maxBacklog = 4 << 20
)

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
	if r.backlog.Load() > maxBacklog {
		r.out.Wait()
		r.backlog.Store(0)
	}
	line, err := r.lines.Next()
	if r.client.ctx.Err() != nil {
		return false
	}
	if over, ok := errors.AsType[*jsonrpc.TooLargeError](err); ok {
		m, _ := jsonrpc.Parse(over.Head, 0)
		if !isID(m.ID) {
			m.ID = nil
		}
		r.reply(response{frame: tooLarge(over.Limit).frame(nil, m.ID), account: r.client.account})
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

	in := r.client.parse(line)
	mayInitialize, held := in.batch || in.message.Method == "initialize", r.takeIn(&in)
	a := r.client.serve(r, in, r.scratch[:0])
	r.intake.Release(held)
	if a.size() > 0 {
		r.reply(a)
	}
	if mayInitialize && r.client.currentState().initialized {
		r.notifyOnce.Do(func() { go r.notify() })
	}
}

func (r *streamReader) reply(a response) {
	own, waited := len(a.head), r.handedOff.Load()
	if !waited {
		own = a.size()
	}
	for _, part := range a.rest {
		own += len(part)
	}
	own += a.store.Size()
	m := a.message()
	large := m.Size() > maxCopied
	switch ok, write := r.put(&m); {
	case write:
		r.yield()
		r.out.Write()
	case ok:
		r.backlog.Add(int64(own))
		if waited && large {
			r.out.Wait() // so that Shutdown does
		}
	}
}

// put is [budget.Outbox.Put] for a line.
func (s *stream) put(m *budget.Message) (ok, write bool) {
	if m.Tail == "}" {
		m.Tail = "}\n" // as nearly always, and without an allocation
	} else {
		m.Tail += "\n"
	}
	ok, write = s.out.Put(m)
	if write {
		s.backlog.Store(0)
	}
	return ok, write
}

// notify sends a legacy client the notifications that belong to no request.
func (s *stream) notify() {
	defer s.work.Recover()
	if !s.client.awaitMediated(s.client.ctx) {
		return
	}
	s.client.notifier.run(s.client.ctx, s.client, topics(), func(n notice) bool {
		return s.send(notificationTo(s.client.account, n.method, n.params)) && s.flush()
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

func (s *stream) send(m budget.Message) bool {
	ok, write := s.put(&m)
	if write {
		s.work.Go(s.out.Write) // It may end up writing the replies of others.
	}
	return ok
}

// write returns when a message has been written.
func (s *stream) write(m budget.Message) {
	if _, write := s.put(&m); write {
		s.out.Write()
	} else {
		s.out.Wait()
	}
}

func (s *stream) flush() bool                   { return s.out.Wait() }
func (s *stream) disconnected() <-chan struct{} { return s.ended }
func (s *stream) header() http.Header           { return nil }
