package transports_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/transports"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	allCapabilities = `{"tools":{"listChanged":true},"logging":{},"resources":{"subscribe":true}}`
	legacyHello     = `{"protocolVersion":"2025-06-18","capabilities":` + allCapabilities + `,"serverInfo":{"name":"peer"}}`
	modernHello     = `{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{},"resources":{"subscribe":true}}}`
)

// bubble runs a subtest on a fake clock.
func bubble(t *testing.T, name string, f func(*testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { synctest.Test(t, f) })
}

// A message is what a test server reads.
type message struct {
	ID, Params, Result, Error json.RawMessage
	Method                    string
}

func (m message) reply(result string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, m.ID, result)
}

func (m message) reject(code int, text string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":%q}}`, m.ID, code, text)
}

// expand puts the message's id in place of $ID.
func (m message) expand(text string) string { return strings.ReplaceAll(text, "$ID", string(m.ID)) }

// A peer is the server's end of a stream, driven line by line.
type peer struct {
	testing.TB
	net.Conn
	lines *bufio.Reader
}

func pipe(t testing.TB) (net.Conn, *peer) {
	ours, theirs := net.Pipe()
	return ours, &peer{TB: t, Conn: theirs, lines: bufio.NewReader(theirs)}
}

// expect reads one message, which has no method if it is an answer.
func (p *peer) expect(method string) (m message) {
	p.Helper()
	line, err := p.lines.ReadBytes('\n')
	if err != nil || json.Unmarshal(line, &m) != nil || m.Method != method {
		p.Errorf("the server read %.200q, %v; want method %q", line, err, method)
	}
	return m
}

func (p *peer) say(text string) { _, _ = io.WriteString(p.Conn, text+"\n") } // a loss shows at the other end

func (p *peer) greet(hello string) {
	if strings.Contains(hello, "supportedVersions") {
		p.say(p.expect("server/discover").reply(hello))
		return
	}
	p.say(p.expect("initialize").reply(hello))
	p.expect("notifications/initialized")
}

// dial connects to a new peer for each script.
func dial(t *testing.T, opts transports.Options, scripts ...func(*peer)) (*transports.Conn, error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	c, err := transports.Stdio(ctx, func(context.Context) (io.ReadWriteCloser, error) {
		if len(scripts) == 0 {
			t.Error("one connection too many")
			return nil, io.ErrClosedPipe
		}
		stream, p := pipe(t)
		go scripts[0](p)
		scripts = scripts[1:]
		return stream, nil
	}, opts)
	if len(scripts) > 0 {
		t.Errorf("%d connections too few", len(scripts))
	}
	return closeLater(t, c, err)
}

func closeLater(t *testing.T, c *transports.Conn, err error) (*transports.Conn, error) {
	if err == nil {
		t.Cleanup(func() { must(t, c.Close()) })
	}
	return c, err
}

func connect(t *testing.T, s config.Server, hello string) (*transports.Conn, *peer, *recorder) {
	t.Helper()
	peers, rec := make(chan *peer, 1), new(recorder)
	c, err := dial(t, transports.Options{Server: &s, Handler: rec}, func(p *peer) {
		p.greet(hello)
		peers <- p
	})
	must(t, err)
	return c, <-peers, rec
}

// A recorder is a Handler that keeps what it gets.
type recorder struct {
	mu sync.Mutex
	heard
}

type heard struct {
	notes, warnings []string
	questions       []*transports.Question
	related         []transports.Exchange // of the questions
	closed          []error
}

func (r *recorder) do(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f()
}

func (r *recorder) Notify(_ transports.Exchange, method string, params json.RawMessage) {
	r.do(func() { r.notes = append(r.notes, method+string(params)) })
}

func (r *recorder) Ask(related transports.Exchange, q *transports.Question) {
	r.do(func() { r.questions, r.related = append(r.questions, q), append(r.related, related) })
}
func (r *recorder) Warn(text, _ string) { r.do(func() { r.warnings = append(r.warnings, text) }) }
func (r *recorder) Closed(err error)    { r.do(func() { r.closed = append(r.closed, err) }) }

// settled returns what was heard once nothing more can happen without time passing.
func (r *recorder) settled() (h heard) {
	synctest.Wait()
	r.do(func() { h = r.heard })
	return h
}

// An exchange keeps the outcome of one request. A second Reply panics.
type exchange struct {
	id       transports.ID
	progress chan string
	done     chan struct{}
	result   string
	err      error
}

func (e *exchange) Progress(params json.RawMessage) { e.progress <- string(params) }

func (e *exchange) Reply(result json.RawMessage, err error) {
	e.result, e.err = string(result), err
	close(e.done)
}

func sendRequest(c *transports.Conn, req transports.Request) *exchange {
	e := &exchange{progress: make(chan string, 16), done: make(chan struct{})}
	e.id = c.Send(&req, e)
	return e
}

func send(c *transports.Conn) *exchange { return sendRequest(c, transports.Request{Name: "tool"}) }

func (e *exchange) pending() bool {
	synctest.Wait()
	select {
	case <-e.done:
		return false
	default:
		return true
	}
}

func (e *exchange) wait(t *testing.T) *exchange {
	t.Helper()
	select {
	case <-e.done:
	case <-time.After(time.Minute):
		t.Fatal("no reply")
	}
	return e
}

func (e *exchange) wantResult(t *testing.T, want string) {
	t.Helper()
	if e.wait(t); e.err != nil || e.result != want {
		t.Errorf("got %.200q, %v; want %.200q", e.result, e.err, want)
	}
}

func wantFailure(t *testing.T, err error, class failure.Class, unsent bool, text string) {
	t.Helper()
	f, ok := errors.AsType[*failure.Error](err)
	if !ok || f.Class != class || f.Unsent != unsent || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v (%#v); want class %d, unsent %t, %q", err, f, class, unsent, text)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want %q", err, text)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func equalAll[T comparable](t *testing.T, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
