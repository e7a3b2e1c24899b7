package messages

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"
)

// An ErrorKind says how a request failed.
type ErrorKind string

// The ways in which a request can fail.
const (
	// UnknownServer means that no such server or profile is configured.
	UnknownServer ErrorKind = "unknown server"
	// UnknownName means that no such tool or prompt is offered.
	UnknownName ErrorKind = "unknown name"
	// Unsupported means that the server does not advertise the capability.
	Unsupported ErrorKind = "unsupported"
	// InvalidRequest means that the request is malformed or over a limit.
	InvalidRequest ErrorKind = "invalid request"
	// InvalidConfig means that the server's entry cannot be used.
	InvalidConfig ErrorKind = "invalid config"
	// Unavailable means that the server is down, parked or disabled.
	Unavailable ErrorKind = "unavailable"
	// Busy means that the request found the queue full, or expired in it.
	Busy ErrorKind = "busy, not sent"
	// BreakerOpen means that the server's recent calls failed in a row.
	BreakerOpen ErrorKind = "breaker open"
	// Timeout means that the request was sent and used up the server's timeout.
	Timeout ErrorKind = "timed out"
	// Cancelled means that the caller's context ended.
	Cancelled ErrorKind = "cancelled"
	// OutcomeUnknown means that the request may have run, but no answer came.
	OutcomeUnknown ErrorKind = "outcome unknown"
	// BadReply means that the answer was unusable or over a limit.
	BadReply ErrorKind = "bad reply"
	// Rejected means that the server answered with a JSON-RPC error.
	Rejected ErrorKind = "rejected"
	// NeedsLogin means that the server wants credentials that we lack.
	NeedsLogin ErrorKind = "needs login"
	// NeedsApproval means that an untrusted tool was not approved.
	NeedsApproval ErrorKind = "needs approval"
	// Refused means that the host's middleware ended the request with an error of its own.
	Refused ErrorKind = "refused"
	// Closed means that the System, or this server, was stopped.
	Closed ErrorKind = "closed"
)

// An Error explains why a request has no result. Its text holds no secrets.
type Error struct {
	Kind   ErrorKind `json:"kind"`
	Server string    `json:"server,omitempty"`
	// Name is the tool, prompt or resource that was asked for.
	Name string `json:"name,omitempty"`
	// Cause is what happened: an exit status with the last lines of stderr, an
	// HTTP status with its body.
	Cause string `json:"cause"`
	// RetrySafe reports that sending the request again cannot repeat an effect.
	RetrySafe bool `json:"retrySafe"`
	// Permanent marks an Unavailable server that stays so until its entry, or the
	// program that it names, is changed.
	Permanent bool `json:"permanent,omitempty"`
	// RetryAt is the earliest time at which a retry can succeed, when known.
	RetryAt time.Time `json:"retryAt,omitzero"`
	// Next is what the reader should do about it.
	Next string `json:"next,omitempty"`
	// RPC is the server's own error, when Kind is Rejected.
	RPC *RPCError `json:"rpc,omitempty"`
	// Err is the context's error when Kind is Cancelled, the middleware's when it is Refused, and
	// that of the host's Credentials callback when that failed for this request.
	Err error `json:"-"`
}

func (e *Error) Error() string {
	var b strings.Builder
	if e.Server != "" {
		fmt.Fprintf(&b, "server %q: ", e.Server)
	}
	if e.Name != "" {
		fmt.Fprintf(&b, "%q: ", e.Name)
	}
	fmt.Fprintf(&b, "%s: %s", e.Kind, strings.TrimRight(e.Cause, ".\n"))
	// A cause of several lines ends in quoted output, which must stand apart.
	if strings.Contains(e.Cause, "\n") {
		b.WriteString("\n")
	} else {
		b.WriteString(". ")
	}
	switch {
	case e.Kind == Rejected:
		b.WriteString("This is the server's own answer. ")
	case !e.RetrySafe:
		b.WriteString("It may have taken effect, so a retry is not safe. ")
	case !e.Permanent && e.Kind.passes():
		b.WriteString("Safe to retry. ")
	}
	return strings.TrimRight(b.String()+e.Next, " \n")
}

// passes reports whether the same request could succeed if it were sent again at once.
func (k ErrorKind) passes() bool {
	switch k {
	case Unavailable, Busy, Timeout, Cancelled, OutcomeUnknown, BadReply, Closed:
		return true
	default:
		return false
	}
}

// Unwrap returns the server's, the context's or the middleware's error, if there is one.
func (e *Error) Unwrap() error {
	if e.RPC != nil {
		return e.RPC
	}
	return e.Err
}

// An RPCError is a JSON-RPC error object.
type RPCError struct {
	Code    int64           `json:"code"`
	Message string          `json:"message"`
	Data    json.RawMessage `json:"data,omitempty"`
}

func (e *RPCError) Error() string { return fmt.Sprintf("%s (code %d)", e.Message, e.Code) }
