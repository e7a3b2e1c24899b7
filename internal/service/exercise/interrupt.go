package exercise

import (
	"fmt"
	"slices"
	"time"
)

const (
	// A call of noticeable length can be pinged and cancelled. A tool that takes a time to
	// wait is asked for one that is longEnough, and allowed longestWait on top of its usual.
	noticeable, longEnough, longestWait = 300 * time.Millisecond, 900 * time.Millisecond, 3 * time.Second
	// blocking is how long a ping must wait, twice over, to be an error.
	blocking = 600 * time.Millisecond
	// A ping behind a request of over largestPinged bytes waits for that to be read, which is not the tool's doing.
	largestPinged = 100_000
)

// slowCall prefers one that is slow by nature to one that was given much to do.
func (t *tool) slowCall() (s step, took time.Duration) {
	if t.slow.took < noticeable && t.slowGrown.took >= noticeable {
		s = t.call(t.slowGrown.args)
		s.grown = true
		return s, t.slowGrown.took
	}
	return t.call(t.slow.args), t.slow.took
}

// canBePinged reports whether a ping during its slow call would show anything.
func (t *tool) canBePinged() bool {
	s, took := t.slowCall()
	return took >= noticeable && len(s.args[0]) <= largestPinged
}

// interrupt pings during a slow call, and then cancels one. A quick call is
// cancelled too, since a server must survive a cancellation that comes late.
func (r *run) interrupt(t *tool) {
	if t == r.tools[0] && !slices.ContainsFunc(r.tools, (*tool).canBePinged) {
		r.unchecked("a ping during a call: no call was slow enough")
	}
	s, took := t.slowCall()
	if s.args[0] == nil {
		return
	}
	soon := min(max(took/4, time.Millisecond), 100*time.Millisecond)
	if t.canBePinged() {
		pinged := s
		pinged.pingAfter = soon
		r.pingDuring(pinged)
	}
	s.cancelAfter = soon
	// A quick call has ended before the cancellation comes, however late its result is read.
	if replies := r.do(s); replies != nil && !s.grown && min(took, replies[0].took, replies[0].ranOn) >= blocking {
		r.found(t.finding("cancel", Warning, s.args[0], "goes on after it is cancelled", fmt.Sprintf("its result came %.1fs after the cancellation", replies[0].ranOn.Seconds())).
			advise("Stop the work at notifications/cancelled, and send no result."))
	}
}

func (r *run) pingDuring(s step) {
	const limit = 4 * time.Second
	if !r.start() {
		return
	}
	if ping(r.ctx, r.client.conn, limit) >= limit/2 {
		r.found(Finding{
			ID: "ping", Severity: Warning, Text: fmt.Sprintf("the server did not answer a ping in %v, with no call running", limit/2),
			Advice: "Answer ping with an empty result. Clients restart a server that does not.",
		})
		return
	}
	blocked := r.limit
	for range 2 {
		replies := r.do(s)
		if replies == nil || replies[0].blocked < noticeable {
			return
		}
		blocked = min(blocked, replies[0].blocked)
	}
	severity := Warning
	if blocked >= blocking && !s.grown {
		severity = Error
	}
	r.found(s.tool.finding("blocked", severity, s.args[0], "keeps the server from answering a ping",
		fmt.Sprintf("twice, a ping waited %.1fs or more, until the call had ended", blocked.Seconds())).
		advise("Do the work asynchronously or on another thread, so that the server goes on reading. Until then it cannot be cancelled, and clients may take it for dead."))
}
