package exercise

import (
	"encoding/json"
	"slices"
	"sort"
	"time"
)

// A search looks for the least that makes a server fail. Most tries cost a restart, so it
// gives up once it has had both its tries and its time.
type search struct {
	test     func([]step) bool
	tries    int
	deadline time.Time
	cutShort bool
}

func newSearch(tries int, budget time.Duration, fails func([]step) bool) *search {
	return &search{test: fails, tries: tries, deadline: time.Now().Add(budget)}
}

func (s *search) fails(steps []step) bool {
	if s.tries <= 0 && time.Now().After(s.deadline) {
		s.cutShort = true
		return false
	}
	failed := s.test(steps)
	if failed || len(steps) > 1 {
		s.tries--
	}
	return failed
}

// isolate returns the fewest of the steps that still fail, or the last and false if even all do not.
func (s *search) isolate(steps []step) ([]step, bool) {
	last := func() []step { return steps[len(steps)-1:] }
	if s.fails(last()) {
		return last(), true
	}
	if len(steps) == 1 || !s.fails(steps) {
		return last(), false
	}
	if len(steps) > 2 && s.fails(steps[:len(steps)-1]) {
		steps = steps[:1+sort.Search(len(steps)-2, func(n int) bool { return s.fails(steps[:n+1]) })]
		if len(steps) == 1 || s.fails(last()) {
			return last(), true
		}
	}
	// The cause is most often near the end.
	failing, passing := len(steps), 1
	for n := 2; n < failing; n *= 2 {
		if s.fails(steps[len(steps)-n:]) {
			failing = n
		} else {
			passing = n
		}
	}
	failing = passing + 1 + sort.Search(failing-passing-1, func(i int) bool { return s.fails(steps[len(steps)-passing-1-i:]) })
	steps = steps[len(steps)-failing:]
	if ends := []step{steps[0], steps[len(steps)-1]}; len(steps) > 2 && s.fails(ends) {
		return ends, true
	}
	return steps, true
}

// shrink makes the arguments smaller, if one call is all that it takes.
func (s *search) shrink(steps []step) []step {
	if len(steps) > 1 || !steps[0].plain() {
		return steps
	}
	with := func(args json.RawMessage) []step {
		changed := slices.Clone(steps)
		changed[0].args = []json.RawMessage{args}
		return changed
	}
	return with(steps[0].tool.maker.Shrink(steps[0].args[0], func(args json.RawMessage) bool { return s.fails(with(args)) }))
}
