package startgate

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gofrs/flock"
	"go.uber.org/goleak"

	"github.com/hermes-mcp/hermes-mcp/config"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const hold = time.Second

func newGate(slots int, lockFile string) *Gate {
	return New(config.Discovery{Concurrency: slots, Hold: hold}, lockFile)
}

// enter returns the way out, and how long it took to get in.
func enter(t *testing.T, g *Gate) (leave func(), waited time.Duration) {
	t.Helper()
	start := time.Now()
	leave, err := g.Enter(t.Context())
	if err != nil {
		t.Error(err)
	}
	return leave, time.Since(start)
}

// crowd has n mute servers ask one after another, and returns how many holds each
// one waited.
func crowd(t *testing.T, g *Gate, n int) []float64 {
	t.Helper()
	waits := make([]float64, n)
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() {
			_, waited := enter(t, g)
			waits[i] = float64(waited) / float64(hold)
		})
		synctest.Wait()
	}
	wg.Wait()
	time.Sleep(2 * hold)
	return waits
}

// rival holds the lock as another process would: a file lock belongs to the open
// file, not to the process.
func rival(t *testing.T, path string) *flock.Flock {
	t.Helper()
	lock := flock.New(path)
	if locked, err := lock.TryLock(); !locked {
		t.Fatal("the lock is not free:", err)
	}
	t.Cleanup(func() { _ = lock.Close() })
	return lock
}

func TestSlotsGoInOrderAndExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if got := crowd(t, newGate(2, ""), 7); !slices.Equal(got, []float64{0, 0, 1, 1, 2, 2, 3}) {
			t.Errorf("waits = %v", got)
		}
		if got := crowd(t, newGate(config.Off, ""), 50); slices.Max(got) != 0 {
			t.Errorf("with no limit, waits = %v", got)
		}
	})
}

func TestLeavingFreesOneSlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(1, "")
		leave, _ := enter(t, g)
		leave()
		leave()
		late, _ := enter(t, g)
		time.Sleep(2 * hold)
		late()
		if got := crowd(t, g, 2); !slices.Equal(got, []float64{0, 1}) {
			t.Errorf("waits = %v", got)
		}
	})
}

func TestFrozenHolderIsWaitedForOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "lock")
		rival(t, path)
		g := newGate(4, path)
		var total time.Duration
		for range 20 {
			leave, waited := enter(t, g)
			total += waited
			leave()
		}
		if total != hold {
			t.Errorf("one after another, they waited %v", total)
		}
		if got := crowd(t, newGate(4, path), 4); !slices.Equal(got, []float64{1, 1, 1, 1}) {
			t.Errorf("together, waits = %v", got)
		}
	})
}

func TestProcessesTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "new", "lock")
		ours, theirs := newGate(4, path), newGate(4, path)
		for range 2 { // the wait is granted afresh once the lock has been had
			first, _ := enter(t, theirs)
			second, _ := enter(t, theirs)
			first()
			time.AfterFunc(hold/2, second)
			leave, waited := enter(t, ours)
			if waited < hold/2 || waited > hold/2+pollInterval {
				t.Errorf("waited %v", waited)
			}
			leave()
			time.Sleep(2 * hold)
		}
		crowd(t, ours, 1)
		rival(t, path)
	})
}

func TestLockThatCannotBeMade(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		file := filepath.Join(t.TempDir(), "file")
		if err := os.WriteFile(file, nil, 0o600); err != nil {
			t.Fatal(err)
		}
		if got := crowd(t, newGate(4, filepath.Join(file, "lock")), 2); slices.Max(got) != 0 {
			t.Errorf("waits = %v", got)
		}
	})
}

func TestCancelledWaitersKeepNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "lock")
		other, g := rival(t, path), newGate(2, path)
		ctx, cancel := context.WithTimeout(t.Context(), hold/4)
		defer cancel()
		var wg sync.WaitGroup
		for range 3 { // one polls, one waits to poll, and one waits for a slot
			wg.Go(func() {
				if _, err := g.Enter(ctx); !errors.Is(err, context.DeadlineExceeded) {
					t.Errorf("Enter gave %v", err)
				}
			})
		}
		wg.Wait()
		_ = other.Close()
		if got := crowd(t, g, 2); slices.Max(got) != 0 {
			t.Errorf("waits = %v", got)
		}
	})
}
