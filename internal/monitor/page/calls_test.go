package page

import (
	"os"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/internal/monitor/history"
)

func TestASlowCallIsTheLatestWhenItEnds(t *testing.T) {
	file := history.File(t.TempDir())
	lines := `{"version":1,"time":"2026-01-02T03:04:30Z","name":"quick","durationMs":1,"outcome":"ok"}
{"version":1,"time":"2026-01-02T03:04:00Z","name":"slow","durationMs":60000,"outcome":"timed_out"}
`
	if err := os.WriteFile(file, []byte(lines), 0o600); err != nil {
		t.Fatal(err)
	}
	got, err := new(calls).find([]string{file}, history.Filter{}, "")
	if err != nil || len(got.List) != 2 || got.List[0].Name != "slow" {
		t.Errorf("got %+v, %v", got, err)
	}
}
