package actors_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// through returns a setup with one middleware for each function, the first outermost.
func through(each ...func(context.Context, *actors.Invocation, actors.Handler) (messages.Result, error)) (s setup) {
	for _, f := range each {
		s.opts.Middleware = append(s.opts.Middleware, func(next actors.Handler) actors.Handler {
			return func(ctx context.Context, in *actors.Invocation) (messages.Result, error) { return f(ctx, in, next) }
		})
	}
	return s
}

func TestMiddlewareSeesEachRequestOnce(t *testing.T) {
	for name, vary := range map[string]func(setup) setup{"legacy": setup.parallel, "modern": setup.modern} {
		t.Run(name, func(t *testing.T) {
			var seen record[string]
			s := through(func(ctx context.Context, in *actors.Invocation, next actors.Handler) (messages.Result, error) {
				res, err := next(ctx, in)
				seen.add(fmt.Sprint(in.Profile, " ", in.Server, " ", in.Name, " ", err != nil))
				return res, err
			})
			s.opts.Elicit = func(context.Context, string, *mcp.ElicitParams) (*mcp.ElicitResult, error) {
				return &mcp.ElicitResult{Action: "decline"}, nil
			}
			vary(s).run(t, func(r *rig) {
				for _, call := range [][2]string{{"mcp__s__ask", `{}`}, {"mcp__s__read_resource", `{"uri":"faults://note"}`}, {"mcp__s__echo", `[]`}, {"nothing", `{}`}} {
					_, _ = r.Call(r.t.Context(), call[0], []byte(call[1]))
				}
				equal(r, "seen", strings.Join(seen.all(), "\n"),
					"default s ask false\ndefault s read_resource false\ndefault s echo true\ndefault  nothing true")
			})
		})
	}
}

func TestMiddlewareChangesARequestAndItsOutcomeInOrder(t *testing.T) {
	wrap := func(key string) func(context.Context, *actors.Invocation, actors.Handler) (messages.Result, error) {
		return func(ctx context.Context, in *actors.Invocation, next actors.Handler) (messages.Result, error) {
			in.Request.Name, in.Request.Arguments = "echo", fmt.Appendf(nil, `{%q:%s}`, key, in.Request.Arguments)
			res, err := next(ctx, in)
			res.Server += " " + key
			return res, err
		}
	}
	through(wrap("outer"), wrap("inner")).run(t, func(r *rig) {
		res, err := r.call("an alias", `{}`)
		r.must(err)
		equal(r, "arguments", res.Text(), `{"inner":{"outer":{}}}`)
		equal(r, "result", res.Server, "s inner outer")
	})
}

func TestMiddlewareRefusesWithAnErrorOfItsOwn(t *testing.T) {
	denied := errors.New("not on Fridays")
	through(func(ctx context.Context, in *actors.Invocation, next actors.Handler) (messages.Result, error) {
		if in.Name == "effect" {
			_, _ = next(ctx, in)
		}
		return messages.Result{}, denied
	}).run(t, func(r *rig) {
		_, err := r.call("echo", `{}`)
		equal(r, "the error", err.Error(), `server "s": "echo": refused: not on Fridays.`)
		equal(r, "it wraps the middleware's", errors.Is(err, denied), true)
		equal(r, "calls that were sent", r.seen(faults.Received, "tools/call"), 0)
		_, err = r.call("effect", `{}`)
		equal(r, "RetrySafe once it was sent", r.fails(err, messages.Refused).RetrySafe, false)
	})
}

func TestAResultThatMiddlewareHasBrokenIsAnError(t *testing.T) {
	through(func(ctx context.Context, in *actors.Invocation, next actors.Handler) (messages.Result, error) {
		if in.Name == "echo" {
			return messages.Result{}, nil
		}
		res, err := next(ctx, in)
		res.Raw = res.Raw[:len(res.Raw)-1]
		return res, err
	}).run(t, func(r *rig) {
		for tool, safe := range map[string]bool{"echo": true, "effect": false} {
			_, err := r.call(tool, `{}`)
			failed := r.fails(err, messages.BadReply)
			equal(r, "the cause", failed.Cause, "the host's middleware returned a result that is not a JSON object")
			equal(r, "RetrySafe of "+tool, failed.RetrySafe, safe)
		}
	})
}

func TestMiddlewareKeepsItsStateBetweenCalls(t *testing.T) {
	var s setup
	s.opts.Middleware = []actors.Middleware{func(next actors.Handler) actors.Handler {
		quota := 1
		return func(ctx context.Context, in *actors.Invocation) (messages.Result, error) {
			if quota == 0 {
				return messages.Result{}, errors.New("over quota")
			}
			quota--
			return next(ctx, &actors.Invocation{Profile: in.Profile, Request: in.Request})
		}
	}}
	s.run(t, func(r *rig) {
		_, err := r.call("echo", `{}`)
		r.must(err)
		_, err = r.call("echo", `{}`)
		r.fails(err, messages.Refused)
	})
}
