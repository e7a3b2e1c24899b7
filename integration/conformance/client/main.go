// Client is the adapter through which the official conformance suite tests
// hermes-mcp as a client. It uses only the public API, as any host would:
//
//	conformance client --command ./client --requirements 2026-07-28
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/rs/zerolog"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

const (
	server = "suite"
	// maxLogins stops a server that is never satisfied with the scope.
	maxLogins = 2
)

// A scenario is what the suite tells us beside the URL.
type scenario struct {
	ClientID     string `json:"client_id"`
	ClientSecret string `json:"client_secret"`
	ToolCalls    []struct {
		Name      string          `json:"name"`
		Arguments json.RawMessage `json:"arguments"`
	} `json:"toolCalls"`
}

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: client URL")
		os.Exit(2)
	}
	if err := run(context.Background(), os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, url string) error {
	var s scenario
	if err := json.Unmarshal([]byte(cmp.Or(os.Getenv("MCP_CONFORMANCE_CONTEXT"), "{}")), &s); err != nil {
		return fmt.Errorf("MCP_CONFORMANCE_CONTEXT: %w", err)
	}
	entry := config.Server{
		Name: server, URL: url, Protocol: config.Legacy, Roots: []string{os.TempDir()},
		OAuth: &config.OAuth{
			ClientID: s.ClientID, ClientSecret: s.ClientSecret,
			ClientMetadataURL: "https://conformance-test.local/client-metadata.json",
		},
	}
	if os.Getenv("MCP_CONFORMANCE_PROTOCOL_VERSION") >= "2026-07-28" {
		entry.Protocol = config.Stateless
	}
	if os.Getenv("MCP_CONFORMANCE_SCENARIO") == "auth/client-credentials-basic" {
		entry.OAuth.Flow = config.ClientCredentialsFlow
	}
	sys, err := actors.Start(ctx, &config.Config{Servers: []config.Server{entry}}, actors.Options{
		Logger: zerolog.New(os.Stderr), OneShot: true, Elicit: accept, Sample: sample,
	})
	if err != nil {
		return err
	}
	defer sys.Close()

	for logins := 0; ; logins++ {
		err := exercise(ctx, sys, s)
		if failed, ok := errors.AsType[*messages.Error](err); !ok || failed.Kind != messages.NeedsLogin || logins == maxLogins {
			return err
		}
		if err := logIn(ctx, sys); err != nil {
			return err
		}
	}
}

// logIn returns once the server is trying the new token.
func logIn(ctx context.Context, sys *actors.System) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	events := sys.Events(ctx)
	if err := sys.Login(ctx, server, messages.Login{Browser: visit}); err != nil {
		return err
	}
	for event := range events {
		if event.State == messages.Connecting {
			break
		}
	}
	return nil
}

// exercise uses all that the server offers. The suite judges what it is sent, so
// a request that it rejects is no failure of ours.
func exercise(ctx context.Context, sys *actors.System, s scenario) error {
	if err := connected(ctx, sys); err != nil {
		return err
	}
	for _, req := range requests(sys.Catalog(), s) {
		req.Server = server
		_, err := sys.Do(ctx, req)
		if failed, ok := errors.AsType[*messages.Error](err); err != nil && (!ok || failed.Kind != messages.Rejected) {
			return err
		}
	}
	return nil
}

// connected waits until the server is in the catalog, or has failed.
func connected(ctx context.Context, sys *actors.System) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for events := sys.Events(ctx); ; {
		changed := sys.Changed()
		switch status := sys.Status()[0]; {
		case status.Parked == messages.ParkedForLogin:
			return &messages.Error{Kind: messages.NeedsLogin, Server: server, Cause: status.Error}
		case status.State == messages.Parked:
			return errors.New(status.Error)
		case status.State == messages.Ready && sys.Catalog().Servers[0].Listed:
			return nil
		}
		select {
		case <-changed:
		case <-events:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// requests returns the calls that the scenario names, or else one for each tool,
// resource and prompt.
func requests(catalog *messages.Catalog, s scenario) []messages.Request {
	var all []messages.Request
	for _, call := range s.ToolCalls {
		all = append(all, messages.Request{Method: messages.CallTool, Name: call.Name, Arguments: call.Arguments})
	}
	if all != nil {
		return all
	}
	for _, tool := range catalog.Tools {
		arguments, _ := json.Marshal(fill(tool.InputSchema)) // Simple values always encode.
		all = append(all, messages.Request{Method: messages.CallTool, Name: tool.Original, Arguments: arguments})
	}
	for _, resource := range catalog.Resources {
		all = append(all, messages.Request{Method: messages.ReadResource, Name: resource.URI})
	}
	for _, prompt := range catalog.Prompts {
		all = append(all, messages.Request{Method: messages.GetPrompt, Name: prompt.Original})
	}
	return all
}

// fill makes up a value for each property of a schema that has a simple type and
// no default.
func fill(schema json.RawMessage) map[string]any {
	var object struct {
		Properties map[string]struct{ Type, Default any }
	}
	_ = json.Unmarshal(schema, &object) // What cannot be read is left out.
	values := map[string]any{}
	for name, property := range object.Properties {
		switch {
		case property.Default != nil:
		case property.Type == "string":
			values[name] = "text"
		case property.Type == "number", property.Type == "integer":
			values[name] = 1
		case property.Type == "boolean":
			values[name] = true
		}
	}
	return values
}

func accept(_ context.Context, _ string, params *mcp.ElicitParams) (*mcp.ElicitResult, error) {
	schema, err := json.Marshal(params.RequestedSchema)
	return &mcp.ElicitResult{Action: "accept", Content: fill(schema)}, err
}

func sample(context.Context, string, *mcp.CreateMessageWithToolsParams) (*mcp.CreateMessageWithToolsResult, error) {
	return &mcp.CreateMessageWithToolsResult{Role: "assistant", Model: "none", Content: []mcp.Content{&mcp.TextContent{Text: "text"}}}, nil
}

// visit stands in for the browser: the suite's consent page redirects at once.
func visit(ctx context.Context, url string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	return resp.Body.Close()
}
