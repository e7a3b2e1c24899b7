package chaos

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hermes-mcp/hermes-mcp/integration/faults"
)

// checkers returns a check for each thing that is expected of the servers.
func (e expectSpec) checkers() (all []checker) {
	add := func(what string, run func(*record, *finding) (observed bool), otherwise string) {
		all = append(all, checker{e.Server + " " + what, AboutExpectations, func(h *history, f *finding) {
			observed := false
			for _, r := range h.servers {
				observed = matches(e.Server, r.Name) && run(r, f) || observed
			}
			if !observed {
				f.saw(0, otherwise, "")
			}
		}})
	}
	if len(e.States) > 0 {
		add("goes through "+join(e.States), e.checkStates, "")
	}
	if len(e.Never) > 0 {
		add("is never "+join(e.Never), e.checkNever, "")
	}
	if len(e.Errors) > 0 {
		add("fails calls as "+join(e.Errors), e.checkErrors, "")
	}
	if e.Recovery > 0 {
		add(fmt.Sprint("recovers within ", time.Duration(e.Recovery)), e.checkRecovery, "no fault fired")
	}
	if e.MinSuccess != nil && *e.MinSuccess > 0 {
		add(fmt.Sprintf("succeeds in %.4g%% of calls", 100*(*e.MinSuccess)), e.checkSuccess, "no call was made")
	}
	if e.MaxStarts != nil {
		add("has at most "+count(*e.MaxStarts, "start"), e.checkStarts, "")
	}
	return all
}

func join[S ~string](words []S) string {
	texts := make([]string, len(words))
	for i, word := range words {
		texts[i] = string(word)
	}
	return strings.Join(texts, ", ")
}

// detailf notes a figure of one server, for the first few.
func (f *finding) detailf(r *record, format string, args ...any) {
	const enough = 60
	switch text := r.Name + " " + fmt.Sprintf(format, args...); {
	case f.detail == "":
		f.detail = text
	case len(f.detail) < enough:
		f.detail += ", " + text
	case !strings.HasSuffix(f.detail, "..."):
		f.detail += ", ..."
	}
}

func (e expectSpec) checkStates(r *record, f *finding) bool {
	seen := 0
	for _, ev := range r.events {
		if seen < len(e.States) && stateOf(ev) == e.States[seen] {
			seen++
		}
	}
	switch {
	case seen == len(e.States):
	case seen == 0:
		f.breakf("%s was never %s", r.Name, e.States[0])
	default:
		f.breakf("%s was never %s after %s", r.Name, e.States[seen], join(e.States[:seen]))
	}
	return true
}

func (e expectSpec) checkNever(r *record, f *finding) bool {
	for _, s := range e.Never {
		if n := r.times(s); n > 0 {
			f.breakf("%s was %s %s", r.Name, s, count(n, "time"))
		}
	}
	return true
}

func (e expectSpec) checkErrors(r *record, f *finding) bool {
	for _, kind := range e.Errors {
		if !slices.ContainsFunc(r.calls, func(c call) bool { return c.failedAs(kind) }) {
			f.breakf("none of the %d calls to %s failed as %s", len(r.calls), r.Name, kind)
		}
	}
	return true
}

func (e expectSpec) checkRecovery(r *record, f *finding) bool {
	harmed := r.harmedAt()
	if len(harmed) == 0 {
		return false
	}
	healed, ok := r.healedAt()
	if !ok {
		f.breakf("%s did not recover", r.Name)
		return true
	}
	took := rounded(max(healed.Sub(harmed[len(harmed)-1]), 0))
	if f.detailf(r, "took %v", took); took > time.Duration(e.Recovery) {
		f.breakf("%s recovered %v after its last fault", r.Name, took)
	}
	return true
}

// healedAt returns when the server was ready for good, and answering again.
func (r *record) healedAt() (at time.Time, ok bool) {
	for _, ev := range r.events {
		switch stateOf(ev) {
		case "ready", "cleared":
			at, ok = ev.Time, true
		case "connecting", "backoff", "parked", "suspect":
			ok = false
		}
	}
	var failed, answered time.Time
	for _, c := range r.calls {
		if c.failed() && c.end().After(failed) {
			failed = c.end()
		}
	}
	if failed.IsZero() {
		return at, ok
	}
	for _, c := range r.calls {
		if c.answered() && c.end().After(failed) && (answered.IsZero() || c.end().Before(answered)) {
			answered = c.end()
		}
	}
	return slices.MaxFunc([]time.Time{at, answered}, time.Time.Compare), ok && !answered.IsZero()
}

func (e expectSpec) checkSuccess(r *record, f *finding) bool {
	if len(r.calls) == 0 {
		return false
	}
	good := r.successes()
	if f.detailf(r, "%d of %d", good, len(r.calls)); float64(good) < *e.MinSuccess*float64(len(r.calls)) {
		f.breakf("%d of the %d calls to %s succeeded", good, len(r.calls), r.Name)
	}
	return true
}

func (e expectSpec) checkStarts(r *record, f *finding) bool {
	starts := r.ledger.Count(faults.Started)
	if f.detailf(r, "had %d", starts); starts > *e.MaxStarts {
		f.breakf("%s was started %d times", r.Name, starts)
	}
	return true
}
