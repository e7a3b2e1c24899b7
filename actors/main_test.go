package actors_test

import (
	"context"
	"errors"
	"io"
	"testing"
	"testing/synctest"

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
}

// A setup describes a rig. The zero value is a healthy server.
type setup struct {
	script faults.Script
	entry  config.Server
	opts   actors.Options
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
		s.opts.Dial = func(context.Context, config.Server) (io.ReadWriteCloser, error) { return server.Dial(), nil }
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
		test(&rig{System: sys, t: t, server: server})
	})
}

func request(tool, args string) messages.Request {
	return messages.Request{Server: "s", Name: tool, Arguments: []byte(args)}
}

func (r *rig) call(tool, args string) (messages.Result, error) {
	return r.Do(r.t.Context(), request(tool, args))
}

// text makes a call that must succeed.
func (r *rig) text(tool, args string) string {
	r.t.Helper()
	res, err := r.call(tool, args)
	if err != nil {
		r.t.Fatalf("%s: %v", tool, err)
	}
	return res.Text()
}

// fails checks the kind of an error, and returns it.
func (r *rig) fails(err error, want messages.ErrorKind) *messages.Error {
	r.t.Helper()
	e, ok := errors.AsType[*messages.Error](err)
	if !ok || e.Kind != want {
		r.t.Fatalf("got error %v, want %q", err, want)
	}
	return e
}

func (r *rig) status() messages.Status {
	synctest.Wait()
	return r.Status()[0]
}

func (r *rig) starts() int {
	synctest.Wait()
	return r.server.Ledger().Count(faults.Started)
}
