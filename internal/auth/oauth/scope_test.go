package oauth_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/auth/oauth/oauthtest"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A guarded server has two tools and a prompt. It refuses, for lack of scope, the
// requests that hold a word.
type guarded struct {
	word     string
	granted  atomic.Bool
	refusals atomic.Int32
}

func (g *guarded) handler() http.Handler {
	server := mcp.NewServer(&mcp.Implementation{Name: "docs", Version: "1"}, nil)
	for _, name := range []string{"search", "erase"} {
		server.AddTool(&mcp.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object"}`)},
			func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				return &mcp.CallToolResult{}, nil
			})
	}
	server.AddPrompt(&mcp.Prompt{Name: "summary"}, nil)
	next := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if bytes.Contains(body, []byte(g.word)) && !g.granted.Load() {
			g.refusals.Add(1)
			w.Header().Set("WWW-Authenticate", `Bearer error="insufficient_scope", scope="admin"`)
			w.WriteHeader(http.StatusForbidden)
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		next.ServeHTTP(w, r)
	})
}

// startGuarded starts a System that is logged in to g, by client credentials if
// there are any.
func startGuarded(t *testing.T, g *guarded, robot *config.OAuth) (*world, *actors.System) {
	w := newWorld(t, oauthtest.Options{Clients: map[string]string{"robot": "open-sesame"}})
	w.entry = config.Server{Name: "docs", URL: w.Protect(g.handler()), OAuth: robot, Policy: config.Policy{ParkInterval: time.Hour}}
	if robot == nil {
		w.logIn()
	}
	return w, w.start(actors.Options{}, w.entry)
}

func TestALackOfScopeCostsOnlyItsCall(t *testing.T) {
	for name, robot := range map[string]*config.OAuth{
		"a person's login":   nil,
		"client credentials": {Flow: config.ClientCredentialsFlow, ClientID: "robot", ClientSecret: "open-sesame"},
	} {
		t.Run(name, func(t *testing.T) {
			g := &guarded{word: "erase"}
			w, sys := startGuarded(t, g, robot)
			erase := func() error {
				_, err := sys.Do(t.Context(), messages.Request{Server: "docs", Name: "erase"})
				return err
			}
			const calls = 5 // enough to open a breaker
			for range calls {
				failed, _ := errors.AsType[*messages.Error](erase())
				if failed == nil || failed.Kind != messages.NeedsLogin || !failed.RetrySafe || !strings.Contains(failed.Cause, `"admin"`) {
					t.Fatalf("err = %v, want it to name the scope", failed)
				}
			}
			must(t, search(t.Context(), sys, "docs"))
			if robot == nil {
				if n := g.refusals.Load(); n != calls {
					t.Errorf("%d calls were sent %d times", calls, n)
				}
				w.logIn()
			}
			g.granted.Store(true)
			must(t, erase())
		})
	}
}

func TestALackOfScopeForPromptsLeavesTheTools(t *testing.T) {
	_, sys := startGuarded(t, &guarded{word: "prompts/list"}, nil)
	must(t, search(t.Context(), sys, "docs"))
}

func TestALackOfScopeForTheToolListNeedsALogin(t *testing.T) {
	_, sys := startGuarded(t, &guarded{word: "tools/list"}, nil)
	if status := sys.Status()[0]; status.Parked != messages.ParkedForLogin {
		t.Errorf("status = %+v", status)
	}
}
