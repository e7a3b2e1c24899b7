package gateway

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"sync"
	"sync/atomic"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

// ServeStream serves one client that speaks JSON lines, as on stdio.
//
// When r ends, running requests get the config's drain_timeout to finish, and it
// returns nil. It also returns nil after Shutdown, and an error if the scope does
// not exist, ctx ends, the stream fails or the client stops reading. A Read or a
// Write may then still be blocked, until the caller closes r and w.
func (g *Gateway) ServeStream(ctx context.Context, r io.Reader, w io.Writer, scope Scope) error {
	scope.Profile = cmp.Or(scope.Profile, g.keys.first)
	e, err := g.endpoint(scope)
	if err != nil {
		return err
	}
	s := &stream{
		g:      g,
		client: g.newClient(e),
		lines:  jsonrpc.NewLineReader(r, g.policy.MaxMessageBytes),
		out:    newOutbox(w, g.limits.WriteTimeout),
		baton:  make(chan struct{}),
		ended:  make(chan struct{}),
		work:   tally{idle: make(chan struct{})},
	}
	// The instance that runs for no caller works in our own directory already.
	if own, _ := os.Getwd(); scope.Dir != own {
		s.client.dir = scope.Dir
	}
	if s.client.dir != "" {
		go g.scoutAfterReloads(s.client, e.view.Config())
	}
	defer s.client.leave()
	defer s.out.fail(io.ErrClosedPipe)
	go s.run()

	select {
	case <-s.ended:
		if err := s.work.drain(ctx, g.policy.DrainTimeout, s.client.stop); err != nil {
			g.opts.Logger.Warn().Err(err).Msg("the client's input has ended")
		}
		return s.err
	case <-g.running.Done():
		_ = s.work.drain(ctx, 0, s.client.stop) // Shutdown reports it
		return nil
	case <-s.out.failed:
		return fmt.Errorf("writing to the client: %w", s.out.err)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// A stream reads a client's lines. The goroutine that reads a request also serves
// it, and passes on the reading when it has to wait. So requests reach their
// servers in order, and without a switch of goroutines.
type stream struct {
	g      *Gateway
	client *client
	lines  *jsonrpc.LineReader
	out    *outbox
	work   tally

	baton     chan struct{} // makes a spare goroutine the reader
	spares    atomic.Int32
	following sync.Once

	ended chan struct{} // closed when there is no more to read
	err   error         // why, unless it is EOF
}

const maxSpares = 4

func (s *stream) run() {
	t := &turn{stream: s}
	for {
		for !t.passed.Load() {
			if !t.next() {
				return
			}
		}
		if s.spares.Add(1) > maxSpares {
			s.spares.Add(-1)
			return
		}
		select {
		case <-s.baton:
			s.spares.Add(-1)
			t.passed.Store(false)
		case <-s.client.ctx.Done():
			return
		}
	}
}

// A turn is one goroutine's time as the reader, and carries what it reads.
type turn struct {
	*stream
	passed  atomic.Bool
	scratch [96]byte
}

// next reads and serves one line. It reports false when there will be no more.
func (t *turn) next() bool {
	line, err := t.lines.Next()
	if t.client.ctx.Err() != nil {
		return false
	}
	if over, ok := errors.AsType[*jsonrpc.TooLargeError](err); ok {
		m, _ := jsonrpc.Parse(over.Head, 0)
		if !isID(m.ID) {
			m.ID = nil
		}
		t.out.write(tooLarge(over.Limit).frame(nil, m.ID), t.yield)
		return true
	}
	if err != nil {
		if !errors.Is(err, io.EOF) {
			t.err = fmt.Errorf("reading from the client: %w", err)
		}
		close(t.ended)
		return false
	}
	if line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff"))); len(line) > 0 {
		t.serve(line)
	}
	return true
}

func (t *turn) serve(line []byte) {
	g := t.g
	g.work.add(1)
	defer g.work.add(-1)
	t.work.add(1)
	defer t.work.add(-1)

	in := g.parse(line)
	if a := g.serve(t.client, t, in, t.scratch[:0]); a.size() > 0 {
		t.out.write(a.frame, t.yield)
	}
	if (in.batch || in.message.Method == "initialize") && t.client.agreed().initialized {
		t.following.Do(func() { go t.follow() })
	}
}

// follow sends a legacy client what it hears outside its requests.
func (s *stream) follow() {
	s.g.follow(s.client.ctx, s.client.endpoint, &s.client.feed, topics(), func(n announcement) bool {
		return s.send(frameOf(jsonrpc.AppendNotification(nil, n.method, n.params)))
	})
}

func (t *turn) yield() {
	if t.passed.Swap(true) {
		return
	}
	select {
	case t.baton <- struct{}{}:
	default:
		go t.run()
	}
}

func (s *stream) send(f frame) bool {
	s.work.add(1) // it may end up writing the replies of others
	defer s.work.add(-1)
	return s.out.write(f, func() {})
}

func (s *stream) gone() <-chan struct{} { return s.ended }
func (s *stream) header() http.Header   { return nil }
