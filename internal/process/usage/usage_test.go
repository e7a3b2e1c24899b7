package usage

import (
	"os/exec"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/internal/testenv/platform"
)

func TestOnlySteadyGrowthLeaks(t *testing.T) {
	for name, tc := range map[string]struct {
		mebibytes func(i int) int
		leaks     bool
	}{
		"steady":             {func(i int) int { return 80 + 8*i }, true},
		"steady, with peaks": {func(i int) int { return 80 + 8*i + 50*(i%3) }, true},
		"small":              {func(i int) int { return 80 + 3*i }, false},
		"levels off":         {func(i int) int { return 80 + 15*min(i, 24) }, false},
		"one step":           {func(i int) int { return 80 + 400*(i/30) }, false},
		"collected":          {func(i int) int { return 80 + 20*(i%20) }, false},
	} {
		samples := make([]Sample, 40)
		for i := range samples {
			samples[i].Memory = int64(tc.mebibytes(i)) * mib
		}
		if trend := Memory.Trend(samples); trend.Leaks() != tc.leaks {
			t.Errorf("%s: %+v", name, trend)
		}
	}
}

func TestAProcessIsMeasuredWithItsChildren(t *testing.T) {
	platform.Linux(t, "reads /proc")
	cmd := exec.Command("sh", "-c", "read line; (echo; read line); true")
	stdin, _ := cmd.StdinPipe()
	stdout, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	w := Watcher{Roots: []int{cmd.Process.Pid}}
	if s, ok := w.Sample(); !ok || s.Children != 0 {
		t.Errorf("got %+v, %v before it had a child", s, ok)
	}
	_, _ = stdin.Write([]byte("\n"))
	_, _ = stdout.Read(make([]byte, 1))
	if s, ok := w.Sample(); !ok || s.Children != 1 || s.Descriptors < 6 || s.Memory == 0 {
		t.Errorf("got %+v, %v", s, ok)
	}
	stdin.Close()
	_ = cmd.Wait()
	if s, ok := w.Sample(); ok {
		t.Errorf("got %+v after its end", s)
	}
}
