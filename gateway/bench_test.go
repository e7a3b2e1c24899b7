package gateway_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/gateway"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/mcpheader"
)

// BenchmarkHandler measures the gateway and the tree in front of a real process,
// without the client's network.
func BenchmarkHandler(b *testing.B) {
	child, err := faults.Script{}.Command()
	if err != nil {
		b.Fatal(err)
	}
	cfg := &config.Config{Servers: []config.Server{{Name: "a", Command: child.Path, Args: child.Args, Env: child.Env}}}
	sys, err := actors.Start(b.Context(), cfg, actors.Options{Gateway: true})
	if err != nil {
		b.Fatal(err)
	}
	defer sys.Close()
	gw := gateway.New(sys, gateway.Options{Tokens: []config.Token{{Secret: token}}})
	defer func() { _ = gw.Shutdown(b.Context()) }()

	req := httptest.NewRequest(http.MethodPost, "http://localhost/mcp", nil)
	req.Header.Set("Authorization", "Bearer "+token)
	req.Header.Set("Accept", "application/json, text/event-stream")
	w := &discard{header: http.Header{}}
	post := func(body string) {
		req.Body, req.ContentLength = io.NopCloser(strings.NewReader(body)), int64(len(body))
		if gw.ServeHTTP(w, req); w.status != http.StatusOK {
			b.Fatalf("status %d", w.status)
		}
	}
	post(`{"id":1,"method":"initialize","params":{"capabilities":{"elicitation":{}}}}`)
	req.Header.Set(mcpheader.SessionID, w.header.Get(mcpheader.SessionID))
	for name, body := range map[string]string{
		"small": `{"id":1,"method":"tools/call","params":` + call("a__echo", `{"text":"hello"}`) + `}`,
		"MiB":   `{"id":1,"method":"tools/call","params":` + call("a__blob", `{"bytes":1048576}`) + `}`,
		"list":  `{"id":1,"method":"tools/list"}`,
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				post(body)
			}
		})
	}
}

type discard struct {
	header http.Header
	status int
}

func (d *discard) Header() http.Header         { return d.header }
func (d *discard) WriteHeader(status int)      { d.status = status }
func (d *discard) Write(p []byte) (int, error) { return len(p), nil }
