package gateway_test

import (
	"context"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/hermes-mcp/hermes-mcp/gateway"
)

func TestTheOfficialGoClient(t *testing.T) {
	eachPairing(t, func(t *testing.T, k kind, upstream string) {
		ctx := t.Context()
		r := setup{options: gateway.Options{NoAuth: true}}.start(t, server("a", upstream))
		var transport mcp.Transport = &mcp.StreamableClientTransport{Endpoint: "http://localhost/mcp", HTTPClient: r.http}
		if k.transport == "stream" {
			near, far := net.Pipe()
			go func() { _ = r.gw.ServeStream(ctx, far, far, gateway.Scope{}) }()
			transport = &mcp.IOTransport{Reader: near, Writer: near}
		}
		var changes, updates atomic.Int32
		client := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, &mcp.ClientOptions{
			ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
				return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"colour": "teal"}}, nil
			},
			ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { changes.Add(1) },
			ResourceUpdatedHandler: func(context.Context, *mcp.ResourceUpdatedNotificationRequest) { updates.Add(1) },
		})
		session, err := client.Connect(ctx, transport, &mcp.ClientSessionOptions{ProtocolVersion: k.revision})
		if err != nil {
			t.Fatal(err)
		}
		defer session.Close()
		equal(t, session.InitializeResult().ProtocolVersion, k.revision)
		call := func(name string, arguments map[string]any) string {
			t.Helper()
			result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: name, Arguments: arguments})
			if err != nil || result.IsError {
				t.Fatalf("%s: %+v, %v", name, result, err)
			}
			return result.Content[0].(*mcp.TextContent).Text
		}

		_, err = session.ListTools(ctx, nil)
		equal(t, err, nil)
		equal(t, call("a__region", map[string]any{"region": "zürich"}), "zürich")
		contains(t, call("a__ask", nil), "teal")
		_, err = session.ReadResource(ctx, &mcp.ReadResourceParams{URI: "faults://items/1"})
		equal(t, err, nil)
		equal(t, session.Subscribe(ctx, &mcp.SubscribeParams{URI: "faults://note"}), nil)
		time.Sleep(time.Second)
		call("a__touch", nil)
		call("a__grow", nil)
		time.Sleep(5 * time.Second)
		equal(t, changes.Load(), 1)
		equal(t, updates.Load(), 1)
	})
}
