package history

import (
	"cmp"
	"slices"
)

// A Total sums up the calls of one tool, prompt or resource.
type Total struct {
	Server      string  `json:"server"`
	Method      string  `json:"method"`
	Name        string  `json:"name"`
	Calls       int     `json:"calls"`
	Failures    int     `json:"failures"`
	P50         float64 `json:"p50Ms"`
	P99         float64 `json:"p99Ms"`
	ResultBytes int64   `json:"resultBytes"`
}

// Summarize returns the totals of the calls among entries, the most called first.
func Summarize(entries []Entry) []Total {
	type key struct{ server, method, name string }
	// A call to a server that is down has only the name that it asked for. Others say which tool that is.
	tools := map[key]string{}
	for i := range entries {
		if e := &entries[i]; e.Tool != "" {
			tools[key{e.Server, e.Method, e.Name}] = e.Tool
		}
	}
	groups := map[key][]*Entry{}
	for i := range entries {
		if e := &entries[i]; e.IsCall() {
			k := key{e.Server, e.Method, cmp.Or(e.Tool, tools[key{e.Server, e.Method, e.Name}], e.Subject())}
			groups[k] = append(groups[k], e)
		}
	}
	totals := make([]Total, 0, len(groups))
	for k, calls := range groups {
		slices.SortFunc(calls, func(a, b *Entry) int { return cmp.Compare(a.Millis, b.Millis) })
		t := Total{Server: k.server, Method: k.method, Name: k.name, Calls: len(calls), P50: percentile(calls, 50), P99: percentile(calls, 99)}
		for _, e := range calls {
			t.ResultBytes += int64(e.ResultBytes)
			if e.Failed() {
				t.Failures++
			}
		}
		totals = append(totals, t)
	}
	slices.SortFunc(totals, func(a, b Total) int {
		return cmp.Or(b.Calls-a.Calls, cmp.Compare(a.Server, b.Server), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Method, b.Method))
	})
	return totals
}

// percentile goes by nearest rank, so it is always the time of a real call.
func percentile(sorted []*Entry, p int) float64 { return sorted[(len(sorted)*p+99)/100-1].Millis }
