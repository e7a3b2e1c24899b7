package transports

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/util/backoff"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/sse"
)

const (
	// A call waits for the GET stream until openingWait after the GET is written,
	// and longer where the handshake was slow. Some servers answer it only later.
	openingWait, maxOpeningWait = 250 * time.Millisecond, 3 * time.Second
	// streamAnswerWait is when an unanswered request for a stream counts as lost. It is
	// long, since some servers hold back their headers until they have an event.
	streamAnswerWait = 5 * time.Minute
)

var errStreamUnanswered = errors.New("the request for a stream was never answered")

// streamBackoff spaces the attempts to reopen a stream that should stay open.
func streamBackoff() backoff.Backoff {
	return backoff.Backoff{First: time.Second, Limit: time.Minute, ResetAfter: 10 * time.Second}
}

// A getStream is the optional stream on which a legacy Streamable HTTP server sends
// what belongs to no call. Nothing that happens to it concerns the Conn: if the session
// is gone, the next request finds out.
type getStream struct {
	session *httpSession
	// opening lasts while the first GET is unanswered and worth waiting for.
	opening     context.Context
	stopWaiting context.CancelFunc
	absent      chan struct{} // closed once it is known that there will be no stream
	started     atomic.Bool
}

func newGETStream(s *httpSession) *getStream {
	g := &getStream{session: s, absent: make(chan struct{})}
	g.opening, g.stopWaiting = context.WithCancel(s.conn.ctx)
	return g
}

// start does nothing after the first time.
func (g *getStream) start(handshakeTook time.Duration) {
	if g.started.Swap(true) {
		return
	}
	g.session.conn.tasks.Go(func() {
		defer time.AfterFunc(maxOpeningWait, g.stopWaiting).Stop()
		g.keepOpen(openingWait + 3*handshakeTook)
		g.stopWaiting()
		close(g.absent)
	})
}

// keepOpen asks for the stream until the server refuses it. Calls wait for the first
// answer until callsWait after the request is written.
func (g *getStream) keepOpen(callsWait time.Duration) {
	ctx := httptrace.WithClientTrace(g.session.conn.ctx, &httptrace.ClientTrace{
		WroteRequest: func(httptrace.WroteRequestInfo) { time.AfterFunc(callsWait, g.stopWaiting) },
	})
	var at sse.Position
	reopen := streamBackoff()
	for first := true; g.session.conn.Err() == nil; first = false {
		began := time.Now()
		opened, err := g.read(ctx, &at, !first && at.LastID == "")
		if errors.Is(err, errStreamUnanswered) {
			continue // at once, in case the server was only quiet
		}
		// A 202 opens no stream, but refuses none either.
		if status, ok := errors.AsType[*statusError](err); ok && !status.temporary() && status.code != http.StatusAccepted {
			if at.LastID == "" {
				return
			}
			at.LastID = "" // perhaps it only cannot replay
		}
		var lasted time.Duration
		if opened {
			lasted = time.Since(began)
		}
		if !wait.Sleep(g.session.conn.ctx, reopenDelay(reopen.Next(lasted), at, err)) {
			return
		}
	}
}

// read reads the stream once. A call has its timeout, but nothing else
// would end this wait for an answer. gap says that what was sent before it is lost.
func (g *getStream) read(ctx context.Context, at *sse.Position, gap bool) (opened bool, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	giveUp := time.AfterFunc(streamAnswerWait, func() { cancel(errStreamUnanswered) })
	defer giveUp.Stop()
	opened, err = g.session.getEvents(ctx, nil, at, func(opened bool) {
		giveUp.Stop()
		g.stopWaiting()
		if opened && gap {
			g.session.conn.subscriptions.reportListsChanged()
		}
	})
	if errors.Is(context.Cause(ctx), errStreamUnanswered) {
		return false, errStreamUnanswered
	}
	return opened, err
}

// opensStream reports whether the answer to a GET can be an event stream. A server
// that names no type gets text/plain from many frameworks.
func opensStream(resp *http.Response) bool {
	kind := mediaType(resp)
	return resp.StatusCode == http.StatusOK &&
		(kind == sse.ContentType || resp.ContentLength < 0 && (kind == "" || kind == "text/plain"))
}

// reopenDelay returns how long to wait before asking for a stream that ended with err:
// our own delay, or longer if the server has asked for that.
func reopenDelay(own time.Duration, at sse.Position, err error) time.Duration {
	return max(own, min(at.Retry, maxRetryAfter), failure.Of(err).RetryAfter)
}
