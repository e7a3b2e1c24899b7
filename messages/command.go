package messages

import "context"

// Call asks the tree to carry out a request. A host's actor sends a *Call to the
// System's PID with Request, and gets exactly one [*Reply]. Calls to a server that
// has listed its tools join its queue in the order in which they were sent. Once
// the System is closed, the answer is Proto.Actor's DeadLetterResponse.
type Call struct {
	// Context cancels the call. Nil means context.Background.
	Context context.Context
	// Profile is the System's first profile when empty.
	Profile string
	Request Request
}

// IgnoreDeadLetterLogging keeps arguments out of the actor system's log.
func (*Call) IgnoreDeadLetterLogging() {}

// Reply is the answer to a [Call].
type Reply struct {
	Call   *Call
	Result Result
	// Err is nil or an [*Error].
	Err error
}

// IgnoreDeadLetterLogging keeps results out of the actor system's log.
func (*Reply) IgnoreDeadLetterLogging() {}

// Subscribe asks for a profile's events. A host's actor sends a *Subscribe to
// the System's PID with Request, and gets each [Event] until it stops or sends
// [*Unsubscribe].
type Subscribe struct {
	// Profile is the System's first profile when empty.
	Profile string
}

// Unsubscribe ends the sender's subscription.
type Unsubscribe struct{}
