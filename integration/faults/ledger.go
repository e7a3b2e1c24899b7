package faults

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"
	"time"
	"unicode/utf8"
)

// An Event is a sort of ledger entry.
type Event string

// The events, with what [Entry.Name] and [Entry.Detail] hold. Only a scripted server
// records Effect and Busiest.
const (
	Started   Event = "start"      // the server started
	Called    Event = "call"       // a tools/call reached it: the tool, the arguments
	Replied   Event = "reply"      // it answered a tagged call with a result: the tool, the result's [Digest]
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
	InFlight int       `json:"inFlight,omitempty"`
	// Tag is a call's tag (see [TagKey]), or tells apart the faults that came from a [Board].
	Tag string `json:"tag,omitempty"`
}

// TagKey is the key in a call's _meta whose string value the ledger records, with the call and
// with its reply. It lets a client follow one call to a server that knows nothing of faults.
const TagKey = "faults/tag"

// Digest identifies a result by its bytes. A line break counts as a space.
func Digest(result []byte) string {
	sum := sha256.Sum256([]byte(oneLine(string(result))))
	return hex.EncodeToString(sum[:8])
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
		_ = appendLine(r.path, []byte(encode(e)+"\n"))
	}
}

// appendLine makes one write, so that the lines of several processes do not mix. It holds no
// descriptor between entries, which would upset a leak check or the removal of the folder.
func appendLine(path string, line []byte) error {
	file, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(line)
	return errors.Join(err, file.Close())
}

// history checks that the file can be written, and returns the starts and faults of earlier processes.
func (r *recorder) history() (Ledger, error) {
	if r.path == "" {
		return nil, nil
	}
	if err := appendLine(r.path, nil); err != nil {
		return nil, fmt.Errorf("ledger: %w", err)
	}
	return readLedger(r.path, func(line []byte) bool {
		return bytes.HasPrefix(line, []byte(`{"event":"`+Started)) || bytes.HasPrefix(line, []byte(`{"event":"`+Fired))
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
		r.record(Entry{Event: Called, Name: m.params.Name, Detail: brief(m.params.Arguments), Tag: m.params.Meta.Tag})
	case methodCancelled:
		r.record(Entry{Event: Cancelled, Name: string(m.params.RequestID), Detail: m.params.Reason})
	default:
		r.record(Entry{Event: Received, Name: m.Method, Detail: brief(m.Params)})
	}
}

// departure records the reply to a tagged call, before any fault has touched it. Text that is
// not UTF-8 has no digest, since a client cannot pass it on as it is.
func (r *recorder) departure(call *message, frame []byte) {
	if tag := call.params.Meta.Tag; tag != "" && r.enabled() {
		if result := parseMessage(frame).Result; result != nil && utf8.Valid(result) {
			r.record(Entry{Event: Replied, Name: call.params.Name, Detail: Digest(result), Tag: tag})
		}
	}
}
