package lifecycle

import (
	"slices"
	"time"
)

// Estimates learn how long each tool takes, so that a call is not sent when it has no time
// left to finish. Such a call would use the server for nothing, and in an overload the first
// in the queue is always one. The zero value knows nothing.
type Estimates struct{ byTool map[string]*samples }

// samples are the times of a tool's last calls. Only medians are taken of them, so that one
// caller's long call does not get the short calls of others refused.
type samples struct {
	last  [15]time.Duration
	count int
}

// Record takes the time that a tool's answer took.
func (es *Estimates) Record(tool string, took time.Duration) {
	s := es.byTool[tool]
	if s == nil {
		if es.byTool == nil {
			es.byTool = map[string]*samples{}
		}
		s = &samples{}
		es.byTool[tool] = s
	}
	s.last[s.count%len(s.last)] = took
	s.count++
}

// RecordCutShort takes the time that a tool had, and that was not enough.
func (es *Estimates) RecordCutShort(tool string, had time.Duration) {
	if es.byTool[tool] == nil {
		// One guess must not decide: calls that are refused for it would never correct it.
		es.Record(tool, 0)
	}
	es.Record(tool, 2*had)
}

// Forget is for a tool that renews its timeout with progress, or waits for a person.
func (es *Estimates) Forget(tool string) { delete(es.byTool, tool) }

// TooLate reports whether a call that has waited should be refused, and how long its tool
// usually takes. While others wait it must be nearly sure to finish; otherwise it gets a chance.
func (es *Estimates) TooLate(tool string, left time.Duration, othersWait bool) (usual time.Duration, late bool) {
	s := es.byTool[tool]
	if s == nil {
		return 0, false
	}
	times := slices.Clone(s.last[:min(s.count, len(s.last))])
	usual = median(times)
	if !othersWait {
		return usual, left < slices.Min(times)*2/3
	}
	for i, t := range times {
		times[i] = (t - usual).Abs()
	}
	return usual, left < usual+max(4*median(times), usual/5)
}

// median sorts the times, and takes the lower of two in the middle.
func median(times []time.Duration) time.Duration {
	slices.Sort(times)
	return times[(len(times)-1)/2]
}
