package server

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hermes-mcp/hermes-mcp/actors/internal/worker"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/auth/credentials"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/advice"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/lifecycle"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// An explainer words the errors that a server's state explains.
type explainer struct {
	ref  *Ref
	spec *worker.Spec
	now  time.Time
	cond lifecycle.Condition
	// fault is why the last worker ended, or nil.
	fault *failure.Error
}

func (s *server) explainer() explainer {
	cond := s.workers.machine.Condition()
	return explainer{s.ref, s.spec, s.now, cond, s.workers.replica(cond.Replica).fault}
}

func queueFull(server string, limit int) error {
	cause := fmt.Sprintf("%d calls are already waiting, and no other caller has more of them", limit)
	if limit <= 0 {
		cause = "it cannot take the call now, and max_queued_calls lets none wait"
	}
	return failure.NotSent(messages.Busy, server, cause, "Try again later, or set supports_parallel_tool_calls or max_queued_calls.")
}

// nextStep says what to do about a failure.
func (x explainer) nextStep(f *failure.Error) string {
	switch {
	case x.cond.Parked == messages.ParkedByPolicy && !x.ref.opts.Role.OneShot:
		return fmt.Sprintf("Its entry has restart: %s. %s to start it again.", x.spec.Entry.Policy.Restart, advice.Do("restart", x.profile(), x.spec.Entry))
	case f.Next != "":
		return x.spec.Redact(f.Next)
	case f.Class == failure.Auth && x.spec.Credentials != nil:
		return credentials.Advice
	case f.Class == failure.Auth && x.spec.Account != nil && !x.spec.Account.OwnsAuthorization():
		// A login would be refused, since its token would not be sent.
		return "Correct the credentials of its entry" + x.inFile() + "."
	case f.Class == failure.Auth:
		return advice.Do("login", x.profile(), x.spec.Entry) + "."
	case x.spec.Entry.Inherit:
		return fmt.Sprintf("Run %s for its stderr.", advice.Command("logs", x.profile(), x.ref.name))
	case f.Class == failure.Permanent:
		return "Correct its entry" + x.inFile() + "."
	case x.spec.Entry.Source == "":
		return advice.Check(x.spec.Entry.Kind() == config.Stdio)
	default:
		return fmt.Sprintf("Run %s to look into it.", advice.Command("test", x.profile(), x.ref.name))
	}
}

// profile returns the one that advice names. There is none when several share the server, since
// each of them reads it.
func (x explainer) profile() string {
	if profiles := x.ref.opts.Topic.Profiles(); len(profiles) == 1 {
		return profiles[0]
	}
	return ""
}

// inFile names the entry's file, unless that is the file of only one of several profiles.
func (x explainer) inFile() string {
	if x.profile() == "" {
		return ""
	}
	return advice.InFile(x.spec.Entry)
}

func (x explainer) refused(v lifecycle.Verdict) error {
	wait := "a moment"
	if left := v.Until.Sub(x.now).Round(time.Second); left > 0 {
		wait = left.String()
	}
	var e *messages.Error
	switch v.Decision {
	case lifecycle.RefuseParked:
		e = x.down("it is parked")
		if x.retries() && e.Kind != messages.NeedsLogin && x.cond.Parked != messages.ParkedByPolicy {
			e.Next = fmt.Sprintf("It can be tried again in %s. %s", wait, e.Next)
		}
	case lifecycle.RefuseBreaker:
		next := "use another way, or tell the user"
		if v.Breaker.Rejected {
			next = "read its errors, and correct the arguments"
		}
		if v.Breaker.Tool != "" {
			next += ". The server's other tools still work"
		}
		e = failure.NotSent(messages.BreakerOpen, x.ref.name, v.Breaker.Cause, fmt.Sprintf("Do not retry for %s; %s.", wait, next))
	default:
		return backend.ErrMoved
	}
	e.RetryAt = v.Until
	return e
}

// retries reports whether the server would be tried again by itself, which is worth telling.
func (x explainer) retries() bool {
	return !x.ref.opts.Role.OneShot && (x.spec.Session == nil || x.spec.Session.Established())
}

// down explains that the server has no worker, and why.
func (x explainer) down(state string) *messages.Error {
	if x.fault == nil {
		return failure.NotSent(messages.Unavailable, x.ref.name, state, "Try again in a moment.")
	}
	kind := messages.Unavailable
	if x.fault.Class == failure.Auth {
		kind = messages.NeedsLogin
	}
	cause := x.spec.Redact(x.fault.Error())
	if x.retries() {
		cause = state + ": " + cause
	}
	e := failure.NotSent(kind, x.ref.name, cause, x.nextStep(x.fault))
	e.Permanent = x.fault.Class == failure.Permanent || x.cond.Parked == messages.ParkedByPolicy
	return e
}

func (x explainer) waited(c *call) time.Duration { return x.now.Sub(c.began).Round(time.Millisecond) }

// expiredInQueue explains a call that never had its turn, beside those that were running
// and so many more that were waiting.
func (x explainer) expiredInQueue(c *call, running []*call, waiting int) error {
	if !x.cond.Connected() && len(running) == 0 {
		e := x.down(fmt.Sprintf("it did not come up within %v", x.waited(c)))
		e.RetryAt = x.cond.RetryAt
		return e
	}
	next := "Try again later, or set supports_parallel_tool_calls, replicas or a longer timeout."
	asking := slices.IndexFunc(running, func(other *call) bool { return other.clock.Asking() })
	var holder string
	switch {
	case c.client.Budget.Full(nil):
		holder, next = "because this client has not read its earlier results", "Read them, and try again."
	case asking >= 0 && len(running) == 1:
		holder, next = "behind an open question in "+x.describe(running[asking], c), "Try again once that question has been answered."
	case len(running) == 1:
		holder = "behind " + x.describe(running[0], c)
	case len(running) > 1:
		holder = fmt.Sprintf("behind %d running calls, the oldest being %s", len(running), x.describe(running[0], c))
	case x.cond.Suspect:
		holder = "while the server was being probed"
	default:
		holder = "while the server had a moment to end a cancelled call"
	}
	if x.cond.Replacing != 0 {
		holder += "; its process is being replaced, because " + x.cond.Replacing.String()
	}
	if waiting > 0 {
		holder += fmt.Sprintf("; %d more are waiting", waiting)
	}
	return failure.NotSent(messages.Busy, x.ref.name, fmt.Sprintf("it waited %v for its turn, %s", x.waited(c), holder), next)
}

// describe names a running call to the caller of another, which learns nothing of other tenants.
func (x explainer) describe(running, to *call) string {
	whose, what := "another client's", "call"
	if running.lane == to.lane {
		whose = "this client's own"
	}
	if a, b := running.who(), to.who(); a.Profile == b.Profile && a.Token == b.Token && running.kind.Tool != "" {
		what = fmt.Sprintf("call of %q", running.kind.Tool)
	}
	if running.then != nil {
		whose, what = "our own", "request"
	}
	return fmt.Sprintf("%s %s, sent %v ago", whose, what, x.now.Sub(running.clock.SentAt()).Round(time.Millisecond))
}

func (x explainer) tooLate(c *call, deadline time.Time, usual time.Duration) error {
	cause := fmt.Sprintf("it waited %v for its turn, and had %v left for a tool that takes about %v",
		x.waited(c), deadline.Sub(x.now).Round(time.Millisecond), usual.Round(time.Millisecond))
	return failure.NotSent(messages.Busy, x.ref.name, cause, "Try again later, or set supports_parallel_tool_calls, replicas or a longer timeout.")
}

func (x explainer) timedOut(c *call, sent bool) error {
	if !sent {
		return failure.NotSent(messages.Busy, x.ref.name, fmt.Sprintf("it did not take the request within %v", x.waited(c)), "It is being probed.")
	}
	var queued string
	if wait := c.clock.SentAt().Sub(c.began); !lifecycle.Negligible(wait, c.entry) {
		queued = fmt.Sprintf(", of which it waited %v for its turn", wait.Round(time.Millisecond))
	}
	e := failure.MayHaveRun(messages.Timeout, x.ref.name, fmt.Sprintf("no answer after %v%s%s", x.waited(c), queued, c.worker.Spec.StderrTail()))
	if c.harmless {
		e.RetrySafe, e.Next = true, "If it is only slow, raise its timeout."
	}
	return e
}

func (x explainer) rejected(c *call, rpc *messages.RPCError) error {
	r := c.worker.Spec.Redactor()
	redactData := r.JSON
	if rpc.Code == jsonrpc.CodeURLElicitationRequired {
		redactData = r.ValuesInJSON // Its URLs are for the user, tokens and all.
	}
	clean := &messages.RPCError{Code: rpc.Code, Message: r.String(rpc.Message), Data: redactData(rpc.Data)}
	return &messages.Error{Kind: messages.Rejected, Server: x.ref.name, Cause: clean.Error(), RPC: clean}
}

// unanswered explains a call that was handed to a worker and got no answer.
func (x explainer) unanswered(c *call, f failure.Error) error {
	cause := f.Error()
	if w := c.worker; w.fault != nil && w.Context().Err() != nil {
		cause = w.fault.Error() // The connection knows only that we closed it.
	}
	e := &messages.Error{
		Kind: messages.OutcomeUnknown, Server: x.ref.name, Cause: c.worker.Spec.Redact(cause),
		RetrySafe: f.Unsent || c.harmless, Permanent: f.Class == failure.Permanent,
	}
	switch {
	case f.Class == failure.Auth:
		e.Kind, e.Next = messages.NeedsLogin, x.nextStep(&f)
		if host, ok := errors.AsType[*credentials.HostError](f.Err); ok {
			e.Err = host.Err
		}
	case f.Unsent:
		e.Kind, e.Next = messages.Unavailable, x.nextStep(&f)
	case f.Class == failure.BadReply:
		e.Kind, e.Next = messages.BadReply, f.Next
	}
	if e.RetrySafe {
		e.Next = cmp.Or(e.Next, "Try again.")
	} else {
		e.Next = cmp.Or(e.Next, failure.CheckBeforeRetry)
	}
	if f.RetryAfter > 0 {
		e.RetryAt = x.now.Add(f.RetryAfter)
		e.Next = fmt.Sprintf("It asked us to wait %v. %s", f.RetryAfter, e.Next)
	}
	return e
}
