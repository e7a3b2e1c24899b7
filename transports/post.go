package transports

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/util/backoff"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/mcpheader"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/sse"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

const (
	resumeWait  = 100 * time.Millisecond // doubles up to a second, however little the server asks
	relistWait  = 10 * time.Second
	resumeTries = 4 // attempts in a row may bring no new event
)

// An httpCall is a call on its way over HTTP.
type httpCall struct {
	*call
	conn    *Conn
	session *httpSession
	stream  *getStream // or nil
}

// run posts the call, and reads what comes back until the call has ended.
func (h httpCall) run() {
	err := h.post()
	if err == nil && !h.done.Load() {
		return // the reply is coming on the event stream
	}
	switch unsent := failure.Of(err).Unsent; {
	case h.conn.ctx.Err() != nil:
		err = requestFailure(h.conn.Err(), unsent)
	case h.cancelled.Load():
		err = requestFailure(errors.New("the request was cancelled"), unsent)
	}
	h.stop()
	h.conn.complete(h.call, nil, err)
}

// post returns what ends the call, should it still be pending.
func (h httpCall) post() error {
	frame := h.frame
	h.frame = nil
	resp, err := h.session.post(h.ctx, h.header, frame)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if !succeeded(resp) {
		return h.classifyStatus(h.session.readStatus(resp, h.stop))
	}
	if id := resp.Header.Get(mcpheader.SessionID); id != "" && h.method == methodInitialize && h.session.sseEndpoint == nil {
		h.session.id.Store(&id)
	}

	body := bufio.NewReaderSize(resp.Body, 64)
	d := &decoder{conn: h.conn, related: h.call}
	if isEventStream(resp, body) {
		events := sse.NewReader(body, h.conn.maxBytes)
		err := d.events(events)
		if h.done.Load() || h.session.sseEndpoint != nil {
			return nil
		}
		return h.resume(events.Position, err)
	}
	text, err := readBody(body, resp.ContentLength, h.conn.maxBytes)
	_, large := errors.AsType[*jsonrpc.TooLargeError](err)
	switch {
	case large:
		return badReply(err)
	case h.session.sseEndpoint != nil:
		if jsonrpc.Get(text, "jsonrpc") != nil { // mostly it is a word such as "Accepted"
			d.whole(text)
		}
		return nil
	case err != nil:
		return networkFailure(http.MethodPost, h.session.shownURL, err, false)
	case resp.StatusCode != http.StatusAccepted || jsonrpc.IsObject(text):
		d.whole(text)
	}
	if h.done.Load() {
		_, _ = body.Discard(excerptSize) // for no longer than the response may linger
		return nil
	}
	if resp.StatusCode == http.StatusAccepted && h.stream != nil && h.method != methodInitialize {
		// Against the rules, but some servers then answer on the GET stream.
		select {
		case <-h.stream.absent:
		case <-h.ctx.Done():
		}
	}
	status := h.session.newStatus(resp, text)
	if !h.done.Load() && h.session.inSession(h.call) && h.refusesEverything(status) {
		return h.session.expire(status, false)
	}
	return badReply(fmt.Errorf("it is not in the answer to %w", status))
}

// currentSchema returns the input schema that the server now lists for the call's
// tool, or nil. Calls that are refused together share one list.
func (h httpCall) currentSchema() json.RawMessage {
	// In a transparent session the headers are the client's to mend.
	if h.method != string(messages.CallTool) || h.conn.relay != nil {
		return nil
	}
	shared, _, _ := h.session.relisting.Do("", func() (any, error) {
		ctx, cancel := context.WithTimeout(h.conn.ctx, relistWait)
		defer cancel()
		return h.conn.List(ctx, Tools) // Any page that was read may have the tool.
	})
	for _, tool := range shared.(List).Items {
		if mcpheader.Encode(jsonrpc.GetString(tool, "name")) == h.header.Get(mcpheader.Name) {
			return jsonrpc.Get(tool, "inputSchema")
		}
	}
	return nil
}

// resume asks for the rest of a POST's stream that ended before the reply. It
// returns what ends the call, should that still be pending.
func (h httpCall) resume(at sse.Position, cause error) error {
	retry := backoff.Backoff{First: resumeWait, Limit: time.Second}
	failures, lastEvent := 0, time.Now()
	for at.LastID != "" && !h.conn.modern && failures < resumeTries && !h.done.Load() &&
		wait.Sleep(h.ctx, reopenDelay(retry.Next(0), at, cause)) {
		before := at.LastID
		opened, err := h.session.getEvents(h.ctx, h.call, &at, func(bool) {})
		cause, failures = err, failures+1
		// A server that names a retry time is asking to be polled.
		if opened && (at.LastID != before || at.Retry > 0) {
			failures, lastEvent = 0, time.Now()
		}
		if status, ok := errors.AsType[*statusError](err); ok {
			if h.session.inSession(h.call) && lostSession(status) {
				return h.session.expire(status, false)
			}
			if !status.temporary() {
				break
			}
			// A proxy or a busy server has answered, so the result may still come.
			if status.code != http.StatusUnauthorized && time.Since(lastEvent) < h.conn.server.Policy.ReconnectWait {
				failures = 0
			}
		}
	}
	return requestFailure(fmt.Errorf("the response of %s ended before the reply: %w", h.session.shownURL, cause), false)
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
		text = text[:len(text)+n]
		switch {
		case len(text) > maxBytes:
			return nil, &jsonrpc.TooLargeError{Limit: maxBytes}
		case errors.Is(err, io.EOF), int64(len(text)) == length:
			return text, nil
		case closure.Reached(text):
			// A notification may come before the reply.
			if jsonrpc.Get(text[latest:], "result") != nil || jsonrpc.Get(text[latest:], "error") != nil {
				return text, nil
			}
			latest = len(text)
		}
		if err != nil {
			return text, err
		}
	}
}
