package gateway_test

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/gateway"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv/jsontest"
)

const adminToken = "admin-token-0123456789"

func monitored() setup { return setup{options: gateway.Options{AdminToken: adminToken}} }

// admin makes a request with the admin token, changed by pairs of header and value.
func (r *rig) admin(method, path string, headers ...string) response {
	r.t.Helper()
	synctest.Wait()
	req, _ := http.NewRequestWithContext(r.t.Context(), method, "http://localhost"+path, nil)
	req.Header.Set("Authorization", "Bearer "+adminToken)
	for pair := range slices.Chunk(headers, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	req.Host = req.Header.Get("Host")
	resp, err := r.http.Do(req)
	if err != nil {
		r.t.Fatal(err)
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	return response{resp.StatusCode, resp.Header, string(body)}
}

const serverA = "?profile=default&server=a"

func TestOnlyTheAdminSeesThePage(t *testing.T) {
	bubble(t, "even without auth", func(t *testing.T) {
		s := monitored()
		s.options.NoAuth = true
		r := s.start(t, server("a", legacy))
		for _, route := range []string{"GET /", "GET /metrics", "GET /api/tree", "GET /api/server", "GET /api/tools", "GET /api/search", "GET /api/calls", "POST /api/restart"} {
			method, path, _ := strings.Cut(route+serverA, " ")
			for _, authorization := range []string{"", "Bearer ", "Bearer " + token, "Bearer " + adminToken + "x", adminToken} {
				equal(t, r.admin(method, path+"&token="+adminToken, "Authorization", authorization).status, http.StatusUnauthorized)
			}
			equal(t, r.admin(method, path, "Host", "other.example").status, http.StatusForbidden)
			equal(t, r.admin(method, path, "Origin", "http://other.example").status, http.StatusForbidden)
		}
		equal(t, r.admin(http.MethodPost, "/api/restart"+serverA, "Sec-Fetch-Site", "same-site").status, http.StatusForbidden)
		equal(t, r.admin(http.MethodPost, "/api/restart"+serverA, "Origin", "http://localhost:3000").status, http.StatusForbidden)
		equal(t, r.admin(http.MethodGet, "/api/restart"+serverA).status, http.StatusMethodNotAllowed)
		equal(t, r.count("a", faults.Started), 1)

		index := r.admin(http.MethodGet, "/")
		equal(t, index.status, http.StatusOK)
		contains(t, index.header.Get("Content-Security-Policy"), "default-src 'none'", "frame-ancestors 'none'")
		lacks(t, index.header.Get("Content-Security-Policy"), "unsafe")
	})
	bubble(t, "the admin is no client", func(t *testing.T) {
		p := monitored().start(t).connect(peer{kind: kind{"http", modern}, token: adminToken})
		equal(t, p.do(http.MethodPost, p.encode("1", "tools/list", "{}")).status, http.StatusUnauthorized)
	})
	bubble(t, "a token that a client holds too", func(t *testing.T) {
		s := monitored()
		s.config.Gateway.Tokens = []config.Token{{Name: "ada", Secret: adminToken}}
		equal(t, s.start(t).admin(http.MethodGet, "/api/tree").status, http.StatusUnauthorized)
	})
	bubble(t, "no admin token", func(t *testing.T) {
		equal(t, newRig(t).admin(http.MethodGet, "/api/tree", "Authorization", "").status, http.StatusNotFound)
	})
}

func TestPageKeepsABoundedHistory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := monitored().start(t, server("a", legacy, "slow-start"))
		restart := func() {
			time.Sleep(10 * time.Second)
			equal(t, r.admin(http.MethodPost, "/api/restart"+serverA).status, http.StatusNoContent)
			time.Sleep(10 * time.Second)
		}
		states := func() string {
			return r.admin(http.MethodGet, "/api/tree").get("profiles.0.servers.0.timeline.#.state")
		}
		restart()
		equal(t, states(), `["connecting","ready","connecting","ready"]`)
		for range 60 {
			restart()
		}
		equal(t, r.admin(http.MethodGet, "/api/server"+serverA).get("events.#"), "100")
		time.Sleep(2 * time.Hour)
		equal(t, states(), `["ready"]`)

		// A profile that comes later is followed, and a server that leaves is forgotten.
		entry := r.sys.Config().Servers[0]
		must(t, r.sys.Remove(t.Context(), "a"))
		must(t, r.sys.Apply(t.Context(), &config.Config{Profile: "work", Servers: []config.Server{entry}}))
		time.Sleep(time.Minute)
		equal(t, r.admin(http.MethodPost, "/api/restart"+serverA).status, http.StatusNotFound)
		equal(t, r.admin(http.MethodGet, "/api/server?profile=work&server=a").get("events.-1.state"), `"ready"`)
		must(t, r.sys.Add(t.Context(), entry))
		lacks(t, r.admin(http.MethodGet, "/api/server"+serverA).get("events.#"), "100")
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestMetrics(t *testing.T) {
	eachClient(t, func(t *testing.T, k kind) {
		r := monitored().start(t, server("a", legacy))
		p := r.connect(peer{kind: k, name: "outsider"})
		p.call("a__sleep", `{"ms":200}`)
		p.call("a__ask", "{}") // one call, however many requests it takes
		const a = `profile="default",server="a"`
		contains(t, r.admin(http.MethodGet, "/metrics").body,
			`hermes_mcp_call_duration_seconds_bucket{`+a+`,le="0.1"} 1`,
			`hermes_mcp_call_duration_seconds_bucket{`+a+`,le="0.25"} 2`,
			`hermes_mcp_call_duration_seconds_sum{`+a+"} 0.2\n")
		for _, name := range []string{"a__fail", "a__die", "outsider"} {
			p.request("tools/call", call(name, "{}"))
		}
		p.request("resources/read", `{"uri":"hermes-mcp://outsider/x"}`)
		p.listen()
		time.Sleep(time.Second)
		text := r.admin(http.MethodGet, "/metrics").body
		contains(t, text,
			`hermes_mcp_calls_total{outcome="ok",`+a+"} 2\n",
			`hermes_mcp_calls_total{outcome="tool_error",`+a+"} 1\n",
			`hermes_mcp_calls_total{outcome="outcome_unknown",`+a+"} 1\n",
			`hermes_mcp_calls_total{outcome="unknown_name",profile="default",server=""} 1`,
			`hermes_mcp_call_duration_seconds_count{`+a+"} 5",
			`hermes_mcp_server_state{`+a+`,state="ready"} 1`,
			`hermes_mcp_server_state{`+a+`,state="parked"} 0`,
			`hermes_mcp_server_breaker{position="closed",`+a+"} 1",
			`hermes_mcp_server_restarts_total{`+a+"} 1",
			`hermes_mcp_server_queued_calls{`+a+"} 0",
			"go_goroutines")
		if k.transport == "http" {
			contains(t, text, "hermes_mcp_sessions 1\n")
		}
		lacks(t, text, "outsider")
		must(t, r.sys.Remove(t.Context(), "a"))
		lacks(t, r.admin(http.MethodGet, "/metrics").body, `server="a"`)
	})
}

func TestCallLog(t *testing.T) {
	for _, withArguments := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "calls.jsonl")
			r := setup{options: gateway.Options{CallLog: path, CallLogArguments: withArguments, Search: true}}.start(t, server("a", legacy))
			r.connect(peer{kind: kind{"http", modern}, name: "editor"}).call("call_tool", call("a__sleep", `{"ms":250,"text":"`+token+`"}`))
			p := r.join(kind{"stream", legacy})
			p.request("initialize", `{"clientInfo":{"name":"shell"}}`)
			p.request("tools/call", call("a__fail", "{}"))
			must(t, r.gw.Shutdown(t.Context()))

			data, err := os.ReadFile(path)
			must(t, err)
			fields := func(line int) string {
				var values []string
				for key := range strings.FieldsSeq("profile token clientName method server name durationMs outcome") {
					if value := jsontest.Get(strings.Split(string(data), "\n")[line], key); value.Exists() {
						values = append(values, value.Raw)
					}
				}
				return "[" + strings.Join(values, ",") + "]"
			}
			equal(t, fields(0), `["default","first","editor","tools/call","a","a__sleep",250,"ok"]`)
			equal(t, fields(1), `["default","shell","tools/call","a","a__fail",0,"tool_error"]`)
			equal(t, strings.Contains(string(data), `"arguments":{"ms":250,"text":"[REDACTED]"}`), withArguments)
			lacks(t, string(data), token)
		})
	}
}
