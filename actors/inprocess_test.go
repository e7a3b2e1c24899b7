package actors_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

func addTool(server *mcp.Server, name string, run func(context.Context) string) {
	mcp.AddTool(server, &mcp.Tool{Name: name}, func(ctx context.Context, _ *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: run(ctx)}}}, nil, nil
	})
}

func sdkServer(name string) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: name}, nil)
	addTool(server, "name", func(context.Context) string { return name })
	addTool(server, "panic", func(context.Context) string { panic("out of range") })
	addTool(server, "wait", func(ctx context.Context) string { <-ctx.Done(); return "" })
	return server
}

func runInProcess(t *testing.T, entry config.Server, test func(*rig, *mcp.Server)) {
	synctest.Test(t, func(t *testing.T) {
		entry.Name, entry.InProcess = "s", sdkServer("first")
		sys, err := actors.Start(t.Context(), &config.Config{Servers: []config.Server{entry}}, actors.Options{})
		if err != nil {
			t.Fatal(err)
		}
		r := &rig{System: sys, t: t, entry: entry}
		defer func() { r.must(sys.Close()) }()
		r.must(sys.WaitServer(t.Context(), "s"))
		test(r, entry.InProcess)
	})
}

func TestAPanicInAnInProcessServerIsACrash(t *testing.T) {
	for _, protocol := range []config.Protocol{config.Legacy, config.Stateless} {
		runInProcess(t, config.Server{Protocol: protocol}, func(r *rig, server *mcp.Server) {
			equal(r, "the result", r.text("name"), "first")
			for range 3 {
				_, err := r.call("panic", `{}`)
				equal(r, "the cause", r.fails(err, messages.OutcomeUnknown).Cause, "the server's output ended: a handler panicked: out of range")
			}
			_, err := r.call("panic", `{}`)
			r.fails(err, messages.BreakerOpen)
			equal(r, "the result", r.text("name"), "first")
			equal(r, "restarts", r.status().Restarts, 3)
			equal(r, "sessions", len(slices.Collect(server.Sessions())), 1)
		})
	}
}

func TestAnInProcessServerIsTimedOutRelistedAndReplaced(t *testing.T) {
	runInProcess(t, config.Server{}, func(r *rig, server *mcp.Server) {
		_, err := r.call("wait", `{}`)
		r.fails(err, messages.Timeout)

		addTool(server, "new", func(context.Context) string { return "added" })
		time.Sleep(5 * time.Second)
		equal(r, "a new tool's result", r.text("new"), "added")

		r.apply("default", unchanged)
		equal(r, "restarts", r.status().Restarts, 0)
		r.apply("default", func(s *config.Server) { s.InProcess = sdkServer("second") })
		equal(r, "the result", r.text("name"), "second")
		equal(r, "the first one's sessions", len(slices.Collect(server.Sessions())), 0)

		running := r.begin(request("wait", `{}`))
		r.must(r.Close())
		r.fails(running.wait(), messages.OutcomeUnknown)
	})
}

func TestAHandlerThatIgnoresItsContextDoesNotHoldUpARestart(t *testing.T) {
	runInProcess(t, config.Server{}, func(r *rig, server *mcp.Server) {
		addTool(server, "stuck", func(context.Context) string { time.Sleep(time.Hour); return "" })
		time.Sleep(5 * time.Second)
		r.begin(request("stuck", `{}`))
		began := time.Now()
		r.must(r.Restart(r.t.Context(), "s"))
		equal(r, "the result", r.text("name"), "first")
		equal(r, "the wait", time.Since(began), 3*time.Second)
		time.Sleep(time.Hour)
	})
}

func TestATransientServerThatEndsItsSessionStaysDown(t *testing.T) {
	runInProcess(t, config.Server{Policy: config.Policy{Restart: config.Transient}}, func(r *rig, server *mcp.Server) {
		for session := range server.Sessions() {
			r.must(session.Close())
		}
		time.Sleep(time.Hour)
		_, err := r.call("name", `{}`)
		failed := r.fails(err, messages.Unavailable)
		equal(r, "the advice", fmt.Sprint(failed.Permanent, " ", failed.Next), "true Its entry has restart: transient. Call View.Restart to start it again.")
		r.must(r.Restart(r.t.Context(), "s"))
		equal(r, "the result", r.text("name"), "first")

		r.entry.Command = "too"
		r.entry.Name = "both"
		equal(r, "refused", strings.Contains(fmt.Sprint(r.Add(r.t.Context(), r.entry)), "InProcess cannot go with"), true)
	})
}

type unencodable struct{}

func (unencodable) MarshalJSON() ([]byte, error) { panic("nil field") }

func TestAPanicInEncodingAResultIsACrash(t *testing.T) {
	runInProcess(t, config.Server{}, func(r *rig, server *mcp.Server) {
		server.AddTool(&mcp.Tool{Name: "name", InputSchema: map[string]any{"type": "object"}}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{StructuredContent: unencodable{}}, nil
		})
		_, err := r.call("name", `{}`)
		equal(r, "the cause", r.fails(err, messages.OutcomeUnknown).Cause, "the server's output ended: a handler panicked: nil field")
	})
}
