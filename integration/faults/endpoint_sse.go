package faults

import (
	"fmt"
	"net/http"
)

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
	call := &request{message: readMessage(r), ctx: s.ctx, send: send, spawn: e.incarnation.tasks.Go, header: r.Header.Clone()}
	e.incarnation.tasks.Go(func() {
		defer close(handled)
		s.handle(call)
	})
	select {
	case <-handled:
	case <-r.Context().Done():
	}
	w.WriteHeader(http.StatusAccepted)
}
