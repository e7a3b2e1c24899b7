package terminal

import (
	"bufio"
	"context"
	"io"
	"os"
	"strings"
	"sync"
)

// A Prompter asks a person questions, a line at a time. Only Secret changes the
// terminal's mode, so otherwise there is nothing to restore however the program ends.
type Prompter struct {
	in       *bufio.Reader
	out      *Output
	fd       int
	terminal bool

	mu sync.Mutex
	// pending is a read that its question gave up on. The next question takes it over.
	pending chan answer
}

type answer struct {
	line string
	err  error
}

// NewPrompter returns a Prompter that asks on out and reads from in. It reads
// nothing until it asks.
func NewPrompter(in io.Reader, out *Output) *Prompter {
	p := &Prompter{in: bufio.NewReader(in), out: out}
	if f, ok := in.(*os.File); ok {
		p.fd, p.terminal = descriptor(f)
	}
	return p
}

// Interactive reports whether a person can both see a question and answer it.
func (p *Prompter) Interactive() bool { return p.terminal && p.out.IsTerminal() }

// Ask shows a prompt, which must be printable, and returns the line that is
// typed, without its line break. The end of input is io.EOF.
func (p *Prompter) Ask(ctx context.Context, prompt string) (string, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return "", err
	}
	p.out.Printf("%s", prompt)
	if p.pending == nil {
		p.pending = make(chan answer, 1)
		go func(to chan<- answer) {
			line, err := p.in.ReadString('\n')
			to <- answer{line, err}
		}(p.pending)
	}
	select {
	case <-ctx.Done():
		p.out.Printf("\n")
		return "", ctx.Err()
	case a := <-p.pending:
		p.pending = nil
		if a.err != nil || !p.terminal {
			p.out.Printf("\n") // No line break was echoed.
		}
		if a.line == "" {
			return "", a.err
		}
		return strings.TrimRight(a.line, "\r\n"), nil
	}
}

// Confirm asks a question, to which anything but a yes is a no.
func (p *Prompter) Confirm(ctx context.Context, question string) bool {
	line, _ := p.Ask(ctx, question+" [y/N] ")
	line = strings.ToLower(strings.TrimSpace(line))
	return line == "y" || line == "yes"
}
