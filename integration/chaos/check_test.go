package chaos

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/internal/process/usage"
	"github.com/hermes-mcp/hermes-mcp/internal/util/redact"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

const credential = "s3cr3t-value"

func at(ms int) time.Time { return time.Unix(1e9, 0).Add(time.Duration(ms) * time.Millisecond) }

func (r *record) become(ms int, states ...messages.State) {
	for _, s := range states {
		r.events = append(r.events, messages.Event{Time: at(ms), Kind: messages.StateChanged, State: s})
	}
}

func (r *record) crash(ms int) {
	r.become(ms, messages.Connecting)
	r.events[len(r.events)-1].Cause = "the server's output ended: the process ended with exit status 1" + stderrFollows + "  oops"
}

func (r *record) grow(mebibytes int64) {
	for i := range r.held[42] {
		r.held[42][i].Memory = (86 + int64(i)*mebibytes) << 20
	}
}

func (r *record) prove(ms int) {
	r.events = append(r.events, messages.Event{Time: at(ms), Kind: messages.Proved})
}

func (r *record) note(ms int, event faults.Event, name, tag, detail string) {
	r.ledger = append(r.ledger, faults.Entry{Event: event, Time: at(ms), PID: 42, Name: name, Tag: tag, Detail: detail})
}

// serve adds a call that reached the server and got its result.
func (r *record) serve(ms int) *call {
	tag := fmt.Sprint(r.Name, len(r.calls))
	r.note(ms, faults.Called, "t", tag, "{}")
	r.note(ms, faults.Replied, "t", tag, "digest "+tag)
	r.calls = append(r.calls, call{Tag: tag, Tool: "t", Args: "{}", Start: at(ms), Digest: "digest " + tag})
	return &r.calls[len(r.calls)-1]
}

// lose adds a call that reached the server and lost its answer.
func (r *record) lose(ms int) *call {
	c := r.serve(ms)
	c.Digest, c.Err = "", &messages.Error{Kind: messages.OutcomeUnknown, Server: r.Name, Cause: "it died", Next: "Check."}
	return c
}

// soundHistory has a server that crashes once and recovers in 200 ms, and a bystander.
func soundHistory() *history {
	h := &history{launched: at(0), began: at(0), ended: at(1000), ailing: []string{"", ""}, secrets: redact.New([]string{credential})}
	for _, name := range []string{"a", "b"} {
		r := &record{Server: (&config.Config{}).Resolve(config.Server{Name: name, Command: "x"}), targeted: name == "a"}
		r.become(0, messages.Connecting, messages.Ready)
		r.note(0, faults.Started, "", "", "")
		r.serve(10)
		r.prove(10)
		r.held = map[int][]usage.Sample{42: make([]usage.Sample, 20)}
		h.servers = append(h.servers, r)
	}
	a := h.servers[0]
	a.lose(100)
	a.note(100, faults.Fired, "crash", "", "crash")
	a.crash(100)
	a.note(150, faults.Started, "", "", "")
	a.become(200, messages.Ready)
	a.serve(300)
	h.usage = slices.Repeat([]Usage{{HeapBytes: 10 << 20, Goroutines: 100, Descriptors: 50}}, 40)
	return h
}

const expectations = `
call = [{server = "*", tool = "t", result = {contains = "x"}}]
step = [{server = "a", fault = "crash"}]
[[expect]]
server = "a"
states = ["ready", "connecting", "ready"]
never = ["parked"]
errors = ["outcome unknown"]
recovery = "250ms"
min_success = 0.3
max_starts = 2
`

func TestEachCheckCanFail(t *testing.T) {
	grow := func(by Usage) func(*history, *record) {
		return func(h *history, _ *record) {
			for i := range h.usage {
				u := &h.usage[i]
				*u = Usage{u.HeapBytes + i*by.HeapBytes, u.Goroutines + i*by.Goroutines, u.Descriptors + i*by.Descriptors}
			}
		}
	}
	spec := &mustParse(t, expectations).spec
	for _, tc := range []struct {
		check, problem string
		spoil          func(h *history, a *record)
	}{
		{"one answer", "never returned", func(_ *history, a *record) { a.calls = append(a.calls, call{Lost: true}) }},
		{"one answer", "exactly one", func(_ *history, a *record) { a.serve(400).Digest = "" }},
		{"one answer", "of no kind", func(_ *history, a *record) { a.lose(50).Err.Kind = "" }},
		{"one answer", "deadline was 5m", func(_ *history, a *record) { a.serve(400).Took = 6 * time.Minute }},

		{"no double effect", "2 times", func(_ *history, a *record) { a.note(300, faults.Called, "t", "a1", "{}") }},
		{"no double effect", "2 times", func(_ *history, a *record) {
			a.calls[1].ReadOnly, a.URL, a.Untrusted = true, "http://far", true
			a.note(300, faults.Called, "t", "a1", "{}")
		}},
		{"no double effect", "retry is safe", func(_ *history, a *record) { a.calls[1].Err.RetrySafe = true }},

		{"no orphans", "outlived", func(h *history, _ *record) { h.orphans = []string{"process 7 outlived the tree"} }},
		{"no orphans", "zombie", func(h *history, _ *record) { h.zombies = []int{42} }},

		{"no storms", "without proving", func(_ *history, a *record) {
			a.become(400, slices.Repeat([]messages.State{messages.Connecting, messages.Ready}, 8)...) // Its lost call explains one.
		}},
		{"no storms", "the cooldown", func(_ *history, a *record) { a.become(400, messages.Parked, messages.Connecting) }},
		{"no storms", "backoff short", func(_ *history, a *record) {
			a.become(400, messages.Backoff, messages.Connecting)
			a.events[len(a.events)-2].RetryAt = at(900)
		}},
		{"no storms", "restarted faster", func(_ *history, a *record) {
			for range 8 {
				a.prove(400)
				a.become(400, messages.Connecting, messages.Ready)
			}
		}},
		{"no storms", "started 9 times", func(_ *history, a *record) {
			for range 7 {
				a.note(400, faults.Started, "", "", "")
			}
		}},
		{"no storms", "asked for its tools", func(_ *history, a *record) {
			for range 20 {
				a.note(400, faults.Received, "tools/list", "", "{}")
			}
		}},
		{"no storms", "the breaker", func(_ *history, a *record) {
			for range 4 {
				a.serve(400).ToolError = true
			}
		}},
		{"no storms", "stderr log grew", func(_ *history, a *record) { a.Policy.MaxLogBytes, a.log = 1, "flood" }},

		{"isolation", "no fault was aimed", func(h *history, _ *record) { h.servers[1].lose(400) }},
		{"isolation", "the result of call b0", func(_ *history, a *record) { a.serve(400).Digest = "digest b0" }},
		{"isolation", "never reached", func(_ *history, a *record) { a.serve(400).Tag = "other" }},

		{"exact bytes", "arrived with {}", func(_ *history, a *record) { a.serve(400).Args = "{ }" }},
		{"exact bytes", "other bytes", func(_ *history, a *record) { a.serve(400).Digest = "changed" }},

		{"errors that explain", "without naming", func(_ *history, a *record) { a.calls[1].Err.Server = "" }},
		{"errors that explain", "without a next step", func(_ *history, a *record) { a.calls[1].Err.Next = "" }},
		{"errors that explain", "secret in its error", func(_ *history, a *record) { a.calls[1].Err.Cause = credential }},
		{"errors that explain", "an event holds", func(_ *history, a *record) { a.events[0].Cause = credential }},
		{"errors that explain", "log holds", func(_ *history, a *record) { a.log = credential }},

		{"recovery", "it is parked", func(h *history, _ *record) { h.ailing[0] = "it is parked: " + credential }},
		{"recovery", "panicked", func(h *history, _ *record) { h.panics = []string{"the root actor panicked"} }},

		{"flat resources", "heap grew", grow(Usage{HeapBytes: 300 << 10})},
		{"flat resources", "goroutines grew", grow(Usage{Goroutines: 5})},
		{"flat resources", "descriptors grew", grow(Usage{Descriptors: 2})},
		{"flat resources", "after it", func(h *history, _ *record) { h.after.Goroutines = 10 }},

		{"no crash", "a went down 1 time, with no fault", func(_ *history, a *record) { a.crash(400) }},
		{"no crash", "connection refused", func(_ *history, a *record) {
			a.URL, a.lose(400).Err.Cause = "http://far", "502: "+unreachable+"connection refused"
		}},
		{"some call", "none of the 1 calls to b succeeded; the first ended with: no such file", func(h *history, _ *record) {
			h.servers[1].calls[0].ToolError, h.servers[1].calls[0].Excerpt = true, "no such file"
		}},
		{"no steady growth", "memory from 86 to 466 MiB", func(_ *history, a *record) { a.grow(20) }},

		{"* gives the result", "lacks", func(_ *history, a *record) { a.calls[0].Mismatch = "lacks x" }},
		{"a goes through", "never connecting after ready", func(_ *history, a *record) { a.events = a.events[:2] }},
		{"a is never", "parked 1 time", func(_ *history, a *record) { a.become(400, messages.Parked) }},
		{"a fails calls", "none of the 3", func(_ *history, a *record) { a.calls[1].Err.Kind = messages.Timeout }},
		{"a recovers", "500ms after", func(_ *history, a *record) { a.calls[2].Took = 300 * time.Millisecond }},
		{"a recovers", "did not recover", func(_ *history, a *record) { a.lose(400) }},
		{"a recovers", "did not recover", func(_ *history, a *record) { a.become(400, messages.Backoff) }},
		{"a succeeds", "0 of the 3", func(_ *history, a *record) { a.calls[0].ToolError, a.calls[2].ToolError = true, true }},
		{"a has at most", "3 times", func(_ *history, a *record) { a.note(400, faults.Started, "", "", "") }},
	} {
		if tc.problem == "zombie" && !hasCensus {
			continue
		}
		h := soundHistory()
		tc.spoil(h, h.servers[0])
		report := newReport(spec, 1, h)
		c := report.Checks[slices.IndexFunc(report.Checks, func(c Check) bool { return strings.HasPrefix(c.Name, tc.check) })]
		if report.OK || c.Verdict != Broken || !strings.Contains(strings.Join(c.Problems, "\n"), tc.problem) {
			t.Errorf("want %q, got %+v", tc.problem, c)
		}
		if strings.Contains(fmt.Sprint(report), credential) {
			t.Errorf("%s: the report holds the secret", tc.problem)
		}
	}
}

func TestWhatIsAllowedHolds(t *testing.T) {
	spec := &mustParse(t, expectations).spec
	for name, change := range map[string]func(a *record){
		"nothing":                  func(*record) {},
		"progress renews the time": func(a *record) { c := a.serve(400); c.Took, c.Progressed = 6*time.Minute, true },
		"a read is sent again": func(a *record) {
			a.calls[1].ReadOnly, a.URL = true, "http://far"
			a.note(300, faults.Called, "t", "a1", "{}")
		},
		"a call that was turned away is sent again": func(a *record) {
			a.refused = map[string]int{"a1": 1}
			a.note(300, faults.Called, "t", "a1", "{}")
		},
		"a kill": func(a *record) {
			a.acts = []act{{Time: at(390), Signal: kill}}
			a.crash(400)
			a.become(400, messages.Ready)
		},
		"a call after the breaker's cooldown": func(a *record) {
			for _, ms := range []int{400, 400, 400, 61_000} {
				a.serve(ms).ToolError = true
			}
			a.serve(130_000)
		},
	} {
		h := soundHistory()
		change(h.servers[0])
		for _, c := range newReport(spec, 1, h).Checks {
			if c.Verdict != Held && (hasCensus || c.Name != "no orphans") {
				t.Errorf("%s: %+v", name, c)
			}
		}
	}
}

func TestWhatIsNotObservedIsUnchecked(t *testing.T) {
	h := &history{servers: []*record{{events: []messages.Event{{Missed: 1}}}}}
	report := newReport(&mustParse(t, `step = [{server = "*", fault = "drop"}]`+"\n"+`expect = [{server = "*", recovery = "1s"}]`).spec, 1, h)
	for _, c := range report.Checks {
		if c.Verdict != Unchecked || c.Detail == "" {
			t.Errorf("%+v", c)
		}
	}
	if !report.OK || !slices.Equal(report.Notes, []string{"drop never fired on *"}) {
		t.Errorf("%+v", report)
	}
}

func TestAServersOwnTroubleIsNotTheSupervisors(t *testing.T) {
	h := soundHistory()
	bystander := h.servers[1]
	bystander.lose(400)
	bystander.crash(400)
	h.ailing[1] = "it is connecting"
	h.servers[0].grow(6)
	report := newReport(&mustParse(t, expectations).spec, 1, h)
	var got []string
	for _, c := range report.Checks {
		if c.Verdict == Broken || c.Verdict == Suspect {
			got = append(got, fmt.Sprintf("%s: %s %s", c.About, c.Verdict, c.Name))
		}
	}
	if want := []string{"servers: broken recovery", "servers: broken " + crashCheck, "servers: suspect no steady growth"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	if c := report.Crashes; len(c) != 2 || c[0].Server != "b" || c[0].Provoked || !c[1].Provoked || !slices.Equal(c[0].Stderr, []string{"oops"}) {
		t.Errorf("got %+v", c)
	}
}

func TestMismatch(t *testing.T) {
	result := messages.Result{Raw: []byte(`{"content":[{"type":"text","text":"call 7"}],"structuredContent":{"a":{"n":1.0,"m":2},"tag":"7"}}`)}
	for keys, want := range map[string]string{
		`contains = "l {{call}}", matches = '^\w+ {{call}}$', is_error = false`: "",
		`structured = {a = {n = 1}, tag = "{{call}}"}`:                          "",
		`contains = "8"`:             `lacks "8"`,
		`matches = '^7'`:             `does not match "^7"`,
		`is_error = true`:            "is not an error",
		`structured = {a = {n = 2}}`: `has structuredContent without {"a":{"n":2}}`,
	} {
		if got := mustParse(t, aCall+"result = {"+keys+"}").spec.Calls[0].Result.mismatch(result, "7"); got != want {
			t.Errorf("%s: got %q, want %q", keys, got, want)
		}
	}
}

func TestJUnit(t *testing.T) {
	var out bytes.Buffer
	err := WriteJUnit(&out, []*Report{{Scenario: "<s>", Seed: 7, Warnings: []Warning{{Server: "w", Text: "noise"}}, Checks: []Check{
		{Name: "a", Verdict: Held}, {Name: "b", Verdict: Broken, Problems: []string{"x & \x01y", "z"}}, {Name: "c", Verdict: Unchecked},
	}}})
	if err != nil || xml.Unmarshal(out.Bytes(), new(struct{})) != nil {
		t.Fatalf("%v: %s", err, &out)
	}
	for _, want := range []string{
		`name="&lt;s&gt;" tests="3" failures="1" skipped="1"`, `name="seed" value="7"`, "y&#xA;z</failure>", "<skipped ", "<system-err>warning: w: noise",
	} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("no %s in %s", want, &out)
		}
	}
}
