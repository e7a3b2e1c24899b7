package actors

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/advice"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/lifecycle"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// This file words the errors that a server's state explains.

const quotedLines = 5

// lastWords quotes the end of the server's stderr, to follow a cause.
func (h *handle) lastWords() string {
	lines := h.stderr.Tail(quotedLines)
	if len(lines) == 0 {
		return ""
	}
	return "; its stderr ends:\n  " + strings.Join(lines, "\n  ")
}

// nextStep says what to do about a failure.
func (s *server) nextStep(f *failure.Error) string {
	switch {
	case f.Next != "":
		return s.redact(f.Next)
	case f.Class == failure.Auth && s.account != nil && !s.account.OwnsAuthorization():
		// A login would be refused, since its token would not be sent.
		return "Correct the credentials of its entry" + inFile(s.config) + "."
	case f.Class == failure.Auth:
		return fmt.Sprintf("Run %s.", s.command("login"))
	case f.Class == failure.Permanent:
		return "Correct its entry" + inFile(s.config) + "."
	default:
		return fmt.Sprintf("Run %s to look into it.", s.command("test"))
	}
}

// command returns the line that applies verb to the server. It names no profile
// when several share the server, since each of them reads it.
func (h *handle) command(verb string) string {
	profile := ""
	if profiles := *h.profiles.Load(); len(profiles) == 1 {
		profile = profiles[0]
	}
	return advice.Command(verb, profile, h.name)
}

func (s *server) refusal(v lifecycle.Verdict) error {
	wait := "a moment"
	if left := v.Until.Sub(s.now).Round(time.Second); left > 0 {
		wait = left.String()
	}
	var e *messages.Error
	switch v.Decision {
	case lifecycle.RefuseParked:
		e = s.down("it is parked")
		if !s.tree.opts.OneShot && e.Kind != messages.NeedsLogin {
			e.Next = fmt.Sprintf("It can be tried again in %s. %s", wait, e.Next)
		}
	case lifecycle.RefuseUnreachable:
		e = refused(messages.BreakerOpen, s.name, fmt.Sprintf("it was unreachable for %d calls in a row", v.Strikes),
			fmt.Sprintf("Do not retry for %s; use another way, or tell the user.", wait))
	case lifecycle.RefuseRejected:
		e = refused(messages.BreakerOpen, s.name, fmt.Sprintf("it is up, but rejected %d calls in a row", v.Strikes),
			fmt.Sprintf("Do not retry for %s; read its errors, and correct the arguments.", wait))
	default:
		return errMoved
	}
	e.RetryAt = v.Until
	return e
}

// down explains that the server has no connection, and why.
func (s *server) down(state string) *messages.Error {
	if s.fault == nil {
		return refused(messages.Unavailable, s.name, state, "Try again in a moment.")
	}
	kind := messages.Unavailable
	if s.fault.Class == failure.Auth {
		kind = messages.NeedsLogin
	}
	cause := s.redact(s.fault.Error())
	if !s.tree.opts.OneShot {
		cause = state + ": " + cause
	}
	return refused(kind, s.name, cause, s.nextStep(s.fault))
}

func (s *server) expiredInQueue(c *call) error {
	waited := s.now.Sub(c.began).Round(time.Millisecond)
	cond := s.machine.Condition()
	if cond.State == messages.Ready {
		return refused(messages.Busy, s.name, fmt.Sprintf("it waited %v for its turn", waited),
			"Try again later, or set supports_parallel_tool_calls or a longer timeout.")
	}
	e := s.down(fmt.Sprintf("it did not come up within %v", waited))
	e.RetryAt = cond.RetryAt
	return e
}

func (s *server) timedOut(c *call, sent bool) error {
	waited := s.now.Sub(c.began).Round(time.Millisecond)
	if !sent {
		return refused(messages.Busy, s.name, fmt.Sprintf("it did not take the request within %v", waited), "It is being probed; try again in a moment.")
	}
	e := unfinished(s.name, messages.Timeout, fmt.Sprintf("no answer after %v%s", waited, s.lastWords()))
	if e.RetrySafe = c.harmless; c.harmless {
		e.Next = "Try again, or raise its timeout."
	}
	return e
}

func (s *server) rejected(rpc *messages.RPCError) error {
	r := s.redactor()
	clean := &messages.RPCError{Code: rpc.Code, Message: r.String(rpc.Message), Data: r.JSON(rpc.Data)}
	if rpc.Code == jsonrpc.CodeURLElicitationRequired {
		clean.Data = r.ValuesInJSON(rpc.Data) // Its URLs are for the user, tokens and all.
	}
	return &messages.Error{Kind: messages.Rejected, Server: s.name, Cause: clean.Error(), RPC: clean}
}

// broken explains a request that was handed to a connection and got no answer.
func (s *server) broken(c *call, f failure.Error) error {
	cause := f.Error()
	if l := c.link; l.fault != nil && l.life.Err() != nil {
		cause = l.fault.Error() // The connection knows only that we closed it.
	}
	e := unfinished(s.name, messages.OutcomeUnknown, s.redact(cause))
	switch {
	case f.Class == failure.Auth:
		e.Kind, e.Next = messages.NeedsLogin, s.nextStep(&f)
	case f.Unsent:
		e.Kind, e.Next = messages.Unavailable, s.nextStep(&f)
	case f.Class == failure.BadReply:
		e.Kind, e.Next = messages.BadReply, cmp.Or(f.Next, e.Next)
	}
	if e.RetrySafe = f.Unsent || c.harmless; e.RetrySafe && e.Next == checkBeforeRetry {
		e.Next = "Try again."
	}
	if f.RetryAfter > 0 {
		e.RetryAt = s.now.Add(f.RetryAfter)
		e.Next = fmt.Sprintf("It asked us to wait %v. %s", f.RetryAfter, e.Next)
	}
	return e
}
