package chaos

import (
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) {
	Main()
	goleak.VerifyTestMain(m)
}

func mustParse(t *testing.T, text string) *Scenario {
	t.Helper()
	s, err := parse("test.toml", text)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// pass runs a scenario in which nothing may break, and those checks must hold.
func pass(t *testing.T, s *Scenario, opts Options, held ...string) *Report {
	t.Helper()
	report, err := Run(t.Context(), s, opts)
	if err != nil {
		t.Fatal(err)
	}
	verdicts := map[string]Verdict{}
	for _, c := range report.Checks {
		if verdicts[c.Name] = c.Verdict; c.Verdict == Broken {
			t.Errorf("%s: %q", c.Name, c.Problems)
		}
	}
	for _, name := range held {
		if verdicts[name] != Held {
			t.Errorf("%s is %q", name, verdicts[name])
		}
	}
	if t.Failed() {
		t.Logf("seed %d, outcomes %v", report.Seed, report.Outcomes)
		for _, m := range report.Timeline {
			t.Log(m.At, m.Server, m.Text)
		}
	}
	return report
}
