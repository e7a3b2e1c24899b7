package simulation

import (
	"flag"
	"fmt"
	"runtime/debug"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"

	"go.uber.org/goleak"
)

var seeds = flag.String("seeds", "1-200", "the `seed` to simulate, or a range such as 1-10000")

func TestMain(m *testing.M) {
	debug.SetGCPercent(800) // Little outlives a run, so the default collects all the time.
	goleak.VerifyTestMain(m)
}

func TestSimulation(t *testing.T) {
	first, last, err := parseSeeds(*seeds)
	if err != nil {
		t.Fatal(err)
	}
	if testing.Short() {
		last = min(last, first+49)
	}
	for seed := first; seed <= last; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			// The bubble fails if a goroutine outlives the run.
			synctest.Test(t, func(t *testing.T) { newWorld(t, seed).run() })
		})
	}
}

func parseSeeds(text string) (first, last uint64, err error) {
	from, to, isRange := strings.Cut(text, "-")
	if !isRange {
		to = from
	}
	if first, err = strconv.ParseUint(from, 10, 32); err == nil {
		last, err = strconv.ParseUint(to, 10, 32)
	}
	if err != nil || last < first {
		return 0, 0, fmt.Errorf("-seeds %q: want a number, or a range such as 1-10000", text)
	}
	return first, last, nil
}
