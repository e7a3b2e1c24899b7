package lifecycle

import (
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// An EventKind is something that can happen to a server.
type EventKind uint8

// The kinds of event. Those about a worker, a request or a probe are only given for
// the current worker.
const (
	// Start begins the server's life.
	Start EventKind = iota
	// Defer may come before Start. It shows the server as idle, and lets a request start it.
	Defer
	// Connected reports a finished handshake and first list.
	Connected
	// Failed reports that the worker has ended, or could not connect.
	Failed
	// Demand reports that a request is waiting.
	Demand
	// Crowded reports that every worker is busy, and that requests are waiting.
	Crowded
	// Sent reports that a request was handed to the worker.
	Sent
	// Finished reports how a Sent request ended.
	Finished
	// Heard reports a late reply, which proves life and nothing more.
	Heard
	// Probed reports the end of a Probe.
	Probed
	// Subscribed and Unsubscribed bracket the time in which a subscription needs the server.
	Subscribed
	Unsubscribed
	// Restart is a person's or a host's request for a new worker.
	Restart
	// NewEntry reports that workers are to be started differently from now on.
	NewEntry
	// SuccessorConnected and SuccessorFailed answer StartSuccessor.
	SuccessorConnected
	SuccessorFailed
	// Measured answers Measure.
	Measured
	// Stop ends the server's life.
	Stop
	// Tick reports that the Deadline may have come.
	Tick
	// ListedElsewhere reports that another instance supplies the lists, and that no request
	// is waiting. A server that no caller has used goes idle.
	ListedElsewhere
	// Held reports that a transparent worker has tasks until Expiry, or with none that it has none.
	// They are no requests, and only that worker knows them, so it is not recycled meanwhile.
	Held
)

// An Outcome is how a request ended.
type Outcome uint8

// The outcomes of a request.
const (
	// Answered is a result.
	Answered Outcome = iota
	// ToolError is an error result or a JSON-RPC error: the server works.
	ToolError
	// Refused is an HTTP refusal or an unusable reply: the server is alive.
	Refused
	// Broken is an exchange that failed on a live connection. A probe tells whether
	// the fault was the request's or the server's.
	Broken
	// Unanswered is a timeout of a request that the server had for all of that time.
	Unanswered
	// Stalled is a timeout before the server took any of the request.
	Stalled
	// Lost means that the worker has ended; a Failed event follows.
	Lost
	// Unwritten is Lost for a request that the worker never had.
	Unwritten
	// Withdrawn says nothing about the server: the request was not written, or
	// goes again.
	Withdrawn
	// Unauthorized is a 401. A probe tells whether the credentials serve any request.
	Unauthorized
	// Abandoned means that the caller left, or ran out of time, before the server had had the
	// request for a whole timeout.
	Abandoned
)

// An Event is the input of [Machine.Step]. Only the fields of its kind are read.
type Event struct {
	Kind EventKind

	// Replica is the one that an event about a worker, a request or a probe concerns.
	Replica int
	// Listed, on Start and NewEntry, says that the cache has the server's tools.
	Listed bool

	// Class, TimedOut and RetryAfter describe Failed, and a Probed that is not OK. TimedOut
	// also describes an Abandoned request.
	Class      failure.Class
	TimedOut   bool
	RetryAfter time.Duration
	// Clean, on Failed, says that the worker's process exited with status 0.
	Clean bool

	// Call says what was Sent or Finished, and Outcome how it finished.
	Call    Call
	Outcome Outcome
	// Expiry is when the server will have had an Abandoned request for a whole timeout, or
	// when a worker is no longer Held.
	Expiry time.Time

	// Probe is the number from the effect that Probed answers.
	Probe int
	OK    bool
	// Waiting counts the requests in the queue, for Demand and Crowded.
	Waiting int
	// Bytes is what was Measured, and Running the tool calls in flight.
	Bytes   int64
	Running []Suspect
}

// A Call is what the Machine knows of a request.
type Call struct {
	Work Work
	// Profile and Tool are set on a ToolCall.
	Profile, Tool string
}

// Work is what a request is for.
type Work uint8

// The kinds of work.
const (
	// ToolCall is the only work that the breaker counts and refuses.
	ToolCall Work = iota
	// Read is a caller's request for a prompt, a resource or a completion.
	Read
	// Internal is our own request. It does not count as use, and proves only what a
	// keepalive would have.
	Internal
)

// An EffectKind is something that the server's actor must do.
type EffectKind uint8

// The kinds of effect.
const (
	// StartWorker starts a new worker.
	StartWorker EffectKind = iota
	// StopWorker ends the worker, and with it the requests in flight.
	StopWorker
	// DrainWorker ends the worker once the requests in flight have their answers. The
	// next worker may start meanwhile.
	DrainWorker
	// StartSuccessor starts a worker beside the current one. StopSuccessor gives it up, and
	// PromoteSuccessor makes it the current one.
	StartSuccessor
	StopSuccessor
	PromoteSuccessor
	// Measure finds the size of the worker's processes.
	Measure
	// Probe checks that the server still answers.
	Probe
	// Announce publishes a transition.
	Announce
)

// An Effect is an output of [Machine.Step].
type Effect struct {
	Kind    EffectKind
	Replica int
	// Probe numbers a Probe, and Timeout bounds it.
	Probe   int
	Timeout time.Duration
	// Event and Condition are what to Announce.
	Event     messages.EventKind
	Condition Condition
	// Breaker is the one that has moved.
	Breaker messages.BreakerStatus
}

// A Reason is why a worker that works is being replaced. A greater one overrides a lesser.
type Reason uint8

// The reasons for a replacement.
const (
	LifetimeOver Reason = iota + 1
	OverMemory
	EntryChanged
)

func (r Reason) String() string {
	return [...]string{
		LifetimeOver: "it has reached max_lifetime_seconds", OverMemory: "it has grown past max_memory", EntryChanged: "its entry has changed",
	}[r]
}

// A Condition is what can be seen of a Machine from outside.
type Condition struct {
	// Replica is the one whose state this is.
	Replica int
	State   messages.State
	Since   time.Time
	Proven  bool
	Suspect bool
	Breaker messages.Breaker
	Parked  messages.ParkReason
	// RetryAt is when a server in backoff, or parked, next tries by itself.
	RetryAt time.Time
	// Starting is true until the first attempt to connect has ended.
	Starting bool
	// Deferred is true between Defer and the start.
	Deferred bool
	// Restarts counts the attempts to connect that followed a failure or a request.
	Restarts int
	// Replacing is zero unless a worker is on its way out.
	Replacing Reason
}

// Connected reports whether the server has a worker that has finished its handshake.
func (c Condition) Connected() bool { return c.State == messages.Ready || c.State == messages.Draining }
