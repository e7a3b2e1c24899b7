package history

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	fastjson "github.com/segmentio/encoding/json"

	"github.com/hermes-mcp/hermes-mcp/internal/monitor/calllog"
	"github.com/hermes-mcp/hermes-mcp/internal/util/logfile"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

// An Entry is a call, or else an event. Those have only the fields of [calllog.Event].
type Entry struct {
	calllog.Line
	Event    string `json:"event,omitempty"`
	Instance string `json:"instance,omitempty"`
	// Raw is the line as it is stored.
	Raw string `json:"-"`
}

// IsCall reports whether the entry is not an event.
func (e *Entry) IsCall() bool { return e.Event == "" }

// Failed reports whether a call had an error, its tool's or any other.
func (e *Entry) Failed() bool {
	return e.IsCall() && e.Outcome != "ok" && e.Outcome != "input_required"
}

// Subject names what was called: a tool by its server's own name for it, if it has one.
func (e *Entry) Subject() string { return cmp.Or(e.Tool, e.Name, e.Method) }

// A Reader returns the entries of some histories, each once, while others write them. The
// zero value is ready to use.
type Reader struct {
	// Later counts the lines that were passed over since a later release wrote them, and Damaged
	// those that cannot be read, such as the last of a writer that was killed.
	Later, Damaged int

	files map[string]*logfile.Reader
}

// Next returns what the files have gained, oldest first. At first that is all that is kept.
func (r *Reader) Next(files ...string) (entries []Entry, err error) {
	if r.files == nil {
		r.files = map[string]*logfile.Reader{}
	}
	for _, file := range files {
		if r.files[file] == nil {
			r.files[file] = &logfile.Reader{Path: file}
		}
		lines, failed := r.files[file].Next()
		entries, err = r.parse(entries, lines), errors.Join(err, failed)
	}
	// A call is written when it ends, and shown where it began.
	slices.SortStableFunc(entries, func(a, b Entry) int { return a.Time.Compare(b.Time) })
	return entries, err
}

func (r *Reader) parse(entries []Entry, lines []string) []Entry {
	entries = slices.Grow(entries, len(lines))
	for _, line := range lines {
		if strings.TrimSpace(line) == "" {
			continue
		}
		data, e := []byte(line), Entry{Raw: line}
		err := fastjson.Unmarshal(data, &e)
		if err != nil && json.Valid(data) { // A later version may have another shape.
			_ = json.Unmarshal(jsonrpc.Get(data, "version"), &e.Version)
		}
		switch {
		case e.Version > version:
			r.Later++
		case err != nil, e.Version != version:
			r.Damaged++
		default:
			entries = append(entries, e)
		}
	}
	return entries
}
