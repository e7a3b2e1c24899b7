package actors_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

func TestAURLToVisitKeepsItsTokenAndLosesOurSecrets(t *testing.T) {
	const url, secret = "https://s.invalid/connect?link_token=abc123", "a-secret-of-ours"
	server := mcp.NewServer(&mcp.Implementation{Name: "s"}, nil)
	server.AddTool(&mcp.Tool{Name: "link", InputSchema: json.RawMessage(`{"type":"object"}`)},
		func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return nil, mcp.URLElicitationRequiredError([]*mcp.ElicitParams{{Mode: "url", URL: url, Message: secret}})
		})
	cfg := &config.Config{Servers: []config.Server{{Name: "s", Command: "unused", Secrets: []string{secret}}}}
	sys, err := actors.Start(t.Context(), cfg, actors.Options{Dial: func(context.Context, config.Server) (io.ReadWriteCloser, error) {
		ours, theirs := net.Pipe()
		_, err := server.Connect(t.Context(), &mcp.IOTransport{Reader: theirs, Writer: theirs}, nil)
		return ours, err
	}})
	if err != nil {
		t.Fatal(err)
	}
	defer sys.Close()

	_, err = sys.Do(t.Context(), request("link", `{}`))
	rpc, ok := errors.AsType[*messages.RPCError](err)
	if !ok || !strings.Contains(string(rpc.Data), url) || strings.Contains(string(rpc.Data), secret) {
		t.Errorf("got %v, with %+v", err, rpc)
	}
}
