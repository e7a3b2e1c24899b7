package revision_test

import (
	"testing"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/revision"
)

func TestKinds(t *testing.T) {
	for rev, want := range map[string][3]bool{ // date, supported, modern
		"2024-11-05": {true, true, false},
		"2025-01-01": {true, false, false},
		"2026-07-28": {true, true, true},
		"2030-01-01": {true, false, true},
		"draft":      {},
		"":           {},
	} {
		if got := [3]bool{revision.IsDate(rev), revision.IsSupported(rev), revision.IsModern(rev)}; got != want {
			t.Errorf("%q: got %v, want %v", rev, got, want)
		}
	}
}
