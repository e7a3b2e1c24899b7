package messages

import "time"

// An EventKind says what an [Event] reports.
type EventKind string

// The kinds of event. More may be added.
const (
	// StateChanged reports a new State.
	StateChanged EventKind = "state"
	// Proved reports that a connection has shown that it works.
	Proved EventKind = "proven"
	// Suspected reports that a connection is being probed.
	Suspected EventKind = "suspect"
	// Cleared reports that a suspect connection answered.
	Cleared EventKind = "cleared"
	// BreakerMoved reports a new position of the server's Breaker, or of a Tool's.
	BreakerMoved EventKind = "breaker"
	// Replacing reports that a process is to be replaced without failing a call, and the
	// Cause says why. It also reports that a replacement was given up.
	Replacing EventKind = "replacing"
	// ReplicaChanged reports that a replica has started, stopped or failed, while the server's
	// State stays as it was.
	ReplicaChanged EventKind = "replica"
	// Relisted reports that the server's tools, prompts or resources changed.
	Relisted EventKind = "relisted"
	// Panicked reports that an actor panicked and was replaced. Server is empty
	// unless the actor belonged to one.
	Panicked EventKind = "panic"
)

// An Event is one transition in the tree. It holds no secrets.
type Event struct {
	Time   time.Time `json:"time"`
	Kind   EventKind `json:"kind"`
	Server string    `json:"server,omitempty"`
	// Instance is as in [Status].
	Instance string `json:"instance,omitempty"`

	// State, Breaker and Parked are the server's, after the transition.
	State   State      `json:"state,omitempty"`
	Breaker Breaker    `json:"breaker,omitempty"`
	Parked  ParkReason `json:"parkReason,omitempty"`
	// Tool is set when Breaker is that tool's, and not the server's.
	Tool string `json:"tool,omitempty"`
	// Cause is the failure that led here, if one did.
	Cause string `json:"cause,omitempty"`
	// RetryAt is when a server in backoff, or parked, next tries by itself.
	RetryAt time.Time `json:"retryAt,omitzero"`
	// PID is the process of a ready stdio server.
	PID int `json:"pid,omitempty"`
	// Missed counts the events before this one that a slow subscriber lost.
	Missed int `json:"missed,omitempty"`
}
