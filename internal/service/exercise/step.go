package exercise

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
	"github.com/hermes-mcp/hermes-mcp/transports"
)

// A step is one thing that is done to a server, and can be done again after a restart.
type step struct {
	tool *tool
	// args are those of one call, or of several that are sent at once. Nil leaves them out.
	args []json.RawMessage
	// grown says that a value was made large, and endless that it is a number with no
	// maximum, which may ask for any amount of work.
	grown, endless bool
	// pingAfter, unless it is zero, is when to ping during the call. cancelAfter is when to
	// cancel it, and make it again.
	pingAfter, cancelAfter time.Duration
}

func (s step) plain() bool { return len(s.args) == 1 && s.pingAfter == 0 && s.cancelAfter == 0 }

func (s step) String() string {
	call := s.tool.Original + " " + brief(s.args[0])
	switch {
	case len(s.args) > 1:
		return fmt.Sprintf("%d calls at once, such as %s", len(s.args), call)
	case s.args[0] == nil:
		return s.tool.Original + " with no arguments member"
	case s.cancelAfter > 0:
		return call + ", cancelled and then made again"
	case s.pingAfter > 0:
		return call + ", with a ping meanwhile"
	default:
		return call
	}
}

// An outcome is how a call ended.
type outcome uint8

const (
	succeeded outcome = iota
	// refused is a tool's error, a JSON-RPC error or an HTTP status that says no.
	refused
	// unusable is a reply that holds neither a result nor an error.
	unusable
	// serverError is an HTTP 500 with no JSON-RPC error in it.
	serverError

	// The server has not answered in these.

	// barred is a rate limit or a lost login, which ends the run.
	barred
	// working is a call that still reported progress when its time was up.
	working
	silent
	lost
)

func (o outcome) answered() bool { return o < barred }

type reply struct {
	outcome outcome
	result  json.RawMessage
	err     error
	took    time.Duration
	// blocked is how long a ping waited, if that was until the call ended.
	blocked time.Duration
	// ranOn is how long a call that succeeded all the same went on after it was cancelled.
	ranOn time.Duration
}

// text returns what a refusal says.
func (r reply) text() string {
	if r.err != nil {
		return r.err.Error()
	}
	for block := range jsonrpc.Elements(jsonrpc.Get(r.result, "content")) {
		if text := jsonrpc.GetString(block, "text"); text != "" {
			return text
		}
	}
	return string(r.result)
}

func classify(result json.RawMessage, err error) outcome {
	type statusError interface {
		error
		HTTPStatus() int
	}
	code := 0
	if status, ok := errors.AsType[statusError](err); ok {
		code = status.HTTPStatus()
	}
	_, rejected := errors.AsType[*messages.RPCError](err)
	switch class := failure.Of(err).Class; {
	case err == nil && string(jsonrpc.Get(result, "isError")) != "true":
		return succeeded
	case err == nil, rejected:
		return refused
	case class == failure.BadReply:
		return unusable
	case class == failure.Auth, code == http.StatusTooManyRequests:
		return barred
	case class == failure.Expired:
		return lost
	case code == http.StatusInternalServerError:
		return serverError
	case code > 0 && code < http.StatusInternalServerError:
		return refused
	default:
		return lost
	}
}

// An exchange is a call in flight.
type exchange struct {
	id         transports.ID
	sent       time.Time
	done       chan reply
	progressed atomic.Bool
}

func (x *exchange) Progress(json.RawMessage) { x.progressed.Store(true) }

func (x *exchange) Reply(result json.RawMessage, err error) {
	x.done <- reply{outcome: classify(result, err), result: result, err: err, took: time.Since(x.sent)}
}

// await allows silence for so long, and a call that reports progress that long in all.
func (x *exchange) await(ctx context.Context, silence, longest time.Duration) reply {
	for {
		select {
		case got := <-x.done:
			return got
		case <-ctx.Done():
			return reply{outcome: barred, err: ctx.Err()}
		case <-time.After(silence):
		}
		switch took := time.Since(x.sent); {
		case len(x.done) > 0:
		case !x.progressed.Swap(false):
			return reply{outcome: silent, took: took}
		case took >= longest:
			return reply{outcome: working, took: took}
		}
	}
}

func send(conn *transports.Conn, t *tool, args json.RawMessage) *exchange {
	t.count.Calls++
	x := &exchange{sent: time.Now(), done: make(chan reply, 1)}
	x.id = conn.Send(&transports.Request{Name: t.Original, Arguments: args, OmitArguments: true, InputSchema: t.InputSchema}, x)
	return x
}

// play returns the replies in order. Only the last can be no answer, and it ends the step.
func (s step) play(ctx context.Context, conn *transports.Conn, silence, longest time.Duration) (replies []reply) {
	var cancelled *exchange
	var cancelSent time.Duration
	if s.cancelAfter > 0 {
		cancelled = send(conn, s.tool, s.args[0])
		wait.Sleep(ctx, s.cancelAfter)
		cancelSent = time.Since(cancelled.sent)
		conn.Cancel(cancelled.id, "testing cancellation")
		defer conn.Forget(cancelled.id)
	}
	var calls []*exchange
	for _, args := range s.args {
		calls = append(calls, send(conn, s.tool, args))
	}
	// On a busy machine the ping leaves well after pingAfter.
	var pingSent, pingTook time.Duration
	if s.pingAfter > 0 && wait.Sleep(ctx, s.pingAfter) {
		pingSent = time.Since(calls[0].sent)
		pingTook = ping(ctx, conn, 2*silence)
	}
	for _, x := range calls {
		got := x.await(ctx, silence, longest)
		if replies = append(replies, got); !got.outcome.answered() {
			for _, x := range calls {
				conn.Cancel(x.id, "no answer in time")
			}
			return replies
		}
	}
	first := &replies[0]
	first.blocked = blockedFor(pingSent, pingTook, first.took)
	if cancelled != nil && len(cancelled.done) > 0 {
		if late := <-cancelled.done; late.outcome == succeeded {
			first.ranOn = late.took - cancelSent
		}
	}
	return replies
}

// blockedFor returns how long a ping waited for a call to end, or zero if it was answered
// before that. pingSent counts from the start of the call.
func blockedFor(pingSent, pingTook, callTook time.Duration) time.Duration {
	const together = 50 * time.Millisecond
	if pingSent+pingTook <= callTook-together {
		return 0
	}
	return max(min(pingTook, callTook-pingSent), 0)
}

// ping returns how long an answer took. After half the limit a list will do for one.
func ping(ctx context.Context, conn *transports.Conn, limit time.Duration) time.Duration {
	began := time.Now()
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	_ = conn.Probe(ctx) // A call shows whether the server has gone.
	return time.Since(began)
}
