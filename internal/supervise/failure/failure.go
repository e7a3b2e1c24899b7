// Package failure classes errors by type, so that the layer that knows what went
// wrong decides what it means and nobody above has to read error text.
package failure

import (
	"encoding/json"
	"errors"
	"time"
)

// A Class says what trying again can achieve.
type Class uint8

// The classes of failure.
const (
	// Transient failures may pass by themselves. An unclassed error is one.
	Transient Class = iota
	// Permanent failures need a person: a missing command, a wrong URL, a 403.
	Permanent
	// Auth failures need a login, or other credentials.
	Auth
	// Expired means that the server forgot our session, and a new one will do.
	Expired
	// BadReply costs one request its answer and leaves the connection sound.
	BadReply
)

// An Error is a classed error.
type Error struct {
	Class Class
	// Unsent reports that the request provably did not reach its handler.
	Unsent bool
	// Narrow reports that the credentials lack only what this request needs, and
	// may still serve others.
	Narrow bool
	// Clean reports that the server ended by its own choice, as with exit status 0.
	Clean bool
	// RetryAfter is how long the server asked to be left alone, or zero.
	RetryAfter time.Duration
	// InputSchema is the tool's current one, if the request was refused for headers that
	// came from an older one.
	InputSchema json.RawMessage
	// Next is a sentence that tells the user what to do, or empty.
	Next string
	Err  error
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// LockedOut reports that the credentials serve no request at all.
func (e *Error) LockedOut() bool { return e.Class == Auth && !e.Narrow }

// Of returns the class and details of err, with Err set to the whole of err.
func Of(err error) Error {
	var of Error
	if classed, ok := errors.AsType[*Error](err); ok {
		of = *classed
	}
	of.Err = err
	return of
}
