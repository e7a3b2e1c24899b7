package actors_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/monitor/history"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

func TestMiddlewareAndObserversAreToldWhereTheTimeWent(t *testing.T) {
	var told, observed record[string]
	s := through(func(ctx context.Context, in *actors.Invocation, next actors.Handler) (messages.Result, error) {
		res, err := next(ctx, in)
		if in.Name == "fail" {
			in.Request = request("sleep", `{"ms":250}`)
			_, _ = next(ctx, in)
			res, err = next(ctx, in)
		}
		told.add(fmt.Sprint(in.Times()))
		return res, err
	})
	s.entry.Policy.Timeout = 10 * time.Second
	s.run(t, func(r *rig) {
		r.text("echo")
		stop := backend.TreeOf(r.System).Observe(func(call *backend.Call, end backend.Ending) {
			observed.add(fmt.Sprint(call.Times.Queued, call.Times.AtServer, end.Took))
		})
		first, second := r.begin(request("sleep", `{"ms":3000}`)), r.begin(request("sleep", `{"ms":1000}`))
		r.must(first.wait())
		r.must(second.wait())
		_, err := r.call("fail", `{}`)
		r.must(err)
		sent, queued := r.begin(request("sleep", `{"ms":60000}`)), r.begin(request("echo", `{}`))
		r.fails(sent.wait(), messages.Timeout)
		r.fails(queued.wait(), messages.Busy)
		stop()
		r.text("echo")

		const want = "3s 1s, 0s 500ms"
		equal(r, "middleware", strings.Join(told.all()[1:4], ", "), "0s 3s, "+want)
		equal(r, "observer", strings.Join(observed.all()[:3], ", "), "0s 3s 3s, 3s 1s 4s, 0s 500ms 500ms")
		last := strings.Join(observed.all()[3:], ", ")
		equal(r, last, last == "0s 10s 10s, 10s 0s 10s" || last == "10s 0s 10s, 0s 10s 10s", true)
	})
}

func TestAnObserverThatPanicsCostsNoCall(t *testing.T) {
	setup{}.run(t, func(r *rig) {
		backend.TreeOf(r.System).Observe(func(*backend.Call, backend.Ending) { panic("in an observer") })
		_, err := r.call("echo", `{}`)
		r.must(err)
	})
}

// historyOf makes some calls, closes the System in the middle of one, and returns the history.
func historyOf(t *testing.T, name string, policy config.Policy) (lines []string, text string) {
	s := withPolicy(policy)
	s.opts.StateDir, s.opts.History = t.TempDir(), name
	s.run(t, func(r *rig) {
		_, _ = r.call("echo", `{"text":"said","password":"hidden"}`)
		_, _ = r.call("die", `{}`)
		time.Sleep(time.Minute)
		r.must(r.Restart(r.t.Context(), "s"))
		time.Sleep(time.Minute)
		_, _ = r.call("fail", `{}`)
		r.begin(request("sleep", `{"ms":60000}`))
		synctest.Wait()
		r.must(r.Close())
	})
	file := history.File(s.opts.StateDir)
	entries, err := new(history.Reader).Next(file)
	if err != nil {
		t.Fatal(err)
	}
	for _, e := range entries {
		lines = append(lines, strings.Join(strings.Fields(fmt.Sprintln(e.Via, e.Server, e.Tool, e.Event, e.Outcome, e.Cause != "")), " "))
	}
	data, _ := os.ReadFile(file) // There may be none.
	return lines, string(data)
}

func TestHistory(t *testing.T) {
	lines, text := historyOf(t, "agent", config.Policy{})
	// Under synctest, a crash and its restart are at one instant, and so in either order.
	got := strings.Replace(strings.Join(lines, "\n"), "agent s restart true\nagent s die outcome_unknown true", "agent s die outcome_unknown true\nagent s restart true", 1)
	want := "agent s echo ok false\nagent s die outcome_unknown true\nagent s restart true\nagent s restart true\nagent s fail tool_error false\nagent s sleep outcome_unknown true"
	if got != want || strings.Contains(text, "said") || !strings.Contains(text, "restarted on request") {
		t.Errorf("the history is\n%s\n%s", got, text)
	}
	if _, text := historyOf(t, "agent", config.Policy{HistoryArguments: config.Yes}); strings.Count(text, "said") != 1 || strings.Contains(text, "hidden") {
		t.Errorf("with arguments, the history is\n%s", text)
	}
	if _, text := historyOf(t, "agent", config.Policy{History: config.No}); text != "" {
		t.Errorf("turned off, the history is\n%s", text)
	}
	if _, text := historyOf(t, "", config.Policy{}); text != "" {
		t.Errorf("unasked, the history is\n%s", text)
	}
}
