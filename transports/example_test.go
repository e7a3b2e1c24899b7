package transports_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/hermes-mcp/hermes-mcp/transports"
)

// printer prints the outcome of a request.
type printer struct{}

func (printer) Progress(json.RawMessage) {}

func (printer) Reply(result json.RawMessage, err error) {
	switch {
	case err == nil:
		fmt.Println(string(result))
	case transports.Unsent(err):
		fmt.Println("safe to send again:", err)
	default:
		fmt.Println("the tool may have run:", err)
	}
}

// greeter returns a server with one tool.
func greeter() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "greeter"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "greet"},
		func(_ context.Context, _ *mcp.CallToolRequest, in struct{ Name string }) (*mcp.CallToolResult, any, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "Hello, " + in.Name}}}, nil, nil
		})
	return server
}

func ExampleStdio() {
	// A real host would start a process here, and return its stdin and stdout.
	open := func(ctx context.Context) (io.ReadWriteCloser, error) {
		ours, theirs := net.Pipe()
		_, err := greeter().Connect(ctx, &mcp.IOTransport{Reader: theirs, Writer: theirs}, nil)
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
	// {"content":[{"type":"text","text":"Hello, Ada"}]}
}

func ExampleHTTP() {
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return greeter() }, nil))
	defer web.Close()

	ctx := context.Background()
	conn, err := transports.HTTP(ctx, web.URL, web.Client(), transports.Options{})
	if err != nil {
		panic(err)
	}
	tools, err := conn.List(ctx, transports.Tools)
	fmt.Println(len(tools.Items), err)

	fmt.Println(conn.Close())
	conn.Send(&transports.Request{Name: "greet"}, printer{})
	// Output:
	// 1 <nil>
	// <nil>
	// safe to send again: the connection was closed
}
