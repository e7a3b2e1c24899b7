package actors_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// asking is a gateway, whose callers answer questions themselves.
func asking(p config.Policy) setup {
	return setup{entry: config.Server{Policy: p}, opts: actors.Options{Gateway: true}}
}

// from returns a request whose caller answers with its own name, after a time.
func from(id, tool, args string, thinking time.Duration) messages.Request {
	req := request(tool, args)
	req.Caller = messages.Caller{
		ID: id, Capabilities: []byte(`{"elicitation":{}}`),
		Ask: func(ctx context.Context, _ messages.Question) (json.RawMessage, error) {
			select {
			case <-time.After(thinking):
				return fmt.Appendf(nil, `{"action":"accept","content":{"colour":%q}}`, id), nil
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		},
	}
	return req
}

// answeredBy has that caller's tool ask a question, and reports whether it got there.
func (r *rig) answeredBy(id string) bool {
	r.t.Helper()
	p := r.begin(from(id, "ask", `{}`, 0))
	r.must(p.wait())
	return strings.Contains(p.result.Text(), `"colour":"`+id)
}

func TestTimeSpentWaitingForAPersonDoesNotCount(t *testing.T) {
	s := asking(config.Policy{Timeout: 10 * time.Second, MaxTimeout: 20 * time.Second})
	for _, s := range []setup{s, s.modern()} {
		s.run(t, func(r *rig) {
			p := r.begin(from("ann", "ask", `{}`, 4*time.Minute))
			r.must(p.wait())
			equal(r, "time taken", p.took, 4*time.Minute)
		})
	}
	s.faulty("drop").run(t, func(r *rig) {
		p := r.begin(from("ann", "ask", `{}`, time.Minute))
		r.fails(p.wait(), messages.Timeout)
		equal(r, "time taken", p.took, 70*time.Second)
	})
}

func TestAQuestionGoesOnlyToTheOneCallerThatCouldOwnIt(t *testing.T) {
	asking(config.Policy{}).parallel().run(t, func(r *rig) {
		r.begin(from("ann", "sleep", `{"ms":1000}`, 0))
		equal(r, "beside a call of its own caller", r.answeredBy("ann"), true)
		equal(r, "beside another's", r.answeredBy("bob"), false)
		equal(r, "warnings", len(r.status().Warnings), 1)
	})
	asking(config.Policy{}).parallel().remote().run(t, func(r *rig) {
		r.begin(from("ann", "sleep", `{"ms":1000}`, 0))
		equal(r, "on its own stream", r.answeredBy("bob"), true)
	})
}

func TestACancelledCallCouldOwnAnotherTenantsQuestionUntilItRepliesOrTimesOut(t *testing.T) {
	for _, tt := range []struct {
		tool, args string
		until      time.Duration
	}{
		{"sleep", `{"ms":10000,"ignore_cancel":true}`, 10 * time.Second},
		{"sleep", `{"ms":10000}`, time.Minute},
		{"ask", `{}`, time.Minute},
	} {
		asking(config.Policy{Timeout: time.Minute}).faulty("drop:tool=ask,nth=1,until=1ms").run(t, func(r *rig) {
			answered := func() bool {
				res, err := r.as(backend.Client{Token: "another"}, from("bob", "ask", `{}`, 0))
				r.must(err)
				return strings.Contains(res.Text(), `"colour":"bob`)
			}
			p := r.begin(from("ann", tt.tool, tt.args, time.Hour))
			p.cancel()
			r.fails(p.wait(), messages.Cancelled)
			time.Sleep(tt.until - time.Second)
			equal(r, "answered before", answered(), false)
			time.Sleep(time.Second)
			synctest.Wait()
			equal(r, "answered after", answered(), true)
		})
	}
}

func TestACancelledCallLetsGoAfterAGraceAndAPing(t *testing.T) {
	cancel := func(r *rig, args string) time.Time {
		p := r.begin(from("ann", "sleep", args, 0))
		p.cancel()
		r.fails(p.wait(), messages.Cancelled)
		return time.Now()
	}
	asking(config.Policy{}).run(t, func(r *rig) {
		began := cancel(r, `{"ms":60000}`)
		equal(r, "answered", r.answeredBy("bob"), true)
		equal(r, "wait", time.Since(began), time.Second)

		began = cancel(r, `{"ms":200,"ignore_cancel":true}`)
		equal(r, "answered", r.answeredBy("bob"), true)
		equal(r, "wait for a call that replies", time.Since(began), 200*time.Millisecond)
	})
	asking(config.Policy{}).faulty("latency:method=ping,delay=5s").run(t, func(r *rig) {
		cancel(r, `{"ms":60000}`)
		equal(r, "answered before the ping is", r.answeredBy("bob"), false)
		time.Sleep(5 * time.Second)
		equal(r, "answered after", r.answeredBy("bob"), true)
	})
	asking(config.Policy{}).parallel().run(t, func(r *rig) {
		for range 1100 {
			cancel(r, `{"ms":60000}`)
		}
		time.Sleep(time.Second)
		equal(r, "answered after more cancellations than are remembered", r.answeredBy("bob"), true)
	})
}

func TestACallbackCannotWaitForItsOwnSerialServer(t *testing.T) {
	for _, parallel := range []bool{false, true} {
		var system atomic.Pointer[rig]
		inner := new(record[error])
		elicit := func(ctx context.Context, _ string, _ *mcp.ElicitParams) (*mcp.ElicitResult, error) {
			_, err := system.Load().Do(ctx, request("echo", `{}`))
			inner.add(err)
			return &mcp.ElicitResult{Action: "decline"}, nil
		}
		setup{entry: config.Server{Parallel: parallel}, opts: actors.Options{Elicit: elicit}}.run(t, func(r *rig) {
			system.Store(r)
			p := r.begin(request("ask", `{}`))
			r.must(p.wait())
			equal(r, "time taken", p.took, 0)
			if parallel {
				r.must(inner.all()[0])
			} else {
				r.fails(inner.all()[0], messages.Busy)
			}
		})
	}
}

func TestInputRequiredIsAnsweredOrHandedOver(t *testing.T) {
	asking(config.Policy{}).modern().run(t, func(r *rig) {
		equal(r, "answered", r.answeredBy("ann"), true)
		equal(r, "rounds", r.seen(faults.Called), 2)

		req := from("ann", "ask", `{}`, 0)
		req.Caller.TakesInputRequired = true
		result, err := r.Do(r.t.Context(), req)
		r.must(err)
		equal(r, "handed over", result.InputRequired, true)

		_, err = r.call("ask", `{"force":true}`)
		r.fails(err, messages.Unsupported)
	})
}

func TestInputRoundsAreBounded(t *testing.T) {
	asking(config.Policy{MaxInputRounds: 3}).modern().run(t, func(r *rig) {
		_, err := r.call("raw", `{"result":"{\"resultType\":\"input_required\",\"requestState\":\"again\"}"}`)
		r.fails(err, messages.BadReply)
		equal(r, "calls", r.seen(faults.Called), 4)
	})
}

func TestARoundThatIsNotSentDoesNotMakeARetrySafe(t *testing.T) {
	asking(config.Policy{MaxQueuedCalls: config.Off}).modern().run(t, func(r *rig) {
		asked := r.begin(from("ann", "ask", `{}`, time.Second))
		r.begin(request("sleep", `{"ms":2000}`))
		equal(r, "a first round is safe to retry", r.fails(r.begin(request("ask", `{}`)).wait(), messages.Busy).RetrySafe, true)
		equal(r, "a second is", r.fails(asked.wait(), messages.Busy).RetrySafe, false)
	})
}

func TestAnUntrustedToolRunsOnlyOnceApproved(t *testing.T) {
	setup{entry: config.Server{Untrusted: true, Policy: config.Policy{Timeout: time.Second}}}.run(t, func(r *rig) {
		r.text("peek")
		req := request("effect", `{}`)
		r.fails(r.begin(req).wait(), messages.NeedsApproval)
		equal(r, "effects", r.seen(faults.Effect), 0)

		req.Caller.Approve = func(context.Context, messages.Approval) (bool, error) {
			time.Sleep(time.Minute)
			return true, nil
		}
		r.must(r.begin(req).wait())
	})
}
