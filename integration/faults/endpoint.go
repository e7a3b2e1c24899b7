package faults

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
)

const (
	sessionHeader  = "Mcp-Session-Id"
	revisionHeader = "Mcp-Protocol-Version"
	unknownSession = "unknown session"
	eventStream    = "text/event-stream"
)

// An endpoint serves an instance over HTTP. It always stands behind a front.
type endpoint struct {
	*instance

	table    sync.Mutex
	sessions map[string]*httpSession
	opened   int
}

// An httpSession keeps what belongs on its GET stream until one is open.
type httpSession struct {
	*session
	id     string
	outbox chan []byte
	end    context.CancelFunc
}

func newEndpoint(in *instance) *endpoint {
	return &endpoint{instance: in, sessions: map[string]*httpSession{}}
}

func (e *endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	legacy := strings.HasSuffix(r.URL.Path, "/sse")
	switch {
	case legacy && r.Method == http.MethodGet:
		e.streamLegacy(w, r)
	case legacy && r.Method == http.MethodPost && r.URL.Query().Has("session"):
		e.postLegacy(w, r)
	case legacy:
		w.WriteHeader(http.StatusMethodNotAllowed)
	case r.Method == http.MethodPost:
		e.post(w, r)
	case r.Header.Get(sessionHeader) == "":
		w.WriteHeader(http.StatusMethodNotAllowed)
	case r.Method == http.MethodGet && !e.script.NoGETStream:
		if s := e.find(w, r.Header.Get(sessionHeader)); s != nil {
			s.stream(r.Context(), w)
		}
	case r.Method == http.MethodDelete:
		if s := e.find(w, r.Header.Get(sessionHeader)); s != nil {
			e.life.ledger.record(Entry{Event: Received, Name: http.MethodDelete, Detail: s.id})
			e.close(s)
			w.WriteHeader(http.StatusNoContent)
		}
	default:
		w.WriteHeader(http.StatusMethodNotAllowed)
	}
}

func (e *endpoint) open() *httpSession {
	ctx, end := context.WithCancel(e.life.ctx)
	s := &httpSession{outbox: make(chan []byte, 256), end: end}
	s.session = e.newSession(ctx, func(frame []byte) {
		select {
		case s.outbox <- frame:
		default: // nobody is listening
		}
	})
	e.table.Lock()
	defer e.table.Unlock()
	e.opened++
	s.id = fmt.Sprintf("session-%d-%d", e.life.number, e.opened)
	e.sessions[s.id] = s
	return s
}

// find answers the request itself if there is no such session.
func (e *endpoint) find(w http.ResponseWriter, id string) *httpSession {
	e.table.Lock()
	s := e.sessions[id]
	e.table.Unlock()
	if id == "" {
		http.Error(w, "no session id", http.StatusBadRequest)
	} else if s == nil {
		http.Error(w, unknownSession, http.StatusNotFound)
	}
	return s
}

func (e *endpoint) close(s *httpSession) {
	s.end()
	e.table.Lock()
	defer e.table.Unlock()
	delete(e.sessions, s.id)
}

func (s *httpSession) stream(ctx context.Context, w http.ResponseWriter) {
	w.Header().Set("Content-Type", eventStream)
	w.WriteHeader(http.StatusOK)
	for {
		select {
		case frame := <-s.outbox:
			_, _ = w.Write(event(frame))
		case <-s.ctx.Done():
			return
		case <-ctx.Done():
			return
		}
	}
}

func readMessage(r *http.Request) *message {
	body, _ := io.ReadAll(r.Body) // the front has it in memory
	return parseMessage(body)
}

func (e *endpoint) post(w http.ResponseWriter, r *http.Request) {
	m := readMessage(r)
	modern := e.speaksStateless() && (m.isStateless() || stateless(r.Header.Get(revisionHeader)) || stateless(e.script.Revisions[0]))
	out := &answer{w: w, turn: newTurn(), ctx: r.Context(), modern: modern, plain: e.script.JSONReplies}
	defer out.close()

	var s *session
	switch {
	case m.malformed:
		s, out.modern = e.newSession(r.Context(), nil), true
	case m.Method == methodInitialize && !stateless(e.script.Revisions[0]):
		opened := e.open()
		w.Header().Set(sessionHeader, opened.id)
		s, out.modern = opened.session, false
	case modern:
		if problem := e.checkHeaders(r.Header, m); problem != "" {
			out.send(errorFrame(m.ID, codeHeaderMismatch, problem, ""))
			return
		}
		s = e.newSession(r.Context(), nil)
	default:
		found := e.find(w, r.Header.Get(sessionHeader))
		if found == nil {
			return
		}
		s = found.session
	}

	s.handle(&request{message: m, ctx: r.Context(), send: out.send, spawn: func(work func()) { work() }, header: r.Header})
	switch {
	case !m.isRequest() && !m.malformed:
		w.WriteHeader(http.StatusAccepted)
	case modern && !out.replied && e.life.ctx.Err() == nil:
		e.life.ledger.record(Entry{Event: Cancelled, Name: string(m.ID), Detail: "the stream closed"})
	}
}

// An answer is the response to a POST: a JSON body, or a stream of events.
type answer struct {
	w      http.ResponseWriter
	turn   turn
	ctx    context.Context
	modern bool // errors have statuses of their own
	plain  bool

	begun, replied, closed bool
}

func (a *answer) send(frame []byte) {
	if !a.turn.take(a.ctx) {
		return
	}
	defer a.turn.release()
	if a.closed {
		return
	}
	var head struct {
		Method string
		Error  struct{ Code int }
	}
	if len(frame) < 1<<10 || !isResult(frame) {
		_ = json.Unmarshal(frame, &head)
	}
	first, status := !a.begun, http.StatusOK
	a.begun = true
	if head.Method == "" {
		a.replied = true
	}
	if a.modern {
		status = statusOf(head.Error.Code)
	}
	if first && a.replied && (a.plain || status != http.StatusOK) {
		a.w.Header().Set("Content-Type", "application/json")
		a.w.WriteHeader(status)
		_, _ = a.w.Write(frame)
		a.closed = true
		return
	}
	if first {
		a.w.Header().Set("Content-Type", eventStream)
	}
	_, _ = a.w.Write(event(frame))
}

// close keeps a late notification from using the ResponseWriter after its handler has returned.
func (a *answer) close() {
	a.turn.take(context.Background())
	defer a.turn.release()
	a.closed = true
}

// isResult spares a large result from being parsed. It knows only the frames of resultFrame.
func isResult(frame []byte) bool { return strings.Contains(string(frame[:128]), `,"result":`) }

func statusOf(code int) int {
	switch {
	case code == codeMethodNotFound:
		return http.StatusNotFound
	case slices.Contains([]int{codeParse, codeHeaderMismatch, codeMissingCapability, codeBadRevision}, code):
		return http.StatusBadRequest
	}
	return http.StatusOK
}

func (e *endpoint) streamLegacy(w http.ResponseWriter, r *http.Request) {
	s := e.open()
	defer e.close(s)
	w.Header().Set("Content-Type", eventStream)
	fmt.Fprintf(w, "event: endpoint\ndata: %s?session=%s\n\n", r.URL.EscapedPath(), s.id)
	s.stream(r.Context(), w)
}

func (e *endpoint) postLegacy(w http.ResponseWriter, r *http.Request) {
	s := e.find(w, r.URL.Query().Get("session"))
	if s == nil {
		return
	}
	send := func(frame []byte) {
		select {
		case s.outbox <- frame:
		case <-s.ctx.Done():
		}
	}
	// The reply takes the stream, but the POST waits for what is quick so that order is kept.
	handled := make(chan struct{})
	call := &request{message: readMessage(r), ctx: s.ctx, send: send, spawn: e.life.tasks.Go, header: r.Header.Clone()}
	e.life.tasks.Go(func() {
		defer close(handled)
		s.handle(call)
	})
	select {
	case <-handled:
	case <-r.Context().Done():
	}
	w.WriteHeader(http.StatusAccepted)
}
