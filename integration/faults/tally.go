package faults

import (
	"encoding/json"
	"fmt"
	"slices"
	"sync/atomic"
)

// A Tally follows the faults of one [Plan] in this process. The zero value is ready for use.
type Tally struct{ injector atomic.Pointer[injector] }

// An Outcome is what has become of a fault.
type Outcome struct {
	Fault Fault
	Fired int
	// Matched counts the messages that it is aimed at, whatever its other triggers say.
	Matched int
	// Impossible says why it could not have fired, whatever the client did.
	Impossible string
}

// String returns such as "noise fired 3 times".
func (o Outcome) String() string {
	switch {
	case o.Impossible != "":
		return fmt.Sprintf("%s could never fire: %s", o.Fault, o.Impossible)
	case o.Fired == 1:
		return fmt.Sprintf("%s fired once", o.Fault)
	case o.Fired > 1:
		return fmt.Sprintf("%s fired %d times", o.Fault, o.Fired)
	case o.Matched == 0 && behaviours()[o.Fault.Kind].onMessage != nil:
		return fmt.Sprintf("%s did not fire: no message matched it", o.Fault)
	case o.Matched > 0:
		return fmt.Sprintf("%s did not fire: its trigger held for none of the messages that matched it (%d)", o.Fault, o.Matched)
	default:
		return fmt.Sprintf("%s did not fire: its trigger did not hold", o.Fault)
	}
}

// Outcomes returns one for each of the plan's faults, or none if it has not been put to use.
func (t *Tally) Outcomes() (all []Outcome) {
	in := t.injector.Load()
	if in == nil {
		return nil
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, a := range in.armed {
		o := Outcome{Fault: a.Fault, Fired: a.acted, Matched: a.seen}
		switch {
		case !a.Applies(in.proxy):
			o.Fired, o.Impossible = 0, "it has no meaning on this transport"
		case a.acted > 0:
		case a.Start.Last > 0 && a.Start.Last < in.first:
			o.Impossible = "the ledger says that its starts are past"
		case a.Tool != "" && in.listed && !slices.Contains(in.tools, a.Tool):
			o.Impossible = "the server lists no such tool"
		case a.Times > 0 && in.earlier[a.String()] >= a.Times:
			o.Impossible = "the ledger says that its times are used up"
		}
		all = append(all, o)
	}
	return all
}

// Applies reports whether a fault does anything in front of a real server, over HTTP or else on stdio.
func (f Fault) Applies(overHTTP bool) bool {
	if overHTTP {
		return !slices.Contains([]Kind{Banner, IgnoreEOF, IgnoreTerm, Grandchild, StderrFlood}, f.Kind)
	}
	return !behaviours()[f.Kind].needsHTTP
}

// noteTools learns the names on a page of the server's list.
func (in *injector) noteTools(reply []byte) {
	var page struct {
		Result struct {
			Tools      []struct{ Name string }
			NextCursor string
		}
	}
	if !in.tallied || json.Unmarshal(reply, &page) != nil || page.Result.Tools == nil {
		return
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, tool := range page.Result.Tools {
		if !slices.Contains(in.tools, tool.Name) {
			in.tools = append(in.tools, tool.Name)
		}
	}
	in.listed = in.listed || page.Result.NextCursor == ""
}
