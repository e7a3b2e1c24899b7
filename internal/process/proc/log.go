package proc

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
	"github.com/hermes-mcp/hermes-mcp/internal/util/logfile"
	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
)

const (
	// tailLines are kept in memory for each server.
	tailLines = 200
	// maxLineBytes of a line are kept.
	maxLineBytes = 2 << 10
	// maxRawBytes of a line are shown to the redactor, so that it sees the whole
	// of a secret that lies across the cut.
	maxRawBytes = 8 << 10
)

// A Log keeps one server's stderr across its restarts: the last lines in memory,
// and the rest in a file that other processes may be writing too. It holds no
// descriptor and runs no goroutine.
type Log struct {
	file   logfile.Writer
	redact func(string) string
	tail   tail
	closed atomic.Bool
}

// NewLog returns a log that appends to path, or to no file if path is empty. At
// maxBytes, if that is positive, the file is renamed to path.1. redact, which may
// be nil, is given each line before it is kept, and may be called concurrently.
func NewLog(path string, maxBytes int, redact func(string) string) *Log {
	if redact == nil {
		redact = func(line string) string { return line }
	}
	return &Log{file: logfile.Writer{Path: path, MaxBytes: maxBytes}, redact: redact, tail: tail{limit: tailLines}}
}

// Tail returns the last n lines, oldest first. It never waits for the disk.
func (l *Log) Tail(n int) []string { return l.tail.get(n) }

// Note adds a line of our own among the server's.
func (l *Log) Note(text string) {
	line := l.clean("[" + text + "]")
	l.tail.add(line)
	_ = l.write([]string{line}) // The capture reports a log that cannot be written.
}

// Close stops the writing of the file. Tail still works.
func (l *Log) Close() { l.closed.Store(true) }

func banner(cmd Command, pid int, now time.Time) string {
	return fmt.Sprintf("===== %s started %s, pid %d =====", now.Format(time.RFC3339), filepath.Base(cmd.Path), pid)
}

// colour matches the escape sequences that style text.
var colour = lazy.Regexp(`\x1b\[[0-9;]*m`)

// clean makes a line fit to keep. A line of maxRawBytes is taken to be cut short.
func (l *Log) clean(raw string) string {
	cut := len(raw) >= maxRawBytes
	if strings.Contains(raw, "\x1b") {
		raw = colour().ReplaceAllString(raw, "") // first, as one may lie inside a secret
	}
	var line string
	err := task.Try(func() error {
		line = l.redact(raw)
		return nil
	})
	if err != nil {
		return "[a line was not logged: hiding its secrets caused a panic]"
	}
	if cut {
		// An end that the redactor left alone may be the first part of a secret.
		line = line[:len(line)-min(commonSuffix(line, raw), maxRawBytes-maxLineBytes)]
	}
	line = printable.Text(line)
	if cut || len(line) > maxLineBytes {
		return shorten(line, maxLineBytes)
	}
	return line
}

func commonSuffix(a, b string) int {
	n := 0
	for n < min(len(a), len(b)) && a[len(a)-1-n] == b[len(b)-1-n] {
		n++
	}
	return n
}

func shorten(line string, limit int) string {
	return strings.ToValidUTF8(line[:min(len(line), limit)], "") + "…"
}

// write appends lines in one piece.
func (l *Log) write(lines []string) error {
	if l.file.Path == "" || len(lines) == 0 || l.closed.Load() {
		return nil
	}
	_, err := l.file.Write([]byte(strings.Join(lines, "\n") + "\n"))
	return err
}

// A tail keeps the last lines that it was given.
type tail struct {
	limit int
	mu    sync.Mutex
	lines []string
}

func (t *tail) add(lines ...string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lines = append(t.lines, lastOf(lines, t.limit)...)
	t.lines = slices.Delete(t.lines, 0, max(0, len(t.lines)-t.limit))
}

func (t *tail) get(n int) []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(lastOf(t.lines, max(n, 0)))
}

func lastOf(lines []string, n int) []string { return lines[max(0, len(lines)-n):] }
