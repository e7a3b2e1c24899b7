// Package exit decides the command's exit status, from errors and from signals.
package exit

import (
	"errors"
	"fmt"

	"github.com/hermes-mcp/hermes-mcp/messages"
)

// The exit statuses, which scripts rely on.
const (
	OK        = 0
	Failed    = 1 // a server or a tool failed
	Usage     = 2 // the command line or the config is wrong
	NotFound  = 3 // no such server or tool
	NeedsUser = 4 // a login or an approval is needed
)

// An Error chooses the exit status. Err is nil if the cause has been printed already.
type Error struct {
	Status int
	Err    error
}

func (e *Error) Error() string {
	if e.Err == nil {
		return fmt.Sprintf("exit status %d", e.Status)
	}
	return e.Err.Error()
}

func (e *Error) Unwrap() error { return e.Err }

// With ends a verb with a status and no message. For OK it returns nil.
func With(status int) error {
	if status == OK {
		return nil
	}
	return &Error{Status: status}
}

// Errorf ends a verb with a status and a message.
func Errorf(status int, format string, args ...any) error {
	return &Error{status, fmt.Errorf(format, args...)}
}

// Usagef reports a mistake in the command line or the config.
func Usagef(format string, args ...any) error { return Errorf(Usage, format, args...) }

// AsUsage makes err a usage error, unless it is nil or has a status already.
func AsUsage(err error) error {
	if _, decided := errors.AsType[*Error](err); err == nil || decided {
		return err
	}
	return &Error{Usage, err}
}

// Status returns the exit status for a verb's error.
func Status(err error) int {
	if err == nil {
		return OK
	}
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Status
	}
	if e, ok := errors.AsType[*messages.Error](err); ok {
		switch e.Kind {
		case messages.InvalidConfig, messages.InvalidRequest:
			return Usage
		case messages.UnknownServer, messages.UnknownName:
			return NotFound
		case messages.NeedsLogin, messages.NeedsApproval:
			return NeedsUser
		default:
		}
	}
	return Failed
}

// Combine returns the status of two outcomes. Failures of different kinds give Failed.
func Combine(a, b int) int {
	if a == OK || b == OK || a == b {
		return max(a, b)
	}
	return Failed
}
