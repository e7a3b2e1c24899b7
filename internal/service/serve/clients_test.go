package serve

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestIdleCountsFromTheLastClient(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c clientCount
		began := time.Now()
		go func() {
			time.Sleep(30 * time.Second)
			c.add()
			time.Sleep(time.Hour)
			c.remove()
		}()
		if !c.awaitIdle(t.Context(), func() time.Duration { return time.Minute }, func() bool { return false }) || time.Since(began) != time.Hour+90*time.Second {
			t.Errorf("idle after %v", time.Since(began))
		}
		if c.add() {
			t.Error("a client was let in after that")
		}
	})
}

func TestATaskPutsOffTheIdleExit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		new(clientCount).awaitIdle(t.Context(), func() time.Duration { return time.Minute }, func() bool { return time.Since(began) < time.Hour })
		if time.Since(began) != time.Hour {
			t.Errorf("idle after %v", time.Since(began))
		}
	})
}
