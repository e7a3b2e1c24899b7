package chaos

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/internal/process/usage"
	"github.com/hermes-mcp/hermes-mcp/internal/util/redact"
	"github.com/hermes-mcp/hermes-mcp/internal/util/store"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A history is all that was observed in a run. The checks read nothing else.
type history struct {
	// The tree is launched, the clock begins once it is up, and the run ends just
	// before it is closed.
	launched, began, ended time.Time
	servers                []*record
	// ailing says why each server had not recovered at the end, if it had not.
	ailing   []string
	panics   []string
	warnings []Warning
	secrets  *redact.Redactor

	orphans    []string
	zombies    []int
	hostKilled bool

	before, after Usage
	usage         []Usage
}

// A record is the history of one server.
type record struct {
	config.Server
	// targeted reports that a fault was aimed at it.
	targeted bool
	calls    []call
	events   []messages.Event
	acts     []act
	ledger   faults.Ledger
	// refused counts, by tag, the calls that the real server turned away unrun.
	refused map[string]int
	// held has what its processes held, by the front of each start.
	held map[int][]usage.Sample
	// log is its stderr as we logged it.
	log string
}

// collect completes the history from disk.
func (r *run) collect() error {
	h := &r.history
	h.secrets = r.stage.secrets()
	byName := map[string]*record{}
	h.warnings = r.warnings.all()
	for _, s := range r.stage.servers {
		rec := &record{Server: s.entry, held: s.held}
		var err error
		if rec.ledger, err = faults.ReadLedger(s.plan.Ledger); err != nil {
			return err
		}
		if s.upstream != nil {
			rec.refused = s.upstream.refusals()
		}
		log, _ := os.ReadFile(filepath.Join(r.stage.stateDir(), "logs", store.Name(rec.Name)+".log")) // A remote server has none.
		rec.log = string(log)
		h.servers, byName[rec.Name] = append(h.servers, rec), rec
	}
	for _, b := range r.blows {
		h.servers[b.server].targeted = true
	}
	return errors.Join(
		r.calls.each(func(c call) { h.servers[c.Server].calls = append(h.servers[c.Server].calls, c) }),
		r.acts.each(func(a act) { h.servers[a.Server].acts = append(h.servers[a.Server].acts, a) }),
		r.events.each(func(ev messages.Event) {
			if ev.Kind == messages.Panicked {
				h.panics = append(h.panics, ev.Cause)
			}
			if rec := byName[ev.Server]; rec != nil && ev.State != messages.Stopped {
				rec.events = append(rec.events, ev)
			}
		}),
	)
}

// byTag returns the ledger's entries of one event, by the tag of their call.
func (r *record) byTag(event faults.Event) map[string]faults.Ledger {
	found := map[string]faults.Ledger{}
	for _, e := range r.ledger {
		if e.Event == event && e.Tag != "" {
			found[e.Tag] = append(found[e.Tag], e)
		}
	}
	return found
}

func (r *record) times(s state) (n int) {
	for _, ev := range r.events {
		if stateOf(ev) == s {
			n++
		}
	}
	return n
}

// harmedAt returns when faults fired and signals were sent, in order.
func (r *record) harmedAt() (times []time.Time) {
	for _, e := range r.ledger.Of(faults.Fired) {
		times = append(times, e.Time)
	}
	for _, a := range r.acts {
		if a.Signal == kill || a.Signal == stop {
			times = append(times, a.Time)
		}
	}
	slices.SortFunc(times, time.Time.Compare)
	return times
}

// outages returns how long each stretch from one ready connection to the next took.
func (r *record) outages() (lengths []time.Duration) {
	var up bool
	var down time.Time
	for _, ev := range r.events {
		switch {
		case ev.Kind != messages.StateChanged, ev.State == messages.Draining:
		case ev.State == messages.Ready:
			if !down.IsZero() {
				lengths = append(lengths, ev.Time.Sub(down))
			}
			up, down = true, time.Time{}
		case up && ev.State != messages.Idle:
			up, down = false, ev.Time
		default:
			up = false
		}
	}
	return lengths
}
