package gateway

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/sse"
)

const (
	// smallMessage fits in net/http's buffers, so writing it needs no deadline.
	smallMessage = 2 << 10
	// chunkSize is how much a client must take, or give, within the write timeout.
	chunkSize = 1 << 20
	// heartbeatInterval is how often a quiet stream shows proxies that it is alive.
	heartbeatInterval = 25 * time.Second
)

// An httpResponder reads one HTTP request and writes its response. The response is plain JSON
// unless something has to be sent before the answer.
type httpResponder struct {
	g       *Gateway
	w       http.ResponseWriter
	r       *http.Request
	who     principal
	scratch [96]byte
	values  [2]string // room for the values of two headers

	mu        sync.Mutex // questions are sent from other goroutines
	streaming bool
	closed    bool // the handler is done, or a write failed
	heartbeat *time.Timer
}

func (x *httpResponder) yield()                        {}
func (x *httpResponder) disconnected() <-chan struct{} { return x.r.Context().Done() }
func (x *httpResponder) header() http.Header           { return x.r.Header }

func (x *httpResponder) send(f frame) bool {
	// A stream can outlast the token that opened it.
	if who, ok := x.g.access.authenticate(x.r); !ok || who != x.who || parseAccept(x.r.Header).events == notAccepted {
		return false
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.event("event: message\ndata: ", f)
}

// keepAlive sends a comment, which also starts the stream, unless something else
// is being sent.
func (x *httpResponder) keepAlive() {
	defer x.g.work.Recover() // it runs on a timer, and the ResponseWriter is the host's
	if x.mu.TryLock() {
		defer x.mu.Unlock()
		x.event(":", frame{})
	}
}

// event writes to the event stream. The caller holds x.mu.
func (x *httpResponder) event(field string, f frame) bool {
	if x.closed {
		return false
	}
	if !x.streaming {
		h := x.w.Header()
		h.Set("Content-Type", sse.ContentType)
		h.Set("Cache-Control", "no-cache")
		h.Set("X-Accel-Buffering", "no")
		x.streaming, x.heartbeat = true, time.AfterFunc(heartbeatInterval, x.keepAlive)
	}
	f.head, f.tail = append([]byte(field), f.head...), f.tail+"\n\n"
	x.closed = true // and stays so if the write panics
	x.closed = x.write(f) != nil
	x.heartbeat.Reset(heartbeatInterval)
	return !x.closed
}

// write sends a frame on its way, unless the client stops reading.
func (x *httpResponder) write(f frame) error {
	// A host's middleware may hide deadlines and flushing; we then do without.
	control := http.NewResponseController(x.w)
	for _, part := range [][]byte{f.head, f.body, []byte(f.tail)} {
		for piece := range slices.Chunk(part, chunkSize) {
			_ = control.SetWriteDeadline(time.Now().Add(x.g.limits.WriteTimeout))
			if _, err := x.w.Write(piece); err != nil {
				return err
			}
		}
	}
	if err := control.Flush(); err != nil && !errors.Is(err, http.ErrNotSupported) {
		return err
	}
	_ = control.SetWriteDeadline(time.Time{})
	return nil
}

// close keeps anything more from being written.
func (x *httpResponder) close() {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.closeLocked()
}

func (x *httpResponder) closeLocked() {
	x.closed = true
	if x.heartbeat != nil {
		x.heartbeat.Stop()
	}
}

// finish writes a, and ends the HTTP response.
func (x *httpResponder) finish(a response) {
	x.mu.Lock()
	defer x.mu.Unlock()
	defer x.closeLocked()
	accepts := parseAccept(x.r.Header)
	switch {
	case a.cancelledID != nil && (x.streaming || accepts.events == acceptedByName):
		x.event(":", frame{}) // a cancelled request gets no response, if it can be helped
	case a.cancelledID != nil:
		x.writeJSON(response{frame: failf(codeCancelled, "the request was cancelled").frame(nil, a.cancelledID)})
	case x.streaming && a.size() == 0:
	case x.streaming, a.size() > 0 && a.status == 0 && accepts.json == notAccepted && accepts.events == acceptedByName:
		x.event("event: message\ndata: ", a.frame)
	case a.size() == 0:
		x.w.WriteHeader(http.StatusAccepted)
	default:
		x.writeJSON(a)
	}
}

func (x *httpResponder) writeJSON(a response) {
	h := x.w.Header()
	x.values = [2]string{"application/json", strconv.Itoa(a.size())}
	h["Content-Type"], h["Content-Length"] = x.values[0:1:1], x.values[1:]
	if a.status == http.StatusServiceUnavailable {
		h.Set("Retry-After", "1")
	}
	x.w.WriteHeader(cmp.Or(a.status, http.StatusOK))
	if a.size() > smallMessage {
		_ = x.write(a.frame) // nobody is left to tell
		return
	}
	_, _ = x.w.Write(a.head)
	_, _ = x.w.Write(a.body)
	_, _ = io.WriteString(x.w, a.tail)
}

// refuse answers a request whose body has not been looked at.
func (x *httpResponder) refuse(status int, format string, args ...any) {
	x.finish(refusal(failf(jsonrpc.CodeInvalidRequest, format, args...).withStatus(status)))
}

// readBody reads a body of at most limit bytes. Memory is spent on what arrives,
// not on what was announced.
func (x *httpResponder) readBody(limit int) ([]byte, error) {
	size := x.r.ContentLength
	if limit > 0 && size > int64(limit) {
		return nil, &http.MaxBytesError{Limit: int64(limit)}
	}
	if 0 <= size && size <= smallMessage {
		body := make([]byte, size)
		_, err := io.ReadFull(x.r.Body, body)
		return body, err
	}
	source := x.r.Body
	if limit > 0 {
		source = http.MaxBytesReader(x.w, source, int64(limit))
	}
	control := http.NewResponseController(x.w)
	body := bytes.NewBuffer(make([]byte, 0, min(max(size, 0), chunkSize)+bytes.MinRead))
	for {
		_ = control.SetReadDeadline(time.Now().Add(x.g.limits.WriteTimeout)) // a host's middleware may hide it
		switch _, err := io.CopyN(body, source, chunkSize); {
		case errors.Is(err, io.EOF):
			_ = control.SetReadDeadline(time.Time{})
			return body.Bytes(), nil
		case err != nil:
			return nil, err
		}
	}
}

// An acceptLevel is what an Accept header says of a media type.
type acceptLevel uint8

const (
	notAccepted        acceptLevel = iota
	acceptedByWildcard             // or by the lack of a header
	acceptedByName
)

type acceptHeader struct{ json, events acceptLevel }

func parseAccept(h http.Header) acceptHeader {
	values := h["Accept"]
	if len(values) == 0 {
		return acceptHeader{acceptedByWildcard, acceptedByWildcard}
	}
	var a acceptHeader
	for _, value := range values {
		value = strings.ToLower(value)
		if strings.Contains(value, "/*") {
			a = acceptHeader{max(a.json, acceptedByWildcard), max(a.events, acceptedByWildcard)}
		}
		if strings.Contains(value, "application/json") {
			a.json = acceptedByName
		}
		if strings.Contains(value, sse.ContentType) {
			a.events = acceptedByName
		}
	}
	return a
}
