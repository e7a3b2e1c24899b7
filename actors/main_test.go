package actors_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

func TestMain(m *testing.M) {
	faults.Main()
	goleak.VerifyTestMain(m)
}

// A rig is a System with one server, "s", in memory and on virtual time.
type rig struct {
	*actors.System
	t      *testing.T
	server *faults.Server
	// entry is what the System was started with, and dialled what it has started.
	entry   config.Server
	dialled *record[config.Server]
}

// A setup describes a rig. The zero value is a healthy server.
type setup struct {
	script faults.Script
	entry  config.Server
	opts   actors.Options
	// dial, if set, stands between the System and the streams to the server.
	dial func(stream func() io.ReadWriteCloser) (io.ReadWriteCloser, error)
}

func withPolicy(p config.Policy) setup { return setup{entry: config.Server{Policy: p}} }

// parallel, remote, modern and faulty each return a variation of the setup.
func (s setup) parallel() setup {
	s.entry.Parallel = true
	return s
}

func (s setup) remote() setup {
	s.entry.URL = "http://s.invalid/mcp"
	return s
}

func (s setup) modern() setup {
	s.script.Revisions, s.entry.Protocol = []string{"2026-07-28"}, config.Stateless
	return s
}

func (s setup) faulty(specs ...string) setup {
	s.script.Faults = faults.MustParse(specs...)
	return s
}

// run runs a test in a bubble, which fails if Close leaves a goroutine behind.
func (s setup) run(t *testing.T, test func(r *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		server, err := faults.New(s.script)
		if err != nil {
			t.Fatal(err)
		}
		defer server.Close()
		s.entry.Name, s.entry.Command = "s", "unused"
		dialled := new(record[config.Server])
		s.opts.Dial = func(_ context.Context, entry config.Server) (io.ReadWriteCloser, error) {
			dialled.add(entry)
			if s.dial != nil {
				return s.dial(func() io.ReadWriteCloser { return server.Dial() })
			}
			return server.Dial(), nil
		}
		if s.entry.URL != "" {
			s.opts.HTTPClient = serveInMemory(t, server)
		}
		sys, err := actors.Start(t.Context(), &config.Config{Servers: []config.Server{s.entry}}, s.opts)
		if err != nil {
			t.Fatal(err)
		}
		defer func() {
			if err := sys.Close(); err != nil {
				t.Error(err)
			}
		}()
		if err := sys.WaitReady(t.Context()); err != nil {
			t.Fatal(err)
		}
		test(&rig{System: sys, t: t, server: server, entry: s.entry, dialled: dialled})
	})
}

func request(tool, args string) messages.Request {
	return messages.Request{Server: "s", Name: tool, Arguments: []byte(args)}
}

func (r *rig) call(tool, args string) (messages.Result, error) {
	return r.Do(r.t.Context(), request(tool, args))
}

// text makes a call that must succeed.
func (r *rig) text(tool string) string {
	r.t.Helper()
	res, err := r.call(tool, `{}`)
	if err != nil {
		r.t.Fatalf("%s: %v", tool, err)
	}
	return res.Text()
}

// fails checks the kind of an error, and returns it.
func (r *rig) fails(err error, want messages.ErrorKind) messages.Error {
	r.t.Helper()
	e, ok := errors.AsType[*messages.Error](err)
	if !ok || e.Kind != want {
		r.t.Fatalf("got error %v, want %q", err, want)
	}
	return *e
}

func (r *rig) status() messages.Status {
	synctest.Wait()
	return r.Status()[0]
}

func (r *rig) starts() int {
	synctest.Wait()
	return r.server.Ledger().Count(faults.Started)
}

// seen counts what has reached the server.
func (r *rig) seen(event faults.Event, names ...string) int {
	synctest.Wait()
	return r.server.Ledger().Count(event, names...)
}

// apply gives a profile the rig's entry, changed.
func (r *rig) apply(profile string, change func(*config.Server)) {
	r.t.Helper()
	entry := r.entry
	change(&entry)
	r.must(r.Apply(r.t.Context(), &config.Config{Profile: profile, Servers: []config.Server{entry}}))
	synctest.Wait()
}

func unchanged(*config.Server) {}

func anotherCommand(s *config.Server) { s.Command = "another" }

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func equal[T comparable](r *rig, what string, got, want T) {
	r.t.Helper()
	if got != want {
		r.t.Errorf("%s = %v, want %v", what, got, want)
	}
}

// A pending request is running in the background.
type pending struct {
	cancel context.CancelFunc
	done   chan struct{}
	result messages.Result
	err    error
	took   time.Duration
}

// begin returns once the request has got as far as it can for now.
func (r *rig) begin(req messages.Request) *pending {
	ctx, cancel := context.WithCancel(r.t.Context())
	p, began := &pending{cancel: cancel, done: make(chan struct{})}, time.Now()
	go func() {
		defer close(p.done)
		p.result, p.err = r.Do(ctx, req)
		p.took = time.Since(began)
	}()
	synctest.Wait()
	return p
}

func (p *pending) wait() error {
	<-p.done
	return p.err
}

// A record collects values from any goroutine.
type record[T any] struct {
	mu     sync.Mutex
	values []T
}

func (r *record[T]) add(v T) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.values = append(r.values, v)
}

func (r *record[T]) all() []T {
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.values)
}

// serveInMemory returns a client whose every request goes to the handler.
func serveInMemory(t *testing.T, handler http.Handler) *http.Client {
	incoming := make(pipes)
	web := &http.Server{Handler: handler}
	go func() { _ = web.Serve(incoming) }() // It ends when the listener is closed.
	t.Cleanup(func() {
		synctest.Wait() // A dial may still be under way.
		_ = web.Close()
	})
	return &http.Client{Transport: &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
		client, server := net.Pipe()
		incoming <- server
		return client, nil
	}}}
}

type pipes chan net.Conn

func (p pipes) Accept() (net.Conn, error) {
	if conn, ok := <-p; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (p pipes) Close() error {
	close(p)
	return nil
}

func (pipes) Addr() net.Addr { return &net.TCPAddr{} }
