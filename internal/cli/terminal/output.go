// Package terminal writes for people and asks them questions. It colours and
// escapes text only when a person is looking, and never queries the terminal.
package terminal

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"golang.org/x/term"

	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
)

const eraseLine = "\r\x1b[K"

// An Output is stdout or stderr. It remembers the first write that failed, so
// that printing need not be checked line by line. It is safe for concurrent use.
type Output struct {
	w        io.Writer
	fd       int
	terminal bool
	// escapes says that colour and cursor movement are welcome.
	escapes bool

	mu     sync.Mutex
	err    error
	status bool // a status line is showing
}

// NewOutput returns the Output that writes to w.
func NewOutput(w io.Writer) *Output {
	o := &Output{w: w}
	if f, ok := w.(*os.File); ok {
		o.fd, o.terminal = descriptor(f)
		o.escapes = o.terminal && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" && enableEscapes(o.fd)
	}
	return o
}

// descriptor reports whether f is a terminal. Unlike Fd, it leaves f's mode alone.
func descriptor(f *os.File) (fd int, terminal bool) {
	raw, err := f.SyscallConn()
	if err != nil || raw.Control(func(n uintptr) { fd = int(n) }) != nil {
		return 0, false
	}
	return fd, term.IsTerminal(fd)
}

// IsTerminal reports whether a person is looking.
func (o *Output) IsTerminal() bool { return o.terminal }

// Coloured reports whether Paint has any effect.
func (o *Output) Coloured() bool { return o.escapes }

// Width returns the terminal's columns, or zero when there is no limit.
func (o *Output) Width() int {
	if !o.terminal {
		return 0
	}
	width, _, _ := term.GetSize(o.fd)
	return max(width, 0)
}

// Write writes p as it is, in place of any status line.
func (o *Output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.err != nil {
		return 0, o.err
	}
	if o.status {
		o.status = false
		_, _ = io.WriteString(o.w, eraseLine)
	}
	var n int
	n, o.err = o.w.Write(p)
	return n, o.err
}

// Err returns the first error that a write met.
func (o *Output) Err() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.err
}

// Printf writes our own words. What others wrote must be made printable first.
func (o *Output) Printf(format string, args ...any) { _, _ = fmt.Fprintf(o, format, args...) }

// Line writes what a server wrote, with a line break at the end if there is none. It
// is made printable on a terminal, and elsewhere written byte for byte.
func (o *Output) Line(s string) {
	if o.terminal {
		s = printable.Text(s)
	}
	_, _ = io.WriteString(o, s)
	if !strings.HasSuffix(s, "\n") {
		o.Printf("\n")
	}
}

// Status shows a line until the next write or Status. It does nothing where the
// line could not be taken back.
func (o *Output) Status(s string) {
	if !o.escapes {
		return
	}
	if s != "" {
		s = o.Paint(Faint, Clip(printable.Line(s), o.Width()-1))
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if s != "" || o.status {
		_, _ = io.WriteString(o.w, eraseLine+s)
	}
	o.status = s != ""
}
