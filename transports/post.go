package transports

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/mcpheader"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/sse"
)

// A postTrace watches one POST, to tell whether the server can have seen it.
type postTrace struct {
	traced  atomic.Bool // the client's transport reports what it does
	wrote   atomic.Bool
	heard   atomic.Bool // a response has begun
	exposed atomic.Bool // it is out, unanswered, and of a kind that net/http replays
}

func (t *postTrace) attach(ctx context.Context) context.Context {
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) {
			t.traced.Store(true)
			// Otherwise net/http starts again only if none of it left the buffer.
			if !t.exposed.Load() && !t.heard.Load() {
				t.wrote.Store(false)
			}
		},
		WroteHeaderField: func(key string, _ []string) {
			t.wrote.Store(true)
			// HTTP/2 replays after some resets, and HTTP/1 whatever has one of these headers.
			if key == ":method" || key == "Idempotency-Key" || key == "X-Idempotency-Key" {
				t.exposed.Store(true)
			}
		},
		GotFirstResponseByte: func() {
			t.heard.Store(true)
			t.exposed.Store(false)
		},
	})
}

func (t *postTrace) unsent(err error) bool {
	// net/http does not export this error. It had closed the connection before the write.
	if strings.HasSuffix(err.Error(), "http: server closed idle connection") {
		return !t.heard.Load()
	}
	op, ok := errors.AsType[*net.OpError](err)
	return !t.wrote.Load() && (t.traced.Load() || ok && op.Op == "dial")
}

func (l *httpLink) post(ctx context.Context, header http.Header, frame []byte) (*http.Response, error) {
	target, body := cmp.Or(l.endpoint, l.url), bytes.TrimSuffix(frame, []byte("\n"))
	var trace postTrace
	req := newRequest(trace.attach(ctx), http.MethodPost, target, header)
	req.Body, req.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	// A redirect or a 401 may have the body again, but a replay may not.
	req.GetBody = func() (io.ReadCloser, error) {
		if trace.exposed.Load() {
			return nil, errors.New("the connection was lost after the request was sent")
		}
		return io.NopCloser(bytes.NewReader(body)), nil
	}
	resp, err := l.client.Do(req)
	if err != nil {
		return nil, networkFailure(http.MethodPost, show(target), err, trace.unsent(err))
	}
	return resp, nil
}

// carry posts a call, and reads what comes back until the call has ended.
func (l *httpLink) carry(cl *call) {
	err := l.exchange(cl)
	if err == nil && !cl.done.Load() {
		return // the reply is coming on the event stream
	}
	switch unsent := failure.Of(err).Unsent; {
	case l.conn.ctx.Err() != nil:
		err = classed(l.conn.Err(), unsent)
	case cl.cancelled.Load():
		err = classed(errors.New("the request was cancelled"), unsent)
	}
	cl.stop()
	l.conn.settle(cl, nil, err)
}

// exchange returns what ends the call, should it still be pending.
func (l *httpLink) exchange(cl *call) error {
	frame := cl.frame
	cl.frame = nil
	resp, err := l.post(cl.ctx, cl.header, frame)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if !succeeded(resp) {
		return l.callFailure(cl, l.readStatus(resp, cl.stop))
	}
	if id := resp.Header.Get(mcpheader.SessionID); id != "" && cl.method == methodInitialize && l.endpoint == nil {
		l.session.Store(&id)
	}

	body := bufio.NewReaderSize(resp.Body, 64)
	d := &decoder{conn: l.conn, carrier: cl}
	if isEventStream(resp, body) {
		var at sse.Position
		err := l.readEvents(body, d, &at)
		if cl.done.Load() || l.endpoint != nil {
			return nil
		}
		return l.resume(cl, at, err)
	}
	text, err := readBody(body, resp.ContentLength, l.conn.maxBytes)
	_, large := errors.AsType[*jsonrpc.TooLargeError](err)
	switch {
	case large:
		return badReply(err)
	case l.endpoint != nil:
		if jsonrpc.Get(text, "jsonrpc") != nil { // mostly it is a word such as "Accepted"
			d.whole(text)
		}
		return nil
	case err != nil:
		return networkFailure(http.MethodPost, l.shown, err, false)
	case resp.StatusCode != http.StatusAccepted || jsonrpc.IsObject(text):
		d.whole(text)
	}
	if cl.done.Load() {
		_, _ = body.Discard(excerptSize) // for no longer than the response may linger
		return nil
	}
	if resp.StatusCode == http.StatusAccepted && !l.conn.modern && cl.method != methodInitialize {
		// Against the rules, but some servers then answer on the GET stream.
		select {
		case <-l.deaf:
		case <-cl.ctx.Done():
		}
	}
	return badReply(fmt.Errorf("it is not in the answer to %w", l.newStatus(resp, text)))
}

// isEventStream decides by how the body starts, since Content-Type is often wrong.
func isEventStream(resp *http.Response, body *bufio.Reader) bool {
	declared := mediaType(resp) == sse.ContentType
	for {
		first, err := body.Peek(1)
		switch {
		case err != nil:
			return declared
		case strings.IndexByte(whitespace, first[0]) >= 0:
			_, _ = body.Discard(1) // cannot fail after Peek
		case first[0] == '{' || first[0] == '[':
			return false
		case declared || first[0] == ':':
			return true
		default:
			start, _ := body.Peek(len("event:"))
			field, _, found := strings.Cut(string(start), ":")
			return found && (field == "event" || field == "data" || field == "id" || field == "retry")
		}
	}
}

func mediaType(resp *http.Response) string {
	kind, _, _ := strings.Cut(resp.Header.Get("Content-Type"), ";")
	return strings.ToLower(strings.TrimSpace(kind))
}

// readBody reads a body of the given length, which is negative if unknown. It does
// not wait for the end of one that is a whole reply, since some never end.
func readBody(r io.Reader, length int64, maxBytes int) ([]byte, error) {
	const trusted = 64 << 20 // more than this is not allocated on a server's word
	if length > int64(maxBytes) {
		return nil, &jsonrpc.TooLargeError{Limit: maxBytes}
	}
	text := make([]byte, 0, min(max(length, 0), trusted))
	var closure jsonrpc.Closure
	for latest := 0; ; {
		if len(text) == cap(text) {
			text = slices.Grow(text, min(max(len(text), bytes.MinRead), maxBytes+1-len(text)))
		}
		n, err := r.Read(text[len(text):cap(text)])
		switch text = text[:len(text)+n]; {
		case len(text) > maxBytes:
			return nil, &jsonrpc.TooLargeError{Limit: maxBytes}
		case errors.Is(err, io.EOF), int64(len(text)) == length:
			return text, nil
		case closure.Reached(text):
			if isReply(text[latest:]) {
				return text, nil
			}
			latest = len(text)
		}
		if err != nil {
			return text, err
		}
	}
}

// isReply tells a reply from a notification that may come before it.
func isReply(object []byte) bool {
	for key := range jsonrpc.Members(object) {
		if key == "result" || key == "error" {
			return true
		}
	}
	return false
}
