package transports_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/hermes-mcp/hermes-mcp/transports"
)

// printer prints the outcome of a request.
type printer struct{}

func (printer) Progress(json.RawMessage) {}

func (printer) Reply(result json.RawMessage, err error) { fmt.Println(string(result), err) }

func ExampleStdio() {
	server := mcp.NewServer(&mcp.Implementation{Name: "greeter"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "greet"},
		func(_ context.Context, _ *mcp.CallToolRequest, in struct{ Name string }) (*mcp.CallToolResult, any, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "Hello, " + in.Name}}}, nil, nil
		})

	// A real host would start a process here, and return its stdin and stdout.
	open := func(ctx context.Context) (io.ReadWriteCloser, error) {
		ours, theirs := net.Pipe()
		_, err := server.Connect(ctx, &mcp.IOTransport{Reader: theirs, Writer: theirs}, nil)
		return ours, err
	}

	ctx := context.Background()
	conn, err := transports.Stdio(ctx, open, transports.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()

	fmt.Println(conn.Info().Revision)
	conn.Send(&transports.Request{Name: "greet", Arguments: json.RawMessage(`{"Name":"Ada"}`)}, printer{})
	conn.Drain(ctx)
	// Output:
	// 2025-11-25
	// {"content":[{"type":"text","text":"Hello, Ada"}]} <nil>
}
