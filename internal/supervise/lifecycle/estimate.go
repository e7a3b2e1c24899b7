package lifecycle

import "time"

// Estimates learn how long each tool takes, so that a call is not sent when it has no time
// left to finish. Such a call would use the server for nothing, and in an overload the first
// in the queue is always one. The zero value knows nothing.
type Estimates struct{ byTool map[string]*estimate }

// An estimate is a moving mean and deviation, as TCP keeps of its round trips.
type estimate struct{ mean, deviation time.Duration }

// Record takes the time that a tool's answer took.
func (es *Estimates) Record(tool string, took time.Duration) {
	e := es.byTool[tool]
	if e == nil {
		if es.byTool == nil {
			es.byTool = map[string]*estimate{}
		}
		es.byTool[tool] = &estimate{mean: took, deviation: took / 8}
		return
	}
	e.deviation += ((took - e.mean).Abs() - e.deviation) / 4
	e.mean += (took - e.mean) / 8
}

// RecordCutShort takes the time that a tool had, and that was not enough.
func (es *Estimates) RecordCutShort(tool string, had time.Duration) {
	if e := es.byTool[tool]; e == nil || 2*had > e.mean {
		es.Record(tool, 2*had)
	}
}

// Forget is for a tool that renews its timeout with progress, or waits for a person.
func (es *Estimates) Forget(tool string) { delete(es.byTool, tool) }

// TooLate reports whether a call that has waited should be refused, and how long its tool
// usually takes. While others wait it must be nearly sure to finish; otherwise it gets a chance.
func (es *Estimates) TooLate(tool string, left time.Duration, othersWait bool) (usual time.Duration, late bool) {
	e := es.byTool[tool]
	switch {
	case e == nil:
		return 0, false
	case othersWait:
		return e.mean, left < e.mean+max(3*e.deviation, e.mean/5)
	default:
		return e.mean, left < e.mean-3*e.deviation
	}
}
