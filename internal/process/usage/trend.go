package usage

import (
	"fmt"
	"slices"
)

// A Resource is one of the things that a [Sample] counts.
type Resource string

// The resources.
const (
	Children    Resource = "children"
	Descriptors Resource = "descriptors"
	Memory      Resource = "memory"
)

const mib = 1 << 20

// LeastSamples are needed for a [Trend] to be steady.
const LeastSamples = 5

// Resources lists first those whose growth explains that of the others.
func Resources() []Resource { return []Resource{Children, Descriptors, Memory} }

// In returns the resource's figure in a sample.
func (r Resource) In(s Sample) int64 {
	switch r {
	case Children:
		return s.Children
	case Descriptors:
		return s.Descriptors
	default:
		return s.Memory
	}
}

// Notable is the least growth that is worth a word. Warming up can take as much.
func (r Resource) Notable() int64 { return r.In(Sample{Children: 4, Descriptors: 8, Memory: 64 * mib}) }

// Large is growth that is a leak if it was steady to the end. Node's heap alone can grow
// steadily by well over 100 MiB before it levels off.
func (r Resource) Large() int64 { return r.In(Sample{Children: 8, Descriptors: 16, Memory: 256 * mib}) }

// Conclusive is more than a pool, a cache or a garbage collector is likely to level off at.
func (r Resource) Conclusive() int64 {
	return r.In(Sample{Children: 40, Descriptors: 300, Memory: 320 * mib})
}

// A Trend is how one resource changed over samples that are evenly spaced.
type Trend struct {
	Resource Resource
	From, To int64
	// Steady reports that it grew at much the same pace until the end.
	Steady bool
	// unsure reports that even steady growth may be garbage.
	unsure bool
}

// Trend goes by the lowest figure in each fifth of the samples, which leaves out what is
// held only for a moment. There must be a sample.
func (r Resource) Trend(samples []Sample) Trend {
	last := samples[len(samples)-1]
	t := Trend{Resource: r, From: r.In(samples[0]), To: r.In(last), unsure: r == Memory && last.LateCollector}
	if len(samples) < LeastSamples {
		return t
	}
	var lows, steps []int64
	for i := range LeastSamples {
		part := samples[i*len(samples)/LeastSamples : (i+1)*len(samples)/LeastSamples]
		lows = append(lows, r.In(slices.MinFunc(part, func(a, b Sample) int { return int(r.In(a) - r.In(b)) })))
		if i > 1 { // The first step has the warming up.
			steps = append(steps, lows[i]-lows[i-1])
		}
	}
	t.Steady = slices.Min(steps) > 0 && 3*slices.Min(steps) >= slices.Max(steps) &&
		4*(lows[len(lows)-1]-lows[1]) >= t.Growth()
	return t
}

// Growth is negative if the resource shrank.
func (t Trend) Growth() int64 { return t.To - t.From }

// Leaks reports growth that was steady and large.
func (t Trend) Leaks() bool { return t.Steady && !t.unsure && t.Growth() >= t.Resource.Large() }

// String returns such as "memory from 86 to 203 MiB".
func (t Trend) String() string {
	if t.Resource == Memory {
		return fmt.Sprintf("memory from %d to %d MiB", t.From/mib, t.To/mib)
	}
	return fmt.Sprintf("%s from %d to %d", t.Resource, t.From, t.To)
}
