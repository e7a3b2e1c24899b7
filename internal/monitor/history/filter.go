package history

import (
	"slices"
	"strings"
	"time"
)

// A Filter chooses entries. The zero value takes all.
type Filter struct {
	Server string
	// Client is a part of a client's name or identity, its token's name, or the way in.
	// Tool is a part of either name of what was called. Case does not matter.
	Client, Tool string
	// Words must each be in one of the entry's names, its outcome or its cause.
	Words []string
	// Failed leaves out the calls that succeeded.
	Failed       bool
	Since, Until time.Time
}

// Match reports whether the filter takes an entry. An event has no client, and a tool only if it
// is about that tool's breaker.
func (f *Filter) Match(e *Entry) bool {
	switch {
	case f.Server != "" && f.Server != e.Server,
		f.Failed && e.IsCall() && !e.Failed(),
		e.Time.Before(f.Since), !f.Until.IsZero() && e.Time.After(f.Until),
		f.Client != "" && (!e.IsCall() || !anyHas(f.Client, e.ClientName, e.Client, e.Token, e.Via)),
		f.Tool != "" && !anyHas(f.Tool, e.Name, e.Tool):
		return false
	}
	return !slices.ContainsFunc(f.Words, func(word string) bool {
		return !anyHas(word, e.Profile, e.Server, e.Name, e.Tool, e.ClientName, e.Client, e.Token, e.Via, e.Outcome, e.Event, e.Cause)
	})
}

func anyHas(part string, texts ...string) bool {
	part = strings.ToLower(part)
	return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(strings.ToLower(text), part) })
}
