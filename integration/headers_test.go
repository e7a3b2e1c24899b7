//go:build unix

package integration_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/config"
)

func TestACallThatIsRefusedForStaleHeadersIsResentWithTheNewOnes(t *testing.T) {
	t.Parallel()
	var annotated atomic.Bool
	var calls atomic.Int32
	url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var m struct {
			ID     json.RawMessage
			Method string
		}
		_ = json.NewDecoder(r.Body).Decode(&m)
		answer, annotation, region := `"error":{"code":-32601,"message":"no"}`, "", r.Header.Get("Mcp-Param-Region")
		if annotated.Load() {
			annotation = `,"x-mcp-header":"Region"`
		}
		switch m.Method {
		case "server/discover":
			answer = `"result":{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}}`
		case "tools/list":
			answer = `"result":{"tools":[{"name":"t","inputSchema":{"type":"object","properties":{"region":{"type":"string"` + annotation + `}}}}]}`
		case "tools/call":
			calls.Add(1)
			answer = `"result":{"content":[]}`
			if annotated.Load() && region != "eu" {
				answer = `"error":{"code":-32020,"message":"no region"}`
				w.WriteHeader(http.StatusBadRequest)
			}
		}
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,%s}`, m.ID, answer)
	}))
	h := start(t, config.Server{Name: "s", URL: url, Protocol: config.Stateless})
	for _, changed := range []bool{false, true} {
		annotated.Store(changed)
		if _, err := h.try("s", "t", `{"region":"eu"}`); err != nil {
			t.Fatal(err)
		}
	}
	equal(t, "calls", calls.Load(), 3)
}
