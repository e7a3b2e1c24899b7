package faults

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
)

// An answer is a scripted server's response to a POST: a JSON body, or a stream of events.
type answer struct {
	w    http.ResponseWriter
	ctx  context.Context
	turn turn

	plain     bool // JSON is preferred
	strict    bool // errors of the protocol have statuses of their own
	lacksMeta bool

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
	if !bytes.Contains(frame[:min(len(frame), 64)], []byte(`,"result":`)) { // results may be huge
		_ = json.Unmarshal(frame, &head)
	}
	if head.Method == "" {
		a.replied = true
	}
	if !a.begun {
		a.begun = true
		if status := a.status(head.Error.Code); a.replied && (a.plain || status != http.StatusOK) {
			a.w.Header().Set("Content-Type", "application/json")
			a.w.WriteHeader(status)
			_, _ = a.w.Write(frame)
			a.closed = true
			return
		}
		a.w.Header().Set("Content-Type", eventStream)
	}
	_, _ = a.w.Write(event(frame))
}

func (a *answer) status(code int) int {
	switch {
	case !a.strict:
		return http.StatusOK
	case a.lacksMeta, code == codeParse, code == codeHeaderMismatch, code == codeMissingCapability, code == codeBadRevision:
		return http.StatusBadRequest
	case code == codeMethodNotFound:
		return http.StatusNotFound
	}
	return http.StatusOK
}

// close keeps a late notification from using the ResponseWriter after its handler has returned.
func (a *answer) close() {
	a.turn.take(context.Background())
	defer a.turn.release()
	a.closed = true
}
