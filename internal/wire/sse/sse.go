// Package sse reads server-sent events.
package sse

import (
	"bytes"
	"errors"
	"io"
	"strconv"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

// ContentType is the media type of an event stream.
const ContentType = "text/event-stream"

// An Event is one event that has data.
type Event struct {
	// Name is empty for the default, "message".
	Name string
	Data []byte
}

// A Position is where a stream can be taken up again, and how soon. It lasts from
// one connection to the next.
type Position struct {
	// LastID is the id of the last whole event, with or without data.
	LastID string
	// Retry is the last wait that the server asked for before a reconnect.
	Retry time.Duration
}

// A Reader reads the events of one connection.
type Reader struct {
	Position

	lines    *jsonrpc.LineReader
	max      int
	id       string // of the event being read
	started  bool
	skipping bool // inside an event that was refused
}

// NewReader reads events with at most maxBytes of data.
func NewReader(r io.Reader, maxBytes int) *Reader {
	lines := jsonrpc.NewLineReader(&lineEnds{r: r}, maxBytes+len("data: "))
	lines.Exact = true
	return &Reader{lines: lines, max: maxBytes}
}

// Next returns the next event with data, which the caller owns. An event that
// the end of the stream cut short comes with the stream's error. One over the
// limit gives a [*jsonrpc.TooLargeError], and the reader stays usable.
func (r *Reader) Next() (Event, error) {
	var e Event
	for {
		line, err := r.lines.Next()
		if large, ok := errors.AsType[*jsonrpc.TooLargeError](err); ok {
			name, value := field(large.Head)
			if r.skipping || string(name) != "data" {
				continue
			}
			return Event{}, r.tooLarge(append(e.Data, value...))
		}
		if err != nil {
			return e, err
		}
		if !r.started {
			line, r.started, r.id = bytes.TrimPrefix(line, []byte("\uFEFF")), true, r.LastID
		}
		if len(line) == 0 {
			r.LastID, r.skipping = r.id, false
			if len(e.Data) > 0 {
				return e, nil
			}
			e = Event{}
			continue
		}
		r.apply(&e, line)
		if len(e.Data) > r.max {
			return Event{}, r.tooLarge(e.Data)
		}
	}
}

// Skip discards the rest of the line that made an event too large, and returns
// its last bytes.
func (r *Reader) Skip() []byte { return r.lines.Skip() }

func (r *Reader) apply(e *Event, line []byte) {
	switch name, value := field(line); string(name) {
	case "data":
		switch {
		case r.skipping:
		case e.Data == nil:
			e.Data = value
		default:
			e.Data = append(append(e.Data, '\n'), value...)
		}
	case "event":
		e.Name = string(value)
		if e.Name == "message" {
			e.Name = ""
		}
	case "id":
		// The id goes back in a header, which cannot hold control characters.
		if !bytes.ContainsFunc(value, func(r rune) bool { return r < ' ' || r == 0x7f }) {
			r.id = string(value)
		}
	case "retry":
		if ms, err := strconv.ParseUint(string(value), 10, 32); err == nil {
			r.Retry = time.Duration(ms) * time.Millisecond
		}
	}
}

func (r *Reader) tooLarge(data []byte) error {
	r.skipping = true
	return &jsonrpc.TooLargeError{Limit: r.max, Head: bytes.Clone(data[:min(len(data), 1024)])}
}

func field(line []byte) (name, value []byte) {
	name, value, _ = bytes.Cut(line, []byte(":"))
	return name, bytes.TrimPrefix(value, []byte(" "))
}

// lineEnds turns CR and CRLF, which may also end a line, into LF.
type lineEnds struct {
	r       io.Reader
	afterCR bool
}

func (l *lineEnds) Read(p []byte) (int, error) {
	n, err := l.r.Read(p)
	kept := 0
	if !l.afterCR {
		kept = bytes.IndexByte(p[:n], '\r')
		if kept < 0 {
			return n, err
		}
	}
	for _, c := range p[kept:n] {
		repeat := l.afterCR && c == '\n'
		l.afterCR = c == '\r'
		if l.afterCR {
			c = '\n'
		}
		if !repeat {
			p[kept] = c
			kept++
		}
	}
	return kept, err
}
