package transports

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/util/backoff"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/mcpheader"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/sse"
)

const (
	resumeWait  = 100 * time.Millisecond // doubles up to a second, however little the server asks
	resumeTries = 4                      // in a row may bring nothing
	// swallowedAfter is when an unanswered request for a stream counts as lost. It is
	// long, since some servers hold back their headers until they have an event.
	swallowedAfter = 5 * time.Minute
)

var errSwallowed = errors.New("the request for a stream was never answered")

// streamBackoff spaces the attempts to reopen a stream that should stay open.
func streamBackoff() backoff.Backoff {
	return backoff.Backoff{First: time.Second, Limit: time.Minute, ResetAfter: 10 * time.Second}
}

// readEvents dispatches a stream's messages, and returns why it ended.
func (l *httpLink) readEvents(body io.Reader, d *decoder, at *sse.Position) error {
	events := sse.NewReader(body, l.conn.maxBytes)
	events.Position = *at
	err := d.events(events)
	at.LastID, at.Retry = events.LastID, min(events.Retry, maxRetryAfter)
	return err
}

func (d *decoder) events(events *sse.Reader) error {
	for {
		event, err := events.Next()
		large, tooLarge := errors.AsType[*jsonrpc.TooLargeError](err)
		switch {
		case tooLarge:
			d.tooLarge(large, events.Skip)
		case err != nil:
			// Some servers leave out the blank line after their last event.
			if jsonrpc.Validate(event.Data, 0) == nil {
				d.whole(event.Data)
			}
			return err
		case event.Name == "" || jsonrpc.Get(event.Data, "jsonrpc") != nil:
			d.whole(event.Data)
		}
	}
}

// follow reads a GET stream from a position, and tells answered whether it opened as
// soon as that is known. It returns the same, and why the stream ended or did not open.
func (l *httpLink) follow(ctx context.Context, carrier *call, at *sse.Position, answered func(opened bool)) (opened bool, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	header := l.header(sse.ContentType)
	if at.LastID != "" {
		header.Set(mcpheader.LastEventID, at.LastID)
	}
	resp, err := l.fetch(ctx, http.MethodGet, header)
	opened = err == nil && opensStream(resp)
	answered(opened)
	if err != nil {
		return false, err
	}
	defer resp.Body.Close()
	if !opened {
		return false, l.readStatus(resp, cancel).failure()
	}
	return true, l.readEvents(resp.Body, &decoder{conn: l.conn, carrier: carrier}, at)
}

// opensStream reports whether the answer to a GET can be an event stream. A server
// that names no type gets text/plain from many frameworks.
func opensStream(resp *http.Response) bool {
	kind := mediaType(resp)
	return resp.StatusCode == http.StatusOK &&
		(kind == sse.ContentType || resp.ContentLength < 0 && (kind == "" || kind == "text/plain"))
}

// resume asks for the rest of a POST's stream that ended before the reply. It
// returns what ends the call, should that still be pending.
func (l *httpLink) resume(cl *call, at sse.Position, cause error) error {
	retry := backoff.Backoff{First: resumeWait, Limit: time.Second}
	fruitless, heard := 0, time.Now()
	for at.LastID != "" && !l.conn.modern && fruitless < resumeTries && !cl.done.Load() &&
		wait.Sleep(cl.ctx, max(retry.Next(0), at.Retry, failure.Of(cause).RetryAfter)) {
		before := at.LastID
		opened, err := l.follow(cl.ctx, cl, &at, func(bool) {})
		cause = err
		// A server that names a retry time is asking to be polled.
		if fruitless++; opened && (at.LastID != before || at.Retry > 0) {
			fruitless, heard = 0, time.Now()
		}
		if status, ok := errors.AsType[*statusError](err); ok {
			if l.inSession(cl) && status.lostSession() {
				return l.expire(status, false)
			}
			if !status.passing() {
				break
			}
			// A proxy or a busy server is there, and the result may well be too.
			if status.code != http.StatusUnauthorized && time.Since(heard) < l.conn.server.Policy.ReconnectWait {
				fruitless = 0
			}
		}
	}
	return classed(fmt.Errorf("the response of %s ended before the reply: %w", l.shown, cause), false)
}

// passing reports whether the same request may get another status later.
func (e *statusError) passing() bool {
	switch e.code {
	case http.StatusUnauthorized, http.StatusRequestTimeout, http.StatusConflict, http.StatusTooManyRequests:
		return true
	default:
		return e.code >= http.StatusInternalServerError && e.code != http.StatusNotImplemented
	}
}

// standBy keeps the optional GET stream open. Nothing that happens to it concerns
// the Conn: if the session is gone, the next request finds out.
func (l *httpLink) standBy(patience time.Duration) {
	ctx := httptrace.WithClientTrace(l.conn.ctx, &httptrace.ClientTrace{
		WroteRequest: func(httptrace.WroteRequestInfo) { time.AfterFunc(patience, l.opened) },
	})
	var at sse.Position
	reopen := streamBackoff()
	for first := true; l.conn.Err() == nil; first = false {
		began := time.Now()
		opened, err := l.stand(ctx, &at, !first && at.LastID == "")
		if errors.Is(err, errSwallowed) {
			continue // at once, in case the server was only quiet
		}
		// A 202 opens no stream, but refuses none either.
		if status, ok := errors.AsType[*statusError](err); ok && !status.passing() && status.code != http.StatusAccepted {
			if at.LastID == "" {
				return
			}
			at.LastID = "" // perhaps it only cannot replay
		}
		var lasted time.Duration
		if opened {
			lasted = time.Since(began)
		}
		if !wait.Sleep(l.conn.ctx, max(reopen.Next(lasted), at.Retry, failure.Of(err).RetryAfter)) {
			return
		}
	}
}

// stand follows the standing stream once. A call has its timeout, but nothing else
// would end this wait for an answer. gap says that what was sent before it is lost.
func (l *httpLink) stand(ctx context.Context, at *sse.Position, gap bool) (opened bool, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	giveUp := time.AfterFunc(swallowedAfter, func() { cancel(errSwallowed) })
	defer giveUp.Stop()
	opened, err = l.follow(ctx, nil, at, func(opened bool) {
		giveUp.Stop()
		l.opened()
		if opened && gap {
			l.conn.missedChanges()
		}
	})
	if errors.Is(context.Cause(ctx), errSwallowed) {
		return false, errSwallowed
	}
	return opened, err
}
