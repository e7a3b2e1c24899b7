package faults

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"sync"
)

// maxBody bounds a request, which the front must hold whole in order to match it.
const maxBody = 256 << 20

// A front puts faults before an HTTP server, scripted or real.
type front struct {
	ctx      context.Context
	injector *injector
	start    func(*incarnation) http.Handler

	mu          sync.Mutex
	incarnation *incarnation
	server      http.Handler
	sessions    map[string]*frontSession
}

// A frontSession is known by its id, or on legacy SSE by the address that it is posted to.
type frontSession struct {
	ctx    context.Context // its GET streams end with this
	cancel context.CancelFunc
	legacy *interceptor // the stream that carries the replies of legacy SSE
	expiry expiry
}

// An expiry is the answer to a request of a session that has ended.
type expiry struct {
	status int
	text   string
}

func newFront(ctx context.Context, in *injector, start func(*incarnation) http.Handler) *front {
	return &front{ctx: ctx, injector: in, start: start, sessions: map[string]*frontSession{}}
}

// current returns the running start, and begins a new one after a crash.
func (f *front) current() (*incarnation, http.Handler) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.incarnation == nil || f.incarnation.ctx.Err() != nil && f.ctx.Err() == nil {
		f.incarnation = f.injector.newIncarnation(f.ctx)
		f.server = f.start(f.incarnation)
		f.incarnation.begin()
	}
	return f.incarnation, f.server
}

func (f *front) crash() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.incarnation != nil {
		f.incarnation.crash(Fault{})
	}
}

// remember ties a session to an incarnation. A real server does not forget it when that incarnation crashes, so the front must.
func (f *front) remember(inc *incarnation, key string, legacy *interceptor) {
	s := &frontSession{legacy: legacy, expiry: expiry{http.StatusNotFound, unknownSession}}
	s.ctx, s.cancel = context.WithCancel(inc.ctx)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.sessions[key] = s
}

func (f *front) forget(key string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if s := f.sessions[key]; s != nil {
		s.cancel()
		delete(f.sessions, key)
	}
}

func (f *front) expire(key string, why expiry) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if s := f.sessions[key]; s != nil {
		s.expiry = why
		s.cancel()
	}
}

func (f *front) sessionOf(r *http.Request) (key string, s frontSession) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, key := range []string{r.Header.Get(sessionHeader), r.URL.RequestURI()} {
		if s := f.sessions[key]; s != nil {
			return key, *s
		}
	}
	return "", frontSession{ctx: context.Background()}
}

func (f *front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if err != nil {
		http.Error(w, "reading the request: "+err.Error(), http.StatusBadRequest)
		return
	}
	inc, server := f.current()
	key, session := f.sessionOf(r)
	m := parseMessage(body)

	out := newResponse(f, inc, w, r)
	out.session, out.expectsReply = key, m.isRequest() && session.legacy == nil
	defer out.finish()
	if !inc.awake(out.ctx) {
		return
	}
	if session.ctx.Err() != nil {
		http.Error(out, session.expiry.text, session.expiry.status)
		return
	}
	if r.Method == http.MethodGet {
		defer context.AfterFunc(session.ctx, out.cancel)()
	}
	ic := out.interceptor
	if session.legacy != nil {
		ic = session.legacy
	}
	ic.fromClient(m, out, func() {
		inner := r.WithContext(out.ctx)
		inner.Body, inner.ContentLength, inner.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
		out.takeFrom(server, inner)
		if r.Method == http.MethodDelete && out.status < http.StatusMultipleChoices {
			f.forget(key)
		}
	})
}
