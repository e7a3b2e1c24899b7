package transports

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/hermes-mcp/hermes-mcp/internal/auth/httpclient"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/mcpheader"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/revision"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/sse"
)

// An httpSession makes the HTTP requests of one Conn.
type httpSession struct {
	conn        *Conn
	client      *http.Client
	url         *url.URL
	shownURL    string
	sseEndpoint *url.URL               // where legacy SSE takes POSTs, or nil
	id          atomic.Pointer[string] // nil unless the server has given one
	// pingsHang is set once a server has left a ping unanswered while it refused a call.
	pingsHang atomic.Bool
	// checking is set while it is being found out whether a legacy SSE session is dead.
	checking  atomic.Bool
	relisting singleflight.Group
}

// header returns the headers of any request.
func (s *httpSession) header(accept string) http.Header {
	h := http.Header{"Accept": {accept}}
	if s.conn.modern {
		h.Set(mcpheader.ProtocolVersion, revision.Latest)
	} else if rev := s.conn.info.Load().Revision; rev != "" {
		h.Set(mcpheader.ProtocolVersion, rev)
	}
	if id := s.id.Load(); id != nil {
		h.Set(mcpheader.SessionID, *id)
	}
	return h
}

func (s *httpSession) postHeader() http.Header {
	h := s.header("application/json, " + sse.ContentType)
	h.Set("Content-Type", "application/json")
	return h
}

// inSession reports whether a call depends on state that the server can forget.
func (s *httpSession) inSession(cl *call) bool {
	return (s.id.Load() != nil || s.sseEndpoint != nil) && cl.method != methodInitialize
}

// expire makes the Conn refuse new requests, and returns the failure of the one
// that found out.
func (s *httpSession) expire(cause error, unsent bool) error {
	err := &failure.Error{Class: failure.Expired, Err: fmt.Errorf("the session has expired: %w", cause)}
	s.conn.refuseNew(err)
	return requestFailure(err, unsent)
}

// fetch makes a request without a body.
func (s *httpSession) fetch(ctx context.Context, method string, header http.Header) (*http.Response, error) {
	resp, err := s.client.Do(newRequest(ctx, method, s.url, header))
	if err != nil {
		return nil, networkFailure(method, s.shownURL, err, false)
	}
	return resp, nil
}

func (s *httpSession) post(ctx context.Context, header http.Header, frame []byte) (*http.Response, error) {
	target, body := cmp.Or(s.sseEndpoint, s.url), bytes.TrimSuffix(frame, []byte("\n"))
	var trace postTrace
	req := newRequest(trace.attach(ctx), http.MethodPost, target, header)
	req.Body, req.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	// A redirect or a 401 may have the body again, but a replay may not.
	req.GetBody = func() (io.ReadCloser, error) {
		if trace.replayable.Load() {
			return nil, errors.New("the connection was lost after the request was sent")
		}
		return io.NopCloser(bytes.NewReader(body)), nil
	}
	resp, err := s.client.Do(req)
	if err != nil {
		return nil, networkFailure(http.MethodPost, httpclient.Display(target), err, trace.unsent(err))
	}
	return resp, nil
}

// getEvents reads a GET stream from a position. It calls answered as soon as it is known
// whether the stream opened. It returns the same, and why the stream ended or did not open.
func (s *httpSession) getEvents(ctx context.Context, related *call, at *sse.Position, answered func(opened bool)) (opened bool, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	header := s.header(sse.ContentType)
	if at.LastID != "" {
		header.Set(mcpheader.LastEventID, at.LastID)
	}
	resp, err := s.fetch(ctx, http.MethodGet, header)
	opened = err == nil && opensStream(resp)
	answered(opened)
	if err != nil {
		return false, err
	}
	defer resp.Body.Close()
	if !opened {
		return false, s.readStatus(resp, cancel).failure()
	}
	events := sse.NewReader(resp.Body, s.conn.maxBytes)
	events.Position = *at
	err = (&decoder{conn: s.conn, related: related}).events(events)
	*at = events.Position
	return true, err
}

func (s *httpSession) readStatus(resp *http.Response, cancel context.CancelFunc) *statusError {
	return s.newStatus(resp, excerpt(resp, cancel))
}

func (s *httpSession) newStatus(resp *http.Response, body []byte) *statusError {
	body, _ = validUTF8(body)
	e := &statusError{code: resp.StatusCode, body: body, retryAfter: min(httpclient.RetryAfter(resp.Header, time.Now()), maxRetryAfter)}
	if m, err := jsonrpc.Parse(body, s.conn.server.Policy.MaxDepth); err == nil && isMessage(&m) && m.Error != nil {
		e.rpc, e.id = rpcError(m.Error), s.conn.idOf(m.ID)
	}
	where := s.shownURL
	if resp.Request != nil {
		where = resp.Request.Method + " " + httpclient.Display(resp.Request.URL)
	}
	e.text = strings.TrimSpace(fmt.Sprintf("%s: HTTP %d %s", where, e.code, http.StatusText(e.code)))
	// The client has undone those that it knows, and passes over any other name.
	if encoding := resp.Header.Get("Content-Encoding"); encoding != "" {
		e.text += ", with the Content-Encoding " + s.conn.quote([]byte(encoding))
	}
	if quoted := s.conn.quote(body); quoted != "" {
		e.text += ": " + quoted
	}
	return e
}

func newRequest(ctx context.Context, method string, target *url.URL, header http.Header) *http.Request {
	own := *target
	req := http.Request{Method: method, URL: &own, Header: header, Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1}
	return req.WithContext(ctx)
}

// A postTrace watches one POST, to tell whether the server can have seen it.
type postTrace struct {
	traced     atomic.Bool // the client's transport reports what it does
	wrote      atomic.Bool
	responded  atomic.Bool // a response has begun
	replayable atomic.Bool // it is written, unanswered, and of a kind that net/http replays
}

func (t *postTrace) attach(ctx context.Context) context.Context {
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) {
			t.traced.Store(true)
			// Otherwise net/http starts again only if none of it left the buffer.
			if !t.replayable.Load() && !t.responded.Load() {
				t.wrote.Store(false)
			}
		},
		WroteHeaderField: func(key string, _ []string) {
			t.wrote.Store(true)
			// HTTP/2 replays after some resets, and HTTP/1 whatever has one of these headers.
			if key == ":method" || key == "Idempotency-Key" || key == "X-Idempotency-Key" {
				t.replayable.Store(true)
			}
		},
		GotFirstResponseByte: func() {
			t.responded.Store(true)
			t.replayable.Store(false)
		},
	})
}

func (t *postTrace) unsent(err error) bool {
	// net/http does not export this error. It had closed the connection before the write.
	if strings.HasSuffix(err.Error(), "http: server closed idle connection") {
		return !t.responded.Load()
	}
	op, ok := errors.AsType[*net.OpError](err)
	return !t.wrote.Load() && (t.traced.Load() || ok && op.Op == "dial")
}
