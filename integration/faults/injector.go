package faults

import (
	"cmp"
	"slices"
	"sync"
	"time"
)

// An injector holds a plan's state over all the starts of a server.
type injector struct {
	seed   uint64
	ledger *recorder
	board  boardReader
	// earlier counts the firings in earlier processes, by a fault's id on the board or its text.
	earlier map[string]int
	// first is the number of the first start in this process.
	first int
	// proxy says that the server is remote, and tallied that there is a [Tally].
	proxy, tallied bool

	mu     sync.Mutex
	armed  []*armed
	starts int
	// tools are those that the server has listed, and listed says that it has got to the end.
	tools  []string
	listed bool
}

// An armed fault counts its firings, under the injector's lock.
type armed struct {
	Fault
	behaviour
	id    string // on the board, if it came from there
	fired int
	// acted is how often it has had its effect in this process, and seen how many messages matched.
	acted, seen int
}

func newInjector(p Plan, remember bool) (*injector, error) {
	in := &injector{seed: p.Seed, ledger: &recorder{path: p.Ledger, remember: remember}}
	history, err := in.ledger.history()
	if err != nil {
		return nil, err
	}
	in.starts = history.Count(Started)
	in.first = in.starts + 1
	in.earlier = map[string]int{}
	for _, e := range history.Of(Fired) {
		in.earlier[cmp.Or(e.Tag, e.Detail)]++
	}
	in.board.board, in.board.armed = p.Board, map[string]*armed{}
	for _, f := range p.Faults {
		in.arm(f, "")
	}
	if p.Tally != nil {
		in.tallied = true
		p.Tally.injector.Store(in)
	}
	return in, nil
}

func (in *injector) arm(f Fault, id string) *armed {
	a := &armed{Fault: f, behaviour: behaviours()[f.Kind], id: id, fired: in.earlier[cmp.Or(id, f.String())]}
	in.mu.Lock()
	defer in.mu.Unlock()
	in.armed = append(in.armed, a)
	return a
}

func (in *injector) disarm(a *armed) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.armed = slices.DeleteFunc(in.armed, func(other *armed) bool { return other == a })
}

func (in *injector) all() []*armed {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.Clone(in.armed)
}

// dueAtStart returns those of the faults that act at the start of l.
func (in *injector) dueAtStart(inc *incarnation, among []*armed) []*armed {
	in.mu.Lock()
	defer in.mu.Unlock()
	var due []*armed
	for _, a := range among {
		if a.atStart != nil && a.draw(inc) {
			due = append(due, a)
		}
	}
	return due
}

// dueOn counts a message and returns the faults that it sets off.
func (in *injector) dueOn(inc *incarnation, m *message, overHTTP bool) []*armed {
	in.mu.Lock()
	defer in.mu.Unlock()
	var due []*armed
	for _, a := range in.armed {
		if a.onMessage == nil || a.needsHTTP && !overHTTP || !a.matches(m) {
			continue
		}
		inc.matched[a]++
		a.seen++
		age := time.Since(inc.began)
		if a.Nth.contains(inc.matched[a]) && age >= a.After && (a.Until == 0 || age < a.Until) && a.draw(inc) {
			due = append(due, a)
		}
	}
	return due
}

func (a *armed) matches(m *message) bool {
	if a.Tool != "" {
		return m.Method == methodCall && m.params.Name == a.Tool
	}
	if a.Kind == Flap && m.Method != methodListTools && m.Method != methodCall {
		return false // It does nothing to the others, so they are not firings.
	}
	method := cmp.Or(a.Method, a.method)
	return method == anyMethod || method == m.Method
}

// draw decides the conditions that every kind has, and counts a firing if they hold.
func (a *armed) draw(inc *incarnation) bool {
	if !a.Start.contains(inc.number) || a.Times > 0 && a.fired >= a.Times {
		return false
	}
	if a.Probability > 0 && inc.random.Float64() >= a.Probability {
		return false
	}
	a.fired++
	return true
}

func (in *injector) recordFiring(a *armed) {
	in.mu.Lock()
	a.acted++
	in.mu.Unlock()
	in.ledger.record(Entry{Event: Fired, Name: string(a.Kind), Detail: a.String(), Tag: a.id})
}
