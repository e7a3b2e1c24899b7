package terminal

import (
	"context"
	"errors"
	"io"

	"golang.org/x/term"
)

// ReadContext returns what read does, or returns early when ctx ends, so that Ctrl-C
// works while a pipe or a terminal is silent. read is then left running.
func ReadContext(ctx context.Context, read func() ([]byte, error)) ([]byte, error) {
	var data []byte
	done := make(chan error, 1)
	go func() {
		var err error
		data, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return data, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Secret returns the next line of input. A terminal shows the prompt and not the line.
func (p *Prompter) Secret(ctx context.Context, prompt string) (string, error) {
	read := func() ([]byte, error) {
		line, err := p.in.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			err = nil
		}
		return line, err
	}
	if p.terminal {
		state, err := term.GetState(p.fd)
		if err != nil {
			return "", err
		}
		// After an interrupt the read is still running, with the echo off.
		defer func() {
			_ = term.Restore(p.fd, state)
			p.out.Printf("\n")
		}()
		p.out.Printf("%s", prompt)
		read = func() ([]byte, error) { return term.ReadPassword(p.fd) }
	}
	line, err := ReadContext(ctx, read)
	return string(line), err
}
