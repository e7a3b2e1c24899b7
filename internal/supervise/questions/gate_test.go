package questions

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"
	"go.uber.org/goleak"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	textReply = `{"role":"assistant", "content":{"type":"text","text":"hi"},"n":12345678901234567890}`
	toolReply = `{"role":"assistant","content":[{"type":"tool_use","id":"1","name":"t","input":{}}]}`
)

func entry(s config.Server) *config.Server {
	s.Name, s.Command, s.Secrets = "s", "server", []string{"hunter22"}
	s = new(config.Config).Resolve(s)
	return &s
}

func sampler(c config.Sampling) *config.Server { return entry(config.Server{Sampling: c}) }

func question(method, params string) messages.Question {
	return messages.Question{Server: "s", Method: method, Params: json.RawMessage(params)}
}

func sampling() messages.Question    { return question(messages.Sample, `{"maxTokens":10}`) }
func elicitation() messages.Question { return question(messages.Elicit, `{"message":"?"}`) }

func says(result string, err error) Answerer {
	return func(context.Context, messages.Question) (json.RawMessage, error) { return json.RawMessage(result), err }
}

func echo(_ context.Context, q messages.Question) (json.RawMessage, error) { return q.Params, nil }

// outcome describes what the server gets, in a form that tables can hold.
func outcome(result json.RawMessage, err error) string {
	if err == nil {
		return string(result)
	}
	if rpc, ok := errors.AsType[*messages.RPCError](err); ok {
		return rpc.Error()
	}
	return "an error of another type"
}

// want compares results whole, and errors by how they end.
func want(t *testing.T, got, want string) {
	t.Helper()
	if got != want && (strings.HasPrefix(want, "{") || !strings.HasSuffix(got, want)) {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestAsk(t *testing.T) {
	const url = `{"mode":"url", "url":"https://example.com/?token=x"}`
	plain := entry(config.Server{})
	panics := func(context.Context, messages.Question) (json.RawMessage, error) { panic("hunter22") }
	exits := func(context.Context, messages.Question) (json.RawMessage, error) { runtime.Goexit(); return nil, nil }
	own := says("", &messages.RPCError{Code: 7, Message: "mine"})
	for name, c := range map[string]struct {
		server *config.Server
		q      messages.Question
		answer Answerer
		want   string
	}{
		"reply keeps its bytes": {plain, sampling(), says(textReply, nil), textReply},
		"reply is redacted":     {plain, sampling(), says(`{"text":"hunter22 sk-abc"}`, nil), `{"text":"[REDACTED] [REDACTED]"}`},
		"error is redacted":     {plain, sampling(), says("", errors.New("bad hunter22")), "bad [REDACTED] (code -1)"},
		"sampling panics":       {plain, sampling(), panics, "panicked: [REDACTED] (code -1)"},
		"goroutine exits":       {plain, sampling(), exits, "not a JSON object (code -1)"},
		"reply is broken":       {plain, sampling(), says(`{"a"`, nil), "not a JSON object (code -1)"},
		"nil error pointer":     {plain, sampling(), says("", (*messages.RPCError)(nil)), "(code -1)"},
		"own sampling error":    {plain, sampling(), own, "mine (code 7)"},
		"nobody to sample":      {plain, sampling(), nil, "to answer (code -1)"},
		"sampling off":          {sampler(config.Sampling{Enabled: config.No}), sampling(), echo, "(sampling.enabled) (code -1)"},
		"untrusted":             {entry(config.Server{Untrusted: true}), sampling(), echo, "(sampling.enabled) (code -1)"},
		"untrusted but allowed": {entry(config.Server{Untrusted: true, Sampling: config.Sampling{Enabled: config.Yes}}), sampling(), echo, `{"maxTokens":10}`},
		"URL mode is relayed":   {plain, question(messages.Elicit, url), echo, url},
		"elicitation fails":     {plain, elicitation(), says("", errors.New("no terminal")), declined},
		"elicitation panics":    {plain, elicitation(), panics, declined},
		"own elicitation error": {plain, elicitation(), own, "mine (code 7)"},
		"nobody to elicit":      {plain, elicitation(), nil, "to answer (code -1)"},
		"elicitation off":       {entry(config.Server{Elicitation: config.Elicitation{Disabled: true}}), elicitation(), echo, "(elicitation.enabled) (code -1)"},
		"roots of the entry":    {entry(config.Server{Roots: []string{"file:///a"}}), question(messages.ListRoots, ""), own, `{"roots":[{"uri":"file:///a"}]}`},
		"roots of the caller":   {plain, question(messages.ListRoots, ""), says(`{"roots":[]}`, nil), `{"roots":[]}`},
		"roots fail":            {plain, question(messages.ListRoots, ""), own, "mine (code 7)"},
		"unknown method":        {plain, question("tools/call", "{}"), echo, "(code -32601)"},
		"no params":             {plain, question(messages.Elicit, ""), echo, "(code -32602)"},
	} {
		t.Run(name, func(t *testing.T) {
			var log bytes.Buffer
			want(t, outcome(NewGate(zerolog.New(&log)).Ask(t.Context(), c.server, c.q, c.answer)), c.want)
			if strings.Contains(log.String(), "hunter22") {
				t.Errorf("the log holds a secret: %s", &log)
			}
		})
	}
}

func TestDeafAnswererIsNotWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		deaf := func(context.Context, messages.Question) (json.RawMessage, error) {
			<-t.Context().Done()
			return nil, nil
		}
		for _, c := range []struct {
			q              messages.Question
			deadline, wait time.Duration
			want           string
		}{
			{sampling(), time.Hour, 30 * time.Second, "timed out after 30s (code -1)"},
			{elicitation(), time.Hour, 300 * time.Second, cancelled},
			{elicitation(), time.Second, time.Second, cancelled},
			{question(messages.ListRoots, ""), time.Hour, rootsTimeout, "(code -1)"},
		} {
			ctx, cancel := context.WithTimeout(t.Context(), c.deadline)
			start := time.Now()
			want(t, outcome(NewGate(zerolog.Logger{}).Ask(ctx, entry(config.Server{}), c.q, deaf)), c.want)
			if waited := time.Since(start); waited != c.wait {
				t.Errorf("%s took %v, want %v", c.q.Method, waited, c.wait)
			}
			cancel()
		}
	})
}

func TestTheMinuteSlides(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, s := NewGate(zerolog.Nop()), sampler(config.Sampling{MaxRPM: 2})
		start := time.Now()
		for _, c := range []struct {
			second   int
			admitted bool
		}{{0, true}, {40, true}, {59, false}, {60, true}, {99, false}, {100, true}} {
			time.Sleep(time.Until(start.Add(time.Duration(c.second) * time.Second)))
			if _, err := g.Admit(s, sampling()); (err == nil) != c.admitted {
				t.Errorf("second %d gave %v", c.second, err)
			}
		}
	})
}

func TestFloodIsLimitedCountedAndBarelyLogged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		g, s := NewGate(zerolog.New(zerolog.SyncWriter(&log))), sampler(config.Sampling{LogLevel: "debug"})
		var wg sync.WaitGroup
		for range 200 {
			wg.Go(func() { _, _ = g.Ask(t.Context(), s, sampling(), echo) })
		}
		wg.Wait()
		if got := g.Stats(); got != (messages.Sampling{Requests: 200, Errors: 190, Tokens: 100}) {
			t.Errorf("stats = %+v", got)
		}
		debug, warn := strings.Count(log.String(), `"debug"`), strings.Count(log.String(), `"warn"`)
		if debug != 10 || warn == 0 || warn > 2*complaintsPerMinute {
			t.Errorf("logged %d requests and %d refusals", debug, warn)
		}
	})
}

func TestSamplingIsLoggedAtTheEntrysLevel(t *testing.T) {
	for setting, level := range map[string]string{"debug": "debug", "info": "info", "warning": "warn", "error": "error"} {
		var log bytes.Buffer
		if _, err := NewGate(zerolog.New(&log)).Admit(sampler(config.Sampling{LogLevel: setting}), sampling()); err != nil {
			t.Fatal(err)
		}
		want(t, jsonrpc.GetString(log.Bytes(), "level"), level)
	}
}

func TestToolRounds(t *testing.T) {
	const refused = "(sampling.max_tool_rounds) (code -1)"
	g, s := NewGate(zerolog.Nop()), sampler(config.Sampling{MaxToolRounds: 2})
	for _, reply := range []string{toolReply, toolReply, textReply, toolReply, toolReply} {
		want(t, outcome(g.Ask(t.Context(), s, sampling(), says(reply, nil))), reply)
	}
	want(t, outcome(g.Ask(t.Context(), s, sampling(), says(toolReply, nil))), refused)
	want(t, outcome(g.Ask(t.Context(), s, sampling(), says(toolReply, nil))), toolReply)
	s = sampler(config.Sampling{MaxToolRounds: config.Off})
	want(t, outcome(g.Ask(t.Context(), s, sampling(), says(toolReply, nil))), refused)
	if got := g.Stats(); got.ToolUses != 7 || got.Errors != 2 {
		t.Errorf("stats = %+v", got)
	}
}

type admission struct {
	limits       config.Sampling
	params, want string // no want: the params stay as they are
}

func admissions() []admission {
	const round = toolReply + `,{"role":"user","content":{"type":"tool_result"}}`
	var none config.Sampling
	allowed := config.Sampling{AllowedModels: []string{"a", "b"}}
	hints := func(list string) string { return `{"maxTokens":1,"modelPreferences":{"x":1.0,"hints":[` + list + `]}}` }
	return []admission{
		{none, `{ "z":12345678901234567890, "maxTokens":4096.0 }`, ""},
		{none, `{"maxTokens":4097,"z":1.0}`, `{"maxTokens":4096,"z":1.0}`},
		{none, `{"maxTokens":1e999}`, `{"maxTokens":4096}`},
		{none, `{"maxTokens":-1}`, `{"maxTokens":4096}`},
		{none, `{}`, `{"maxTokens":4096}`},
		{none, `{"maxTokens":9999,"maxTokens":1}`, "(code -32602)"},
		{none, `{"maxTokens":1,"MAXTOKENS":9999}`, "(code -32602)"},
		{none, hints(`{"name":"c"}`), ""},
		{config.Sampling{Model: "m"}, hints(`{"name":"c"}`), hints(`{"name":"m"}`)},
		{config.Sampling{Model: "m"}, `{"maxTokens":1,"modelPreferences":null}`, `{"maxTokens":1,"modelPreferences":{"hints":[{"name":"m"}]}}`},
		{config.Sampling{Model: "m", AllowedModels: []string{"a"}}, `{}`, "has a (code -1)"},
		{allowed, `{"maxTokens":1}`, ""},
		{allowed, hints(`{"name":"b"}, {"name":"a"}`), ""},
		{allowed, hints(`{"name":"b"},{"name":"c"},{"name":"a"}`), hints(`{"name":"b"},{"name":"a"}`)},
		{allowed, hints(`{},{"name":"c"},{"name":"a"}`), "has a, b (code -1)"},
		{allowed, hints(`{"Name":"c"}`), "(code -32602)"},
		{allowed, `{"modelPreferences":{"Hints":[]}}`, "(code -32602)"},
		{config.Sampling{MaxToolRounds: config.Off}, `{"maxTokens":1,"tools":[]}`, ""},
		{config.Sampling{MaxToolRounds: config.Off}, `{"tools":[{}]}`, "(sampling.max_tool_rounds) (code -1)"},
		{config.Sampling{MaxToolRounds: 1}, `{"maxTokens":1,"messages":[` + round + `,` + textReply + `,` + round + `]}`, ""},
		{config.Sampling{MaxToolRounds: 1}, `{"messages":[` + round + `,` + round + `]}`, "(sampling.max_tool_rounds) (code -1)"},
	}
}

func TestAdmit(t *testing.T) {
	for _, c := range admissions() {
		if c.want == "" {
			c.want = c.params
		}
		want(t, outcome(NewGate(zerolog.Nop()).Admit(sampler(c.limits), question(messages.Sample, c.params))), c.want)
	}
}

func FuzzAdmit(f *testing.F) {
	for _, c := range admissions() {
		f.Add(c.params)
	}
	s := sampler(config.Sampling{AllowedModels: []string{"a", "b"}})
	f.Fuzz(func(t *testing.T, in string) {
		params, err := NewGate(zerolog.Nop()).Admit(s, question(messages.Sample, in))
		if err != nil {
			return
		}
		var seen struct {
			MaxTokens        float64
			ModelPreferences struct{ Hints []struct{ Name string } }
		}
		_ = json.Unmarshal(params, &seen) // what a lenient answerer makes of it
		if !jsonrpc.IsObject(params) || seen.MaxTokens < 1 || seen.MaxTokens > 4096 {
			t.Errorf("admitted %s", params)
		}
		for _, hint := range seen.ModelPreferences.Hints {
			if hint.Name != "" && hint.Name != "a" && hint.Name != "b" {
				t.Errorf("admitted %s", params)
			}
		}
	})
}
