package transports

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/util/backoff"
	"github.com/hermes-mcp/hermes-mcp/internal/util/ctxvalues"
	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/mcpheader"
)

const (
	maxSenders = 8                // POSTs of notifications and answers run at once
	oneWayWait = 10 * time.Second // for one of them
)

// A oneWay is a frame, with the values of the call that it is about, or nil.
type oneWay struct {
	frame  []byte
	values context.Context
}

// A oneWaySender posts the frames that have no reply: notifications and answers.
type oneWaySender struct {
	session *httpSession
	// closeCtx outlives the Conn's context, so that a last cancellation arrives.
	closeCtx context.Context
	cancel   context.CancelFunc
	senders  task.Group

	mu      sync.Mutex
	queue   []oneWay
	bytes   int // in queue
	running int // senders
}

func newOneWaySender(session *httpSession) *oneWaySender {
	s := &oneWaySender{session: session}
	s.closeCtx, s.cancel = context.WithCancel(context.Background())
	s.senders.Panicked = session.conn.panicked
	return s
}

func (s *oneWaySender) enqueue(m oneWay) {
	s.mu.Lock()
	full := s.bytes > maxOneWayBytes
	if !full && s.session.conn.ctx.Err() == nil {
		s.queue, s.bytes = append(s.queue, m), s.bytes+len(m.frame)+frameCost
		if s.running < maxSenders {
			s.running++
			s.senders.Go(s.postQueue)
		}
	}
	s.mu.Unlock()
	if full {
		s.session.conn.warnings.report(faultBacklog, "dropped answers, because the server is not taking them", nil)
	}
}

// postQueue posts queued frames until there are none.
func (s *oneWaySender) postQueue() {
	for {
		s.mu.Lock()
		if len(s.queue) == 0 || s.closeCtx.Err() != nil {
			s.running--
			s.mu.Unlock()
			return
		}
		m := s.queue[0]
		s.queue[0], s.queue, s.bytes = oneWay{}, s.queue[1:], s.bytes-len(m.frame)-frameCost
		s.mu.Unlock()
		if err := s.postWithRetry(m); err != nil && s.session.conn.Err() == nil {
			s.session.conn.warnings.report(faultUndelivered, "the server did not take an answer or a cancellation", []byte(err.Error()))
		}
	}
}

// postWithRetry posts a frame, and tries again for a while if the server is busy or away.
// A call waits for its answers, and one that arrives twice does no harm.
func (s *oneWaySender) postWithRetry(m oneWay) error {
	retry := backoff.Backoff{First: time.Second, Limit: oneWayWait}
	for until := time.Now().Add(oneWayWait); ; {
		err := s.post(ctxvalues.With(s.closeCtx, m.values), m.frame)
		if err == nil {
			return nil
		}
		f := failure.Of(err)
		status, refused := errors.AsType[*statusError](err)
		pause := max(retry.Next(0), f.RetryAfter)
		if f.Class != failure.Transient || refused && !status.temporary() || pause > time.Until(until) || !wait.Sleep(s.session.conn.ctx, pause) {
			return err
		}
	}
}

// post makes one attempt.
func (s *oneWaySender) post(ctx context.Context, frame []byte) error {
	ctx, cancel := context.WithTimeout(ctx, oneWayWait)
	defer cancel()
	header := s.session.postHeader()
	if method := jsonrpc.GetString(frame, "method"); method != "" && s.session.conn.modern {
		header.Set(mcpheader.Method, method)
	}
	resp, err := s.session.post(ctx, header, frame)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if !succeeded(resp) {
		return s.session.readStatus(resp, cancel).failure()
	}
	if resp.ContentLength > 0 {
		excerpt(resp, cancel) // frees the connection for the next request
	}
	return nil
}

// close waits a short time for what is queued.
func (s *oneWaySender) close() {
	defer s.cancel()
	defer time.AfterFunc(shutdownWait, s.cancel).Stop()
	s.senders.Wait(context.Background())
}
