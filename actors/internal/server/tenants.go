package server

import (
	"errors"
	"strings"
	"sync/atomic"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// tenants records which profiles have sent a server requests. There is no telling which request
// made it write a line, or crash, so a profile is shown such output only while no other has
// sent any. Only the actor writes it.
type tenants struct {
	first   atomic.Pointer[string]
	several atomic.Bool
}

func (t *tenants) add(profile string) {
	if first := t.first.Load(); first == nil {
		t.first.Store(new(profile))
	} else if *first != profile {
		t.several.Store(true)
	}
}

func (t *tenants) showsOutputTo(profile string) bool {
	first := t.first.Load()
	return first == nil || *first == profile && !t.several.Load()
}

// withhold cuts a cause where it starts to quote what another profile's request may have led to:
// stderr, what the sandbox refused, the value of a panic, the response that ended a session, or a
// broken reply, whose call may have been guessed.
func withhold(cause string) string {
	const note = " (the details are withheld, since other profiles use the server)"
	kept, _, _ := strings.Cut(failure.WithoutStderr(cause), "; the sandbox ")
	end := len(kept)
	for _, last := range []string{" panicked", "the session has expired", "the reply is unusable"} {
		if i := strings.Index(cause[:end], last+":"); i >= 0 {
			end = i + len(last)
		}
	}
	if end == len(cause) {
		return cause
	}
	return cause[:end] + note
}

// errorFor returns a request's error as its profile may see it.
func (t *tenants) errorFor(profile string, err error) error {
	e, ok := errors.AsType[*messages.Error](err)
	if !ok || e.Kind == messages.Rejected || t.showsOutputTo(profile) {
		return err
	}
	own := *e
	own.Cause = withhold(e.Cause)
	return &own
}

func (t *tenants) eventFor(profile string, ev messages.Event) messages.Event {
	if !t.showsOutputTo(profile) {
		ev.Cause = withhold(ev.Cause)
	}
	return ev
}

// StatusFor returns the server's status as a profile may see it.
func (r *Ref) StatusFor(profile string, s messages.Status) messages.Status {
	s.Sampling = r.opts.Questions.For(profile).Stats()
	if r.tenants.showsOutputTo(profile) {
		return s
	}
	// A worker's warnings quote its output. Those of the lists are about nobody's request.
	s.Error, s.Warnings, s.Advice = withhold(s.Error), nil, nil
	r.mu.Lock()
	listing := r.published.listing
	r.mu.Unlock()
	listing.Report(&s)
	return s
}

// Stderr returns the last lines that the server wrote there, if the profile may see them.
func (r *Ref) Stderr(profile string, lines int) []string {
	tail := r.Spec().Stderr.Tail(lines)
	if !r.tenants.showsOutputTo(profile) { // second, so that a request that is just being sent counts
		return nil
	}
	return tail
}
