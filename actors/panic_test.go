package actors_test

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/rs/zerolog"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A brokenStream panics once in the first method whose name it holds.
type brokenStream struct {
	io.ReadWriteCloser
	method *atomic.Value
}

func (s brokenStream) Read(p []byte) (int, error) {
	n, err := s.ReadWriteCloser.Read(p)
	if s.method.CompareAndSwap("Read", "") {
		panic("boom")
	}
	return n, err
}

func (s brokenStream) Write(p []byte) (int, error) {
	if s.method.CompareAndSwap("Write", "") {
		panic("boom")
	}
	return s.ReadWriteCloser.Write(p)
}

// causes collects the causes of the panics that are reported from now on.
func (r *rig) causes() *record[string] {
	causes, events := new(record[string]), r.Events(r.t.Context())
	go func() {
		for ev := range events {
			if ev.Kind == messages.Panicked {
				causes.add(ev.Cause)
			}
		}
	}()
	return causes
}

func TestADialThatMisbehavesCostsOneAttempt(t *testing.T) {
	for want, broken := range map[string]func() (io.ReadWriteCloser, error){
		"panic: boom": func() (io.ReadWriteCloser, error) { panic("boom") },
		"neither":     func() (io.ReadWriteCloser, error) { return nil, nil },
	} {
		var dials atomic.Int32
		setup{dial: func(stream func() io.ReadWriteCloser) (io.ReadWriteCloser, error) {
			if dials.Add(1) == 1 {
				return broken()
			}
			return stream(), nil
		}}.run(t, func(r *rig) {
			if s := r.status(); !strings.Contains(s.Error, want) {
				r.t.Errorf("status = %s: %s, want %q", s.State, s.Error, want)
			}
			time.Sleep(time.Minute)
			r.text("echo")
		})
	}
}

func TestAPanicInReadingOrWritingReplacesTheWorker(t *testing.T) {
	for _, name := range []string{"Read", "Write"} {
		var method atomic.Value
		setup{dial: func(stream func() io.ReadWriteCloser) (io.ReadWriteCloser, error) {
			return brokenStream{stream(), &method}, nil
		}}.run(t, func(r *rig) {
			r.text("echo")
			causes := r.causes()
			method.Store(name)
			_, err := r.call("effect", `{}`)
			r.fails(err, messages.OutcomeUnknown)
			r.text("echo")
			equal(r, "starts after a panic in "+name, r.starts(), 2)
			equal(r, "reports", strings.Join(causes.all(), ", "), "a worker panicked: boom")
		})
	}
}

func TestAPanicWhileAListIsParsedReplacesTheWorker(t *testing.T) {
	// The parser warns of a cursor that repeats, and so runs the host's logger.
	var once sync.Once
	logger := zerolog.New(io.Discard).Hook(zerolog.HookFunc(func(_ *zerolog.Event, _ zerolog.Level, message string) {
		if strings.Contains(message, "repeated cursor") {
			once.Do(func() { panic("boom") })
		}
	}))
	s := setup{opts: actors.Options{Logger: logger}}
	s.faulty("cursor-loop:method=tools/list,start=1").run(t, func(r *rig) {
		equal(r, "the panic is the error", strings.HasSuffix(r.status().Error, "panic: boom"), true)
		r.text("echo")
	})
	once = sync.Once{}
	s.run(t, func(r *rig) {
		_, err := r.server.Inject(faults.MustParse("cursor-loop:method=tools/list,start=1")[0])
		r.must(err)
		r.text("grow")
		time.Sleep(time.Minute)
		r.text("echo")
		equal(r, "starts after a panic in a later list", r.starts(), 2)
	})
}

func TestAPanicInACallbackCostsOneCall(t *testing.T) {
	boom := func(actors.Handler) actors.Handler {
		return func(context.Context, *actors.Invocation) (messages.Result, error) { panic("boom") }
	}
	for name, c := range map[string]struct {
		setup      setup
		tool, args string
		caller     messages.Caller
		// want is empty where the server is told, and still answers.
		want messages.ErrorKind
	}{
		"Progress": {tool: "sleep", args: `{"ms":1000,"steps":3}`, caller: messages.Caller{Progress: func(messages.Progress) { panic("boom") }}, want: messages.OutcomeUnknown},
		"Log":      {tool: "log", caller: messages.Caller{LogLevel: "debug", Log: func(json.RawMessage) { panic("boom") }}, want: messages.OutcomeUnknown},
		"Waiting":  {tool: "sleep", args: `{"ms":1000}`, caller: messages.Caller{Waiting: func() { panic("boom") }}, want: messages.OutcomeUnknown},
		"Ask": {tool: "ask", args: `{"force":true}`, caller: messages.Caller{
			Ask: func(context.Context, messages.Question) (json.RawMessage, error) { panic("boom") },
		}},
		"Elicit": {tool: "ask", setup: setup{opts: actors.Options{
			Elicit: func(context.Context, string, *mcp.ElicitParams) (*mcp.ElicitResult, error) { panic("boom") },
		}}},
		"Sample": {tool: "sample", setup: setup{opts: actors.Options{
			Sample: func(context.Context, string, *mcp.CreateMessageWithToolsParams) (*mcp.CreateMessageWithToolsResult, error) {
				panic("boom")
			},
		}}},
		"Approve": {tool: "effect", want: messages.NeedsApproval, setup: setup{entry: config.Server{Untrusted: true}, opts: actors.Options{
			Approve: func(context.Context, messages.Approval) (bool, error) { panic("boom") },
		}}},
		"Middleware": {tool: "effect", want: messages.OutcomeUnknown, setup: setup{opts: actors.Options{Middleware: []actors.Middleware{boom}}}},
	} {
		t.Run(name, func(t *testing.T) {
			c.setup.run(t, func(r *rig) {
				req := request(c.tool, c.args)
				req.Caller = c.caller
				if _, err := r.Do(r.t.Context(), req); c.want == "" {
					r.must(err)
				} else if e := r.fails(err, c.want); !strings.Contains(e.Cause, "boom") {
					r.t.Errorf("cause = %q", e.Cause)
				}
				if s := r.status(); s.State != messages.Ready || s.InFlight != 0 || r.starts() != 1 {
					r.t.Errorf("afterwards: %+v", s)
				}
			})
		})
	}
}

func TestAPanicInAWatchCostsOneUpdate(t *testing.T) {
	setup{}.run(t, func(r *rig) {
		causes := r.causes()
		r.must(r.Watch(r.t.Context(), "s", "faults://note", messages.Caller{}, func(json.RawMessage) { panic("boom") }))
		r.text("touch")
		r.text("touch")
		equal(r, "reports", len(causes.all()), 2)
	})
}

type panickingWriter struct{}

func (panickingWriter) Write([]byte) (int, error) { panic("the log is closed") }

func TestAPanicInTheHostsSlogCostsOneLine(t *testing.T) {
	setup{opts: actors.Options{Slog: slog.New(slog.NewTextHandler(panickingWriter{}, nil))}}.run(t, func(r *rig) {
		equal(r, "the result", r.text("counter"), "1")
		equal(r, "starts", r.starts(), 1)
	})
}
