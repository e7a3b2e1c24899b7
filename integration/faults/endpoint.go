package faults

import (
	"context"
	"fmt"
	"io"
	"net/http"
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
	id        string
	outbox    chan []byte
	cancelAll context.CancelFunc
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
			e.incarnation.ledger.record(Entry{Event: Received, Name: http.MethodDelete, Detail: s.id})
			e.close(s)
			w.WriteHeader(http.StatusNoContent)
		}
	default:
		w.WriteHeader(http.StatusMethodNotAllowed)
	}
}

func (e *endpoint) open() *httpSession {
	ctx, cancel := context.WithCancel(e.incarnation.ctx)
	s := &httpSession{outbox: make(chan []byte, 256), cancelAll: cancel}
	s.session = e.newSession(ctx, func(frame []byte) {
		select {
		case s.outbox <- frame:
		default: // nobody is listening
		}
	})
	e.table.Lock()
	defer e.table.Unlock()
	e.opened++
	s.id = fmt.Sprintf("session-%d-%d", e.incarnation.number, e.opened)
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
	s.cancelAll()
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
	out := &answer{w: w, turn: newTurn(), ctx: r.Context(), plain: e.script.JSONReplies}
	defer out.close()

	var s *session
	switch {
	case m.malformed:
		s, out.strict = e.newSession(r.Context(), nil), true
	case m.Method == methodInitialize && !stateless(e.script.Revisions[0]):
		opened := e.open()
		w.Header().Set(sessionHeader, opened.id)
		s, modern = opened.session, false
	case modern:
		out.strict, out.lacksMeta = true, !m.isStateless() || m.params.Meta.Capabilities == nil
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
	case modern && !out.replied && e.incarnation.ctx.Err() == nil:
		e.incarnation.ledger.record(Entry{Event: Cancelled, Name: string(m.ID), Detail: "the stream closed"})
	}
}
