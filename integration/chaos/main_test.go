package chaos

import (
	"flag"
	"log"
	"os"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) {
	Main()
	// The tests mostly wait, so more run at once than there are cores, unless -parallel is given.
	_ = flag.Set("test.parallel", "8")
	goleak.VerifyTestMain(tidy{m})
}

// tidy fails tests of which any run, interrupted or not, leaves a temporary file.
type tidy struct{ tests *testing.M }

func (t tidy) Run() int {
	temp, err := os.MkdirTemp("", "chaos")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(temp)
	if err := os.Setenv("TMPDIR", temp); err != nil {
		log.Print(err)
		return 1
	}
	status := t.tests.Run()
	if left, err := os.ReadDir(temp); err != nil || len(left) > 0 {
		log.Printf("the runs left %v (%v)", left, err)
		return 1
	}
	return status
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
