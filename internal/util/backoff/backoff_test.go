package backoff_test

import (
	"slices"
	"testing"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/util/backoff"
)

func TestWaitsDoubleUntilAnAttemptLasts(t *testing.T) {
	for immediate, want := range map[bool][]time.Duration{false: {1, 2, 4, 5, 5, 1, 2}, true: {0, 1, 2, 4, 5, 0, 1}} {
		b := backoff.Backoff{First: 1, Limit: 5, ResetAfter: 10, Immediate: immediate}
		var got []time.Duration
		for _, lasted := range []time.Duration{0, 0, 9, 0, 0, 10, 0} {
			got = append(got, b.Next(lasted))
		}
		if !slices.Equal(got, want) {
			t.Errorf("Immediate %v: waits = %v, want %v", immediate, got, want)
		}
	}
}
