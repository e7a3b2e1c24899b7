//go:build linux

package bench

import (
	"slices"
	"testing"
	"time"
)

// A series is one figure, measured once in each round.
type series []float64

func (s series) quantile(q float64) float64 {
	return slices.Sorted(slices.Values(s))[int(q*float64(len(s)))]
}

func (s series) median() float64 { return s.quantile(0.5) }

// over returns the median of the rounds' ratios, which one disturbed round cannot move.
func (s series) over(baseline series) float64 {
	ratios := make(series, len(s))
	for i := range s {
		ratios[i] = s[i] / baseline[i]
	}
	return ratios.median()
}

func micros(d time.Duration) float64 { return d.Seconds() * 1e6 }
func millis(d time.Duration) float64 { return d.Seconds() * 1e3 }

func timed(f func()) time.Duration {
	began := time.Now()
	f()
	return time.Since(began)
}

// latencies calls f again and again for a time, and returns the microseconds of each.
func latencies(length time.Duration, f func()) (all series) {
	for end := time.Now().Add(length); len(all) == 0 || time.Now().Before(end); {
		all = append(all, micros(timed(f)))
	}
	return all
}

// byTurns returns each side's median microseconds in every round. The sides take
// short turns, and another goes first each time, so that they meet the same machine.
func byTurns(rounds int, sides ...func()) []series {
	const turn = 50 * time.Millisecond
	for _, warmUp := range sides {
		latencies(turn, warmUp)
	}
	medians := make([]series, len(sides))
	for round := range rounds {
		for i := range sides {
			side := (round + i) % len(sides)
			medians[side] = append(medians[side], latencies(turn, sides[side]).median())
		}
	}
	return medians
}

// compare reports the time of ours as a multiple of the baseline's.
func compare(b *testing.B, ours func(), name string, baseline func()) {
	times := byTurns(25, ours, baseline)
	report(b, times[0].over(times[1]), "x-"+name)
	report(b, times[0].median(), "µs")
	report(b, times[1].median(), "µs-"+name)
}

func report(b *testing.B, value float64, unit string) {
	b.ReportMetric(0, "ns/op") // hides it, since b.N counts nothing here
	b.ReportMetric(value, unit)
}
