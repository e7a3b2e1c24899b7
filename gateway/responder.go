package gateway

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/budget"
	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/sse"
)

const (
	// smallMessage fits in net/http's buffers, so writing it needs no deadline.
	smallMessage = 2 << 10
	// heartbeatInterval is how often a quiet stream shows proxies that it is alive.
	heartbeatInterval = 25 * time.Second

	messageField = "event: message\ndata: "
	commentField = ":"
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
	// held is what the body counts in intake.
	intake *budget.Account
	held   int

	mu        sync.Mutex // questions are sent from other goroutines
	streaming bool
	closed    bool // the handler is done
	out       *budget.Outbox
	heartbeat *time.Timer
}

func (x *httpResponder) yield()                        {}
func (x *httpResponder) disconnected() <-chan struct{} { return x.r.Context().Done() }
func (x *httpResponder) header() http.Header           { return x.r.Header }

func (x *httpResponder) flush() bool { return x.outbox().Wait() }

// outbox is made on first use, since a small reply needs none.
func (x *httpResponder) outbox() *budget.Outbox {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.outboxLocked()
}

func (x *httpResponder) outboxLocked() *budget.Outbox {
	if x.out == nil {
		x.out = new(budget.Outbox)
		x.out.Init((*httpSink)(x))
	}
	return x.out
}

func (x *httpResponder) send(m budget.Message) bool {
	// A stream can outlast the token that opened it.
	if who, ok := x.g.access.authenticate(x.r); !ok || who != x.who || parseAccept(x.r.Header).events == notAccepted {
		return false
	}
	return x.sendEvent(messageField, m)
}

// keepAlive sends a comment, which also starts the stream.
func (x *httpResponder) keepAlive() {
	defer x.g.work.Recover() // it runs on a timer, and the ResponseWriter is the host's
	x.sendEvent(commentField, budget.Message{})
}

func (x *httpResponder) sendEvent(field string, m budget.Message) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.closed {
		return false
	}
	ok, write := x.putEvent(field, &m)
	if write {
		go x.out.Write()
	}
	return ok
}

// putEvent is [budget.Outbox.Put] for an event. The caller holds x.mu.
func (x *httpResponder) putEvent(field string, m *budget.Message) (ok, write bool) {
	if !x.streaming {
		h := x.w.Header()
		h.Set("Content-Type", sse.ContentType)
		h.Set("Cache-Control", "no-cache")
		h.Set("X-Accel-Buffering", "no")
		x.streaming, x.heartbeat = true, time.AfterFunc(heartbeatInterval, x.keepAlive)
	}
	m.Head, m.Tail = append([]byte(field), m.Head...), m.Tail+"\n\n"
	ok, write = x.outboxLocked().Put(m)
	if ok {
		x.heartbeat.Reset(heartbeatInterval)
	}
	return ok, write
}

// close keeps anything more from being sent, and waits for the rest to be written.
func (x *httpResponder) close() {
	x.mu.Lock()
	out := x.out
	x.closeLocked()
	x.mu.Unlock()
	if out != nil {
		out.Wait()
	}
}

func (x *httpResponder) closeLocked() {
	x.closed = true
	if x.heartbeat != nil {
		x.heartbeat.Stop()
	}
}

// finish writes a, and ends the HTTP response.
func (x *httpResponder) finish(a response) {
	defer x.close()
	x.releaseBody()
	if x.putLast(a) {
		x.out.Write()
	}
}

// putLast reports whether the outbox must be written.
func (x *httpResponder) putLast(a response) (write bool) {
	accepts, status, cancelled := parseAccept(x.r.Header), a.status, a.cancelled()
	id, m := a.id, a.message()
	defer m.Release()
	x.mu.Lock()
	defer x.mu.Unlock()
	defer x.closeLocked()
	switch empty := m.Size() == 0; {
	case cancelled && (x.streaming || accepts.events == acceptedByName):
		_, write = x.putEvent(commentField, &m) // a cancelled request gets no response, if it can be helped
	case cancelled:
		m = failf(codeCancelled, "the request was cancelled").frame(nil, id).message(nil)
		write = x.putJSON(status, &m)
	case x.streaming && empty:
	case x.streaming, !empty && status == 0 && accepts.json == notAccepted && accepts.events == acceptedByName:
		_, write = x.putEvent(messageField, &m)
	case empty:
		x.w.WriteHeader(http.StatusAccepted)
	default:
		write = x.putJSON(status, &m)
	}
	return write
}

func (x *httpResponder) putJSON(status int, m *budget.Message) (write bool) {
	h, size := x.w.Header(), m.Size()
	x.values = [2]string{"application/json", strconv.Itoa(size)}
	h["Content-Type"], h["Content-Length"] = x.values[0:1:1], x.values[1:]
	if status == http.StatusServiceUnavailable {
		h.Set("Retry-After", "1")
	}
	x.w.WriteHeader(cmp.Or(status, http.StatusOK))
	if size > smallMessage || m.Store != nil {
		_, write = x.outboxLocked().Put(m)
		return write
	}
	_, _ = x.w.Write(m.Head)
	_, _ = x.w.Write(m.Body)
	_, _ = io.WriteString(x.w, m.Tail)
	return false
}

// refuse answers a request whose body has not been looked at.
func (x *httpResponder) refuse(status int, format string, args ...any) {
	x.finish(refusal(failf(jsonrpc.CodeInvalidRequest, format, args...).withStatus(status)))
}

func (x *httpResponder) sessionlessKey() string {
	return fmt.Sprintf("%q %x %q", x.who.profile, x.who.secret, x.r.Header.Get(clientHeader))
}

// An httpSink is an httpResponder as the [budget.Sink] of its outbox. A host's middleware
// may hide deadlines and flushing; we then do without.
type httpSink httpResponder

func (s *httpSink) Write(p []byte) (int, error) {
	s.allowTime()
	return s.w.Write(p)
}

func (s *httpSink) WriteString(tail string) (int, error) {
	s.allowTime()
	return io.WriteString(s.w, tail)
}

func (s *httpSink) allowTime() {
	_ = http.NewResponseController(s.w).SetWriteDeadline(time.Now().Add(s.g.limits.WriteTimeout))
}

func (s *httpSink) Flush() error {
	control := http.NewResponseController(s.w)
	if err := control.Flush(); err != nil && !errors.Is(err, http.ErrNotSupported) {
		return err
	}
	_ = control.SetWriteDeadline(time.Time{})
	return nil
}

func (s *httpSink) Failed(err error) {
	if p, ok := errors.AsType[*task.PanicError](err); ok {
		s.g.logPanic(p)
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
