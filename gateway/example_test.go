package gateway_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/gateway"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
)

// A host mounts the gateway on its own HTTP server.
func Example() {
	// Any MCP server will do; config.Load reads the user's.
	sample, err := faults.Script{}.Command()
	if err != nil {
		log.Fatal(err)
	}
	cfg := &config.Config{Servers: []config.Server{{Name: "sample", Command: sample.Path, Args: sample.Args, Env: sample.Env}}}

	ctx := context.Background()
	sys, err := actors.Start(ctx, cfg, actors.Options{Gateway: true})
	if err != nil {
		log.Fatal(err)
	}
	defer sys.Close()
	gw := gateway.New(sys, gateway.Options{Tokens: []config.Token{{Name: "me", Secret: "open-sesame"}}})
	server := httptest.NewServer(gw)
	defer server.Close()
	defer func() { _ = gw.Shutdown(ctx) }()

	req, _ := http.NewRequest(http.MethodPost, server.URL+"/mcp", strings.NewReader(
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"sample__sleep"}}`))
	req.Header.Set("Authorization", "Bearer open-sesame")
	resp, err := server.Client().Do(req)
	if err != nil {
		fmt.Println(err)
		return
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	fmt.Printf("%s\n", body)
	// Output: {"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":"slept"}]}}
}
