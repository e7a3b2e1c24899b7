package wait_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
)

func TestSleepEndsWithItsTimeOrItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		defer cancel()
		start := time.Now()
		if !wait.Sleep(ctx, 2*time.Second) || time.Since(start) != 2*time.Second {
			t.Errorf("a whole sleep was cut short, or took %v", time.Since(start))
		}
		if wait.Sleep(ctx, time.Hour) || time.Since(start) != 3*time.Second {
			t.Errorf("a sleep outlasted its context, until %v", time.Since(start))
		}
	})
}

func TestClosedWinsOverATimeThatIsUp(t *testing.T) {
	done := make(chan struct{})
	close(done)
	for range 100 {
		if !wait.Closed(done, 0) {
			t.Fatal("a closed channel was missed")
		}
	}
}
