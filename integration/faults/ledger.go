package faults

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"
	"time"
)

// An Event is a sort of ledger entry.
type Event string

// The events, with what [Entry.Name] and [Entry.Detail] hold. Only a scripted server
// records Effect and Busiest.
const (
	Started   Event = "start"      // the server started
	Called    Event = "call"       // a tools/call reached it: the tool, the arguments
	Cancelled Event = "cancelled"  // a request was cancelled: the request's id, the reason
	Received  Event = "received"   // any other request or notification reached it: the method, the params
	Effect    Event = "effect"     // a tool had its side effect: "effect" or "die", the text argument
	Busiest   Event = "busiest"    // more calls are in flight than ever before in this start
	Spawned   Event = "grandchild" // it started a grandchild, whose id is Entry.PID
	Fired     Event = "fault"      // a fault fired: its kind, its text form
)

// An Entry is one thing that happened to a server.
type Entry struct {
	Event    Event     `json:"event"`
	Time     time.Time `json:"time"`
	PID      int       `json:"pid"`
	Name     string    `json:"name,omitempty"`
	Detail   string    `json:"detail,omitempty"` // at most 4 KiB
	InFlight int       `json:"in_flight,omitempty"`
}

const maxDetail = 4 << 10

// A Ledger is what has happened to a server over all its starts, oldest first.
type Ledger []Entry

// ReadLedger reads the file named by [Script.Ledger] or [Plan.Ledger], which may still be
// growing. A file that does not exist yet is an empty ledger.
func ReadLedger(path string) (Ledger, error) {
	return readLedger(path, func([]byte) bool { return true })
}

func readLedger(path string, wanted func(line []byte) bool) (Ledger, error) {
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var ledger Ledger
	for line := range bytes.Lines(data) {
		if !bytes.HasSuffix(line, []byte("\n")) || !wanted(line) {
			continue
		}
		var e Entry
		if err := json.Unmarshal(line, &e); err != nil {
			return nil, fmt.Errorf("ledger %s: %w", path, err)
		}
		ledger = append(ledger, e)
	}
	return ledger, nil
}

// Of returns the entries of an event; given names, only those with one of them.
func (l Ledger) Of(event Event, names ...string) Ledger {
	var found Ledger
	for _, e := range l {
		if e.Event == event && (len(names) == 0 || slices.Contains(names, e.Name)) {
			found = append(found, e)
		}
	}
	return found
}

// Count returns how many entries [Ledger.Of] would.
func (l Ledger) Count(event Event, names ...string) int { return len(l.Of(event, names...)) }

// MostInFlight returns the most tool calls that one start was running at the same time.
func (l Ledger) MostInFlight() int {
	most := 0
	for _, e := range l {
		most = max(most, e.InFlight)
	}
	return most
}

// A recorder writes entries to a file, to memory, to both or to neither.
type recorder struct {
	path     string
	remember bool

	mu      sync.Mutex
	entries Ledger
}

func (r *recorder) enabled() bool { return r.remember || r.path != "" }

func (r *recorder) record(e Entry) {
	if !r.enabled() {
		return
	}
	e.Time, e.Detail = time.Now(), e.Detail[:min(len(e.Detail), maxDetail)]
	if e.PID == 0 {
		e.PID = os.Getpid()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.remember {
		r.entries = append(r.entries, e)
	}
	if r.path != "" {
		// The file was writable when the server began. If it no longer is, its test has ended.
		_ = r.appendToFile([]byte(encode(e) + "\n"))
	}
}

// appendToFile makes one write, so that the lines of several processes do not mix. It holds no
// descriptor between entries, which would upset a leak check or the removal of the folder.
func (r *recorder) appendToFile(line []byte) error {
	file, err := os.OpenFile(r.path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return fmt.Errorf("ledger: %w", err)
	}
	_, err = file.Write(line)
	return errors.Join(err, file.Close())
}

// history checks that the file can be written, and returns what earlier processes left there, calls aside.
func (r *recorder) history() (Ledger, error) {
	if r.path == "" {
		return nil, nil
	}
	if err := r.appendToFile(nil); err != nil {
		return nil, err
	}
	return readLedger(r.path, func(line []byte) bool {
		return !bytes.HasPrefix(line, []byte(`{"event":"`+Called)) // the bulk of a long run
	})
}

func (r *recorder) snapshot() Ledger {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.entries)
}

// arrival records a message that has reached the server.
func (r *recorder) arrival(m *message) {
	if !r.enabled() || m.Method == "" {
		return
	}
	brief := func(raw []byte) string { return string(raw[:min(len(raw), maxDetail)]) }
	switch m.Method {
	case methodCall:
		r.record(Entry{Event: Called, Name: m.params.Name, Detail: brief(m.params.Arguments)})
	case methodCancelled:
		r.record(Entry{Event: Cancelled, Name: string(m.params.RequestID), Detail: m.params.Reason})
	default:
		r.record(Entry{Event: Received, Name: m.Method, Detail: brief(m.Params)})
	}
}
