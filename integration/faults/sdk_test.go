package faults_test

import (
	"context"
	"net/http/httptest"
	"net/url"
	"os/exec"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/hermes-mcp/hermes-mcp/integration/faults"
)

func listen(t *testing.T, script faults.Script) (*faults.Server, string) {
	server := newServer(t, script)
	web := httptest.NewServer(server)
	t.Cleanup(web.Close)
	t.Cleanup(server.Close)
	return server, web.URL
}

func proxy(t *testing.T, plan faults.Plan, target string) string {
	web := httptest.NewUnstartedServer(nil)
	web.Config.Handler = must(faults.Proxy(t.Context(), plan, must(url.Parse(target)), nil))
	web.Start()
	t.Cleanup(web.Close)
	return web.URL
}

func command(script faults.Script) *exec.Cmd {
	c := must(script.Command())
	cmd := exec.Command(c.Path, c.Args...)
	for name, value := range c.Env {
		cmd.Env = append(cmd.Environ(), name+"="+value)
	}
	return cmd
}

// The official client is the independent judge of whether a healthy script speaks MCP.
func TestOfficialClient(t *testing.T) {
	transports := map[string]func(*testing.T, faults.Script) mcp.Transport{
		"process": func(_ *testing.T, s faults.Script) mcp.Transport { return &mcp.CommandTransport{Command: command(s)} },
		"http": func(t *testing.T, s faults.Script) mcp.Transport {
			_, address := listen(t, s)
			return &mcp.StreamableClientTransport{Endpoint: address}
		},
		"json through proxy": func(t *testing.T, s faults.Script) mcp.Transport {
			s.JSONReplies = true
			_, address := listen(t, s)
			return &mcp.StreamableClientTransport{Endpoint: proxy(t, faults.Plan{Faults: faults.MustParse("latency:delay=1ms")}, address+"/mcp")}
		},
		"sse through proxy": func(t *testing.T, s faults.Script) mcp.Transport {
			_, address := listen(t, s)
			return &mcp.SSEClientTransport{Endpoint: proxy(t, faults.Plan{Faults: faults.MustParse("latency:delay=1ms")}, address+"/sse")}
		},
	}
	for name, transport := range transports {
		for _, revision := range []string{"2024-11-05", "2025-11-25", "2026-07-28"} {
			if name == "sse through proxy" && revision == "2026-07-28" {
				continue
			}
			t.Run(name+"/"+revision, func(t *testing.T) {
				script := faults.Script{Name: "one", Instructions: "Be kind.", Revisions: []string{revision}, PageSize: 7, Filler: 3}
				useEverything(t, transport(t, script), revision)
			})
		}
	}
}

func useEverything(t *testing.T, transport mcp.Transport, revision string) {
	ctx, heard := t.Context(), make(chan string, 16)
	client := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, &mcp.ClientOptions{
		ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"colour": "teal"}}, nil
		},
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { heard <- "changed" },
	})
	session := must(client.Connect(ctx, transport, nil))
	defer session.Close()
	equal(t, session.InitializeResult().ProtocolVersion, revision)
	equal(t, session.InitializeResult().Instructions, "Be kind.")

	names := map[string]bool{}
	for tool, err := range session.Tools(ctx, nil) {
		names[must(tool, err).Name] = true
	}
	equal(t, names["echo"] && names["filler3"], true)
	text := func(tool string, args map[string]any) string {
		return must(session.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: args})).Content[0].(*mcp.TextContent).Text
	}
	equal(t, text("echo", map[string]any{"n": 1}), `{"n":1}`)
	equal(t, text("region", map[string]any{"region": "Zürich"}), "Zürich")
	equal(t, len(text("blob", map[string]any{"bytes": 100_001})), 100_001)
	contains(t, text("ask", nil), "teal")
	equal(t, text("grow", nil), "grown")
	equal(t, <-heard, "changed")
	equal(t, text("grown", nil), "called grown")

	prompt := must(session.GetPrompt(ctx, &mcp.GetPromptParams{Name: "greet", Arguments: map[string]string{"name": "Ada"}}))
	equal(t, prompt.Messages[0].Content.(*mcp.TextContent).Text, "Hello, Ada, from one")
	equal(t, len(must(session.ListResources(ctx, nil)).Resources), 2)
	equal(t, len(must(session.ListResourceTemplates(ctx, nil)).ResourceTemplates), 1)
	equal(t, must(session.ReadResource(ctx, &mcp.ReadResourceParams{URI: "faults://items/7"})).Contents[0].Text, "item 7 of one, version 1")
	completion := must(session.Complete(ctx, &mcp.CompleteParams{
		Ref: &mcp.CompleteReference{Type: "ref/prompt", Name: "greet"}, Argument: mcp.CompleteParamsArgument{Name: "name", Value: "A"},
	}))
	equal(t, len(completion.Completion.Values), 2)
}
