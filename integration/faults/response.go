package faults

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"mime"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"
)

// A response stands between an HTTP server and its client. To the server it is a
// ResponseWriter, which picks the frames out of the body. To faults it is a wire.
type response struct {
	front        *front
	interceptor  *interceptor
	ctx          context.Context
	cancel       context.CancelFunc
	release      func() bool
	request      *http.Request
	session      string // the key of the request's session, if the front knows it
	expectsReply bool

	// The server's side.
	header    http.Header
	status    int
	mediaType string
	aborted   bool
	unparsed  []byte
	scanned   int    // how much of unparsed holds no end of an event
	endpoint  string // the key of the legacy session that this stream carries

	// The client's side, under turn.
	turn             turn
	client           http.ResponseWriter
	begun, streaming bool
	replied          bool

	stalled, broken atomic.Bool
}

func newResponse(f *front, inc *incarnation, w http.ResponseWriter, r *http.Request) *response {
	out := &response{front: f, request: r, client: w, header: http.Header{}, turn: newTurn()}
	out.ctx, out.cancel = context.WithCancel(r.Context())
	out.release = context.AfterFunc(inc.ctx, out.cancel)
	out.interceptor = newInterceptor(out.ctx, inc, out)
	return out
}

// takeFrom runs the server's handler. If that aborts, as a reverse proxy does when its context
// ends, the client's connection breaks only if the reply has not gone out.
func (o *response) takeFrom(server http.Handler, r *http.Request) {
	defer func() {
		if cause := recover(); cause != nil {
			if err, _ := cause.(error); !errors.Is(err, http.ErrAbortHandler) {
				panic(cause)
			}
			o.aborted = true
		}
	}()
	server.ServeHTTP(o, r)
}

func (o *response) Header() http.Header { return o.header }

// Flush has nothing to do: each frame is flushed as it goes out.
func (o *response) Flush() {}

func (o *response) WriteHeader(status int) {
	if o.status != 0 || status < http.StatusOK {
		return
	}
	o.status = status
	o.mediaType, _, _ = mime.ParseMediaType(o.header.Get("Content-Type"))
	if id := o.header.Get(sessionHeader); id != "" && id != o.session {
		o.front.remember(o.interceptor.incarnation, id, nil)
	}
	// A request's headers wait for its first frame, so that a fault can still come before them.
	if o.mediaType == eventStream && !o.expectsReply {
		o.write(func() []byte { return nil }, true)
	}
}

func (o *response) Write(p []byte) (int, error) {
	o.WriteHeader(http.StatusOK)
	o.unparsed = append(o.unparsed, p...)
	for o.mediaType == eventStream {
		end := endOfEvent(o.unparsed, o.scanned)
		if end < 0 {
			o.scanned = max(0, len(o.unparsed)-2)
			break
		}
		o.relay(o.unparsed[:end])
		o.unparsed, o.scanned = o.unparsed[end:], 0
	}
	return len(p), o.ctx.Err()
}

// relay passes one event on, unchanged unless a fault wants it.
func (o *response) relay(raw []byte) {
	name, data := parseEvent(raw)
	if name == "endpoint" {
		if address, err := url.Parse(string(data)); err == nil {
			// Without its host, so that the client of a proxy keeps to the proxy.
			o.endpoint = o.request.URL.ResolveReference(address).RequestURI()
			o.front.remember(o.interceptor.incarnation, o.endpoint, o.interceptor)
			raw = []byte("event: endpoint\ndata: " + o.endpoint + "\n\n")
		}
	} else if o.interceptor.claim(data) {
		return
	}
	o.write(func() []byte { return raw }, true)
}

// write sends what body returns, after the headers if they have not gone yet. body runs under the turn.
func (o *response) write(body func() []byte, stream bool) {
	if !o.turn.take(o.ctx) {
		return
	}
	defer o.turn.release()
	if !o.interceptor.awake(o.ctx) {
		return
	}
	if !o.begun {
		o.begun, o.streaming = true, stream || o.mediaType == eventStream
		header := o.client.Header()
		maps.Copy(header, o.header)
		header.Del("Content-Length")
		if o.streaming {
			header.Set("Content-Type", eventStream)
		} else if o.status == 0 {
			header.Set("Content-Type", "application/json")
		}
		o.client.WriteHeader(cmp.Or(o.status, http.StatusOK))
	}
	_, _ = o.client.Write(body())
	_ = http.NewResponseController(o.client).Flush()
}

func (o *response) send(frame []byte) {
	o.write(func() []byte {
		o.replied = o.expectsReply
		if o.streaming {
			return event(frame)
		}
		return frame
	}, false)
}

// sendAside turns a JSON response into a stream, since only a stream can hold more than the reply.
func (o *response) sendAside(frame []byte) { o.write(func() []byte { return event(frame) }, true) }

func (o *response) sendPart(part []byte) {
	if len(part) > 0 {
		o.write(func() []byte {
			if o.streaming {
				return bytes.TrimSuffix(event(part), []byte("\n\n"))
			}
			return part
		}, false)
	}
	o.hangUp()
}

func (o *response) stall() { o.stalled.Store(true) }

func (o *response) hangUp() {
	o.broken.Store(true)
	o.cancel()
}

// finish sends what is left, and breaks the connection if a fault or a crash calls for that.
func (o *response) finish() {
	defer o.release()
	defer o.front.forget(o.endpoint)
	wholeBody := o.status != 0 && o.mediaType != eventStream
	if wholeBody && !o.interceptor.claim(o.unparsed) || !wholeBody && len(o.unparsed) > 0 {
		o.write(func() []byte { return o.unparsed }, false)
	}
	if o.endpoint == "" {
		o.interceptor.delayed.Wait()
	}
	if o.stalled.Load() && o.expectsReply {
		<-o.ctx.Done()
	}
	if o.expectsReply {
		// A request that was cancelled, or answered with an empty stream.
		o.write(func() []byte { return nil }, true)
	}
	o.cancel()
	o.turn.take(context.Background()) // for good: nothing may write once the handler returns
	switch {
	case o.broken.Load(), !o.replied && (o.aborted || o.interceptor.incarnation.ctx.Err() != nil):
		o.abort()
	case !o.begun:
		o.client.WriteHeader(http.StatusAccepted)
	}
}

// abort resets the connection if nothing was sent. Otherwise it only closes it, since a reset
// can overtake what the client has yet to read.
func (o *response) abort() {
	if !o.begun {
		if conn, _, err := http.NewResponseController(o.client).Hijack(); err == nil {
			if tcp, ok := conn.(*net.TCPConn); ok {
				_ = tcp.SetLinger(0)
			}
			_ = conn.Close()
			return
		}
	}
	panic(http.ErrAbortHandler)
}
