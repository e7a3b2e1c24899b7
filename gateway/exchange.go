package gateway

import (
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
	// chunk is how much a client must take, or give, within the write timeout.
	chunk = 1 << 20
	// heartbeat is how often a quiet stream shows proxies that it is alive.
	heartbeat = 25 * time.Second
)

// An exchange is one HTTP request and its response. The response is plain JSON
// unless something has to be sent before the answer.
type exchange struct {
	g       *Gateway
	w       http.ResponseWriter
	r       *http.Request
	who     principal
	scratch [96]byte
	values  [2]string // room for the values of two headers

	mu        sync.Mutex // questions are sent from other goroutines
	streaming bool
	closed    bool // the handler is done, or a write failed
	pulse     *time.Timer
}

func (x *exchange) yield()                {}
func (x *exchange) gone() <-chan struct{} { return x.r.Context().Done() }
func (x *exchange) header() http.Header   { return x.r.Header }

func (x *exchange) send(f frame) bool {
	// A stream can outlast the token that opened it.
	if who, ok := x.g.authenticate(x.r); !ok || who != x.who || acceptanceOf(x.r.Header).events == refused {
		return false
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.event("event: message\ndata: ", f)
}

// keepAlive sends a comment, which also starts the stream, unless something else
// is being sent.
func (x *exchange) keepAlive() {
	if x.mu.TryLock() {
		defer x.mu.Unlock()
		x.event(":", frame{})
	}
}

// event writes to the event stream. The caller holds x.mu.
func (x *exchange) event(field string, f frame) bool {
	if x.closed {
		return false
	}
	if !x.streaming {
		x.streaming = true
		h := x.w.Header()
		h.Set("Content-Type", sse.ContentType)
		h.Set("Cache-Control", "no-cache")
		h.Set("X-Accel-Buffering", "no")
		x.pulse = time.AfterFunc(heartbeat, x.keepAlive)
	}
	f.head, f.tail = append([]byte(field), f.head...), f.tail+"\n\n"
	x.closed = x.write(f) != nil
	x.pulse.Reset(heartbeat)
	return !x.closed
}

// write sends a frame on its way, unless the client stops reading.
func (x *exchange) write(f frame) error {
	// A host's middleware may hide deadlines and flushing; we then do without.
	control := http.NewResponseController(x.w)
	for _, part := range [][]byte{f.head, f.body, []byte(f.tail)} {
		for piece := range slices.Chunk(part, chunk) {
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
func (x *exchange) close() {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.shut()
}

func (x *exchange) shut() {
	x.closed = true
	if x.pulse != nil {
		x.pulse.Stop()
	}
}

// finish ends the response with the answer.
func (x *exchange) finish(a answer) {
	x.mu.Lock()
	defer x.mu.Unlock()
	defer x.shut()
	accepts := acceptanceOf(x.r.Header)
	switch {
	case a.withdrawn != nil && (x.streaming || accepts.events == named):
		x.event(":", frame{}) // a cancelled request gets no response, if it can be helped
	case a.withdrawn != nil:
		x.writeJSON(answer{frame: failf(codeCancelled, "the request was cancelled").frame(nil, a.withdrawn)})
	case x.streaming && a.size() == 0:
	case x.streaming, a.size() > 0 && a.status == 0 && accepts.json == refused && accepts.events == named:
		x.event("event: message\ndata: ", a.frame)
	case a.size() == 0:
		x.w.WriteHeader(http.StatusAccepted)
	default:
		x.writeJSON(a)
	}
}

func (x *exchange) writeJSON(a answer) {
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
func (x *exchange) refuse(status int, format string, args ...any) {
	x.finish(refusal(failf(jsonrpc.CodeInvalidRequest, format, args...).withStatus(status)))
}

// A stance is what an Accept header says of a media type.
type stance uint8

const (
	refused   stance = iota
	tolerated        // by a wildcard, or by the lack of a header
	named
)

type acceptance struct{ json, events stance }

func acceptanceOf(h http.Header) acceptance {
	values := h["Accept"]
	if len(values) == 0 {
		return acceptance{tolerated, tolerated}
	}
	var a acceptance
	for _, value := range values {
		value = strings.ToLower(value)
		if strings.Contains(value, "/*") {
			a = acceptance{max(a.json, tolerated), max(a.events, tolerated)}
		}
		if strings.Contains(value, "application/json") {
			a.json = named
		}
		if strings.Contains(value, sse.ContentType) {
			a.events = named
		}
	}
	return a
}
