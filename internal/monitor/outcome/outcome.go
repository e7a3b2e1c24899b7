// Package outcome names the ways in which a call can end, as metrics and the call log do.
package outcome

import (
	"errors"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/messages"
)

// An Outcome is how a call ended.
type Outcome uint8

const (
	// OK is a result that is not an error.
	OK Outcome = iota
	toolError
	inputRequired
	otherError
	firstKind // and one for each of errorKinds

	kinds = 17
	// Count is above every Outcome.
	Count = firstKind + kinds
)

func errorKinds() [kinds]messages.ErrorKind {
	return [...]messages.ErrorKind{
		messages.UnknownServer, messages.UnknownName, messages.Unsupported, messages.InvalidRequest,
		messages.InvalidConfig, messages.Unavailable, messages.Busy, messages.BreakerOpen,
		messages.Timeout, messages.Cancelled, messages.OutcomeUnknown, messages.BadReply,
		messages.Rejected, messages.NeedsLogin, messages.NeedsApproval, messages.Closed, messages.Refused,
	}
}

// Of returns the server that a call went to, if any, and how it ended.
func Of(res messages.Result, err error) (server string, outcome Outcome) {
	switch {
	case err != nil:
	case res.InputRequired:
		return res.Server, inputRequired
	case res.IsError:
		return res.Server, toolError
	default:
		return res.Server, OK
	}
	e, ok := errors.AsType[*messages.Error](err)
	if !ok {
		return "", otherError
	}
	for i, kind := range errorKinds() {
		if kind == e.Kind {
			return e.Server, firstKind + Outcome(i)
		}
	}
	return e.Server, otherError
}

// String returns a name in snake_case.
func (o Outcome) String() string {
	if o < firstKind {
		return [...]string{OK: "ok", toolError: "tool_error", inputRequired: "input_required", otherError: "error"}[o]
	}
	name, _, _ := strings.Cut(string(errorKinds()[o-firstKind]), ",")
	return strings.ReplaceAll(name, " ", "_")
}
