// Package stdioproxy is a stdio MCP server that passes everything to a gateway, and
// carries its client over to the next when that one goes.
package stdioproxy

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/service/control"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

const (
	// A gateway that dies is replaced at once, and then after waits that double from
	// firstWait. After maxRejoins only a request brings one back. One that lives for
	// steady clears the count.
	firstWait  = 500 * time.Millisecond
	maxRejoins = 5
	steady     = 30 * time.Second
	// lastWords is how long the gateway gets, beyond its drain_timeout, to finish.
	lastWords = 3 * time.Second
	// maxReused is the largest buffer that is kept from one long line for the next.
	maxReused = 4 << 20
)

// A Link is a stream of MCP to a gateway.
type Link interface {
	io.ReadWriteCloser
	CloseWrite() error
}

// Options say how to reach a gateway.
type Options struct {
	// Join returns a link, and starts a gateway if it has to.
	Join func(context.Context) (Link, control.Limits, error)
	// Note is told what becomes of gateways, for a person to read.
	Note func(text string)
}

// Run serves the client on in and out, until in ends and its requests have their
// answers, or ctx ends. It fails if there is no gateway to begin with, or if in or
// out does. A Read or a Write may then still be blocked.
func Run(ctx context.Context, in io.Reader, out io.Writer, opts Options) error {
	first, limits, err := opts.Join(ctx)
	if err != nil {
		return err
	}
	running, end := context.WithCancelCause(ctx)
	defer end(nil)
	f := &front{Options: opts, out: out, running: running, end: end, ledger: newLedger(jsonrpc.Quote("replay-" + rand.Text()))}
	f.wanted, f.unwanted = context.WithCancel(running)
	f.adopt(first)
	go func() {
		err := f.readClient(jsonrpc.NewLineReader(in, limits.MaxMessageBytes))
		f.drain(max(limits.DrainTimeout, 0) + lastWords)
		end(err)
	}()
	<-running.Done()
	if err := context.Cause(running); ctx.Err() == nil && !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

type front struct {
	Options
	running context.Context
	end     context.CancelCauseFunc
	// wanted ends when the client has no more use for a new gateway.
	wanted   context.Context
	unwanted context.CancelFunc

	// sending is held to write to a gateway or to join one, so a replay comes first.
	sending sync.Mutex
	writing sync.Mutex
	out     io.Writer

	mu      sync.Mutex // never held across I/O
	ledger  *ledger
	link    Link          // nil between gateways
	relayed chan struct{} // closed when all from the latest link has reached the client
	rejoins int
	stopped bool // the last gateway left on purpose
}

func (f *front) write(lines []byte) {
	if len(lines) == 0 {
		return
	}
	f.writing.Lock()
	defer f.writing.Unlock()
	if _, err := f.out.Write(lines); err != nil {
		f.end(fmt.Errorf("writing to the client: %w", err))
	}
}

func (f *front) readClient(lines *jsonrpc.LineReader) error {
	for f.running.Err() == nil {
		line, err := lines.Next()
		if over, ok := errors.AsType[*jsonrpc.TooLargeError](err); ok {
			m, _ := jsonrpc.Parse(over.Head, 0)
			if !isRequest(m) {
				m.ID = nil
			}
			f.write(append(jsonrpc.AppendError(nil, m.ID, jsonrpc.CodeInvalidRequest, over.Error(), nil), '\n'))
			continue
		}
		if err != nil {
			return fmt.Errorf("reading from the client: %w", err)
		}
		if line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff"))); len(line) > 0 {
			f.forward(line)
		}
	}
	return nil
}

// forward sends a line once. If there is no gateway to take it, it is refused.
func (f *front) forward(line []byte) {
	f.sending.Lock()
	defer f.sending.Unlock()
	cause := control.ErrNone
	f.mu.Lock()
	if f.link == nil && asks(line) {
		f.mu.Unlock()
		if err := f.join(); err != nil {
			cause = err
		}
		f.mu.Lock()
	}
	link, before := f.link, f.ledger.serial
	line = f.ledger.sent(line)
	var refusals []byte
	if link == nil {
		refusals = f.ledger.abandon(unsent(cause), func(r *request) bool { return r.serial <= before })
	}
	f.mu.Unlock()

	f.write(refusals)
	if link != nil && line != nil {
		_, _ = link.Write(append(line, '\n')) // if it has gone, its reader finds out
	}
}

// asks reports whether a line needs a gateway.
func asks(line []byte) bool {
	m, err := jsonrpc.Parse(line, 0)
	return err != nil || isRequest(m) && m.Method != "ping"
}

func unsent(cause error) *messages.Error {
	return &messages.Error{
		Kind: messages.Unavailable, RetrySafe: true,
		Cause: "the request was not sent: " + cause.Error(), Next: "Run `hermes-mcp doctor`.",
	}
}

// join needs f.sending.
func (f *front) join() error {
	link, _, err := f.Join(f.wanted)
	if err != nil {
		if f.wanted.Err() == nil {
			f.Note(err.Error())
		}
		return err
	}
	if replay := f.adopt(link); len(replay) > 0 {
		_, _ = link.Write(replay)
	}
	return nil
}

// adopt starts to relay a link, and returns what it must be sent first.
func (f *front) adopt(link Link) (replay []byte) {
	f.mu.Lock()
	defer f.mu.Unlock()
	relayed := make(chan struct{})
	f.link, f.relayed, f.stopped = link, relayed, false
	go func() {
		began := time.Now()
		keep := context.AfterFunc(f.running, func() { _ = link.Close() })
		stopped := f.readGateway(link)
		keep()
		_ = link.Close()
		f.lose(stopped, time.Since(began))
		close(relayed)
		f.rejoin()
	}()
	return f.ledger.replay()
}

// readGateway relays whole lines, and reports whether the gateway left on purpose.
func (f *front) readGateway(link Link) (stopped bool) {
	reader := bufio.NewReaderSize(link, 64<<10)
	var long []byte
	for {
		if cap(long) > maxReused {
			long = nil
		}
		line, err := reader.ReadSlice('\n')
		if errors.Is(err, bufio.ErrBufferFull) {
			for long = append(long[:0], line...); errors.Is(err, bufio.ErrBufferFull); {
				line, err = reader.ReadSlice('\n')
				long = append(long, line...)
			}
			line = long
		}
		if err != nil || string(line) == control.StoppedNotification {
			return err == nil
		}
		f.mu.Lock()
		lines := f.ledger.received(line)
		f.mu.Unlock()
		f.write(lines)
	}
}

// lose answers the calls that went down with a gateway.
func (f *front) lose(stopped bool, lived time.Duration) {
	why := &messages.Error{
		Kind: messages.OutcomeUnknown, Cause: "the gateway ended before it answered",
		Next: "Check what it did before you repeat it.",
	}
	f.mu.Lock()
	f.link, f.stopped = nil, stopped
	if lived >= steady {
		f.rejoins = 0
	}
	failures := f.ledger.abandon(why, func(r *request) bool {
		return r.isSetup() && !f.ledger.ended && (r.granted || !stopped)
	})
	f.mu.Unlock()
	f.write(failures)

	switch {
	case f.wanted.Err() != nil:
	case stopped:
		f.Note("the gateway has stopped; the next request starts another")
	default:
		f.Note("the gateway has gone; joining another")
	}
}

// rejoin replaces a gateway that died, unless a request does so first.
func (f *front) rejoin() {
	for cause := errors.New("the gateway keeps ending"); cause != nil; {
		f.mu.Lock()
		if f.link != nil || f.stopped {
			f.mu.Unlock()
			return
		}
		tries := f.rejoins
		if f.rejoins++; tries >= maxRejoins {
			failures := f.ledger.abandon(unsent(cause), func(r *request) bool { return r.granted })
			f.mu.Unlock()
			f.write(failures)
			return
		}
		f.mu.Unlock()

		select {
		case <-time.After(firstWait * time.Duration(1<<tries/2)):
		case <-f.wanted.Done():
			return
		}
		f.sending.Lock()
		f.mu.Lock()
		needed := f.link == nil && !f.stopped && f.wanted.Err() == nil
		f.mu.Unlock()
		if cause = nil; needed {
			cause = f.join()
		}
		f.sending.Unlock()
	}
}

// drain passes on the end of the client's input, and waits for the last answers.
func (f *front) drain(limit time.Duration) {
	f.unwanted()
	f.sending.Lock()
	defer f.sending.Unlock()
	f.mu.Lock()
	f.ledger.ended = true
	link, relayed := f.link, f.relayed
	f.mu.Unlock()
	if link != nil {
		_ = link.CloseWrite()
	}
	select {
	case <-relayed:
	case <-time.After(limit):
	}
}
