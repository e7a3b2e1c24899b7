package chaos

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
)

const aCall = "\n[[call]]\nserver = 's'\ntool = 't'\n"

func badScenarios() map[string]string {
	step := func(keys string) string { return "step = [{server = 's', " + keys + "}]" }
	expect := func(keys string) string { return "expect = [{server = 's'" + keys + "}]" + aCall }
	return map[string]string{
		"":                                               "nothing to do",
		"duration = ":                                    "line 1",
		"duraton = '1s'" + aCall:                         `unknown key "duraton"; did you mean duration?`,
		"[[calls]]\ntool = 't'":                          `unknown key "calls"; did you mean call`,
		aCall + "wieght = 2":                             `unknown key "call.wieght"; did you mean weight?`,
		"policy.breaker.treshold = 1" + aCall:            "did you mean threshold?",
		"policy.connect_retries = 'few'" + aCall:         "neither a whole number",
		"policy.timeout = 'off'" + aCall:                 "cannot be turned off",
		aCall + "weight = 0":                             "weight must be",
		aCall + "result = {}":                            "expects nothing",
		aCall + "result = {contain = 'a'}":               "did you mean contains?",
		aCall + "result = {matches = '('}":               "result.matches",
		expect(", max_starts = 0"):                       "above zero",
		"duration = 5" + aCall:                           `such as "200ms"`,
		"callers = 0" + aCall:                            "callers must be",
		aCall + "args = '[1]'":                           "JSON object",
		"call = [{tool = 't'}]":                          "needs a server",
		"call = [{server = '[', tool = 't'}]":            "syntax error",
		"sample = [{name='s', transport='htp'}]" + aCall: "did you mean http?",
		step("fault = 'kil', at = '1s'"):                 "did you mean kill",
		step("fault = 'kill'"):                           "need a time",
		step("fault = 'kill:p=1', at = '1s'"):            "takes no settings",
		step("fault = 'drop:chance=1'"):                  `unknown key "chance"`,
		step("fault = {kind = 'drop'}"):                  "a fault is a string",
		step("fault = []"):                               "needs a fault",
		step("fault = 'drop', every = '1s'"):             "how long",
		step("fault = 'drop', until = 'parkd'"):          "did you mean parked?",
		expect(""):                                       "expects nothing",
		expect(", errors = ['timeout']"):                 "unknown error",
		expect(", min_success = 90"):                     "from 0 to 1",
	}
}

func TestBadScenarios(t *testing.T) {
	for text, want := range badScenarios() {
		if _, err := parse("s.toml", text); !errors.Is(err, ErrScenario) || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestTablesAsArguments(t *testing.T) {
	s := mustParse(t, aCall+"args = {a = [{b = '<', n = 9007199254740993}]}\n[[step]]\nserver = 's'\nfault = ['drop:nth=2']").spec
	if got := string(s.Calls[0].Args) + " " + s.Steps[0].Fault[0].String(); got != `{"a":[{"b":"<","n":9007199254740993}]} drop:nth=2` {
		t.Error(got)
	}
}

func FuzzParse(f *testing.F) {
	for text := range badScenarios() {
		f.Add(text)
	}
	good, _ := builtin.ReadFile("scenarios/remote.toml")
	f.Add(string(good))
	f.Fuzz(func(t *testing.T, text string) {
		if s, err := parse("s.toml", text); s == nil && !errors.Is(err, ErrScenario) {
			t.Errorf("got %v", err)
		}
	})
}

func TestTheSeedDecidesTheSchedule(t *testing.T) {
	s := &mustParse(t, `step = [{server = "a*", every = "100ms", for = "1s", fault = ["drop", "kill"]}]`).spec
	draw := func(seed uint64) []blow {
		blows, err := schedule(s, []string{"a1", "b", "a2"}, seed)
		if err != nil {
			t.Fatal(err)
		}
		return blows
	}
	if !reflect.DeepEqual(draw(1), draw(1)) || reflect.DeepEqual(draw(1), draw(2)) {
		t.Error("the seed does not decide")
	}
	seen := map[string]bool{}
	for _, b := range draw(1) {
		seen[fmt.Sprint(b.server, " ", b.String())] = true
	}
	if got := fmt.Sprint(len(draw(1)), seen); got != "99 map[0 drop:true 0 kill:true 2 drop:true 2 kill:true]" {
		t.Error(got)
	}
}

func TestTimersOnlyGetShorterUnlessAsked(t *testing.T) {
	own := (&config.Config{}).Resolve(config.Server{Command: "x", Policy: config.Policy{ProbeTimeout: time.Millisecond, ParkInterval: config.Off}}).Policy
	p := policySpec{Timeout: timer(time.Minute)}.shorten(own)
	if p.Timeout != time.Minute || p.MaxTimeout != time.Minute || p.ProbeTimeout != time.Millisecond || p.ParkInterval > 0 ||
		p.BackoffMax >= own.BackoffMax || p.ReconnectRetries != own.ReconnectRetries {
		t.Errorf("%+v", p)
	}
}

func TestOffAndZeroAreAsInAConfig(t *testing.T) {
	own := (&config.Config{}).Resolve(config.Server{Command: "x"}).Policy
	for _, off := range []string{"0", "0.0", "'0s'", "'off'", "'Never'", "false"} {
		text := strings.ReplaceAll("pause = X\n[policy]\ntimeout = 1.5\npark_interval = X\nreconnect_retries = X\nbreaker.threshold = X"+aCall+"give_up = X", "X", off)
		s := mustParse(t, text).spec
		p := s.Policy.shorten(own)
		if s.Pause != 0 || p.Timeout != 1500*time.Millisecond || p.ParkInterval != config.Off || p.ReconnectRetries != config.Off || p.BreakerThreshold != config.Off {
			t.Errorf("%s: pause %v, %+v", off, s.Pause, p)
		}
	}
}
