package faults_test

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/integration/faults"
)

func TestABoardSwitchesFaultsAndTagsFollowCalls(t *testing.T) {
	server := newServer(t, faults.Script{JSONReplies: true, NoMemory: true})
	site := httptest.NewServer(server)
	defer site.Close()
	dir := t.TempDir()
	plan := faults.Plan{Board: faults.Board(filepath.Join(dir, "board")), Ledger: filepath.Join(dir, "ledger")}
	// Each proxy stands for a new process.
	newProxy := func() http.Handler {
		return must(faults.Proxy(t.Context(), plan, must(url.Parse(site.URL)), site.Client().Transport))
	}
	post := func(proxy http.Handler) string {
		params := `{"name":"echo",` + strings.Replace(modernMeta, "{", `{"`+faults.TagKey+`":"t",`, 1) + `}`
		r := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(frame(1, "tools/call", params)))
		for name, value := range map[string]string{
			"Content-Type": "application/json", "Accept": "application/json, text/event-stream",
			"Mcp-Protocol-Version": "2026-07-28", "Mcp-Method": "tools/call", "Mcp-Name": "echo",
		} {
			r.Header.Set(name, value)
		}
		w := httptest.NewRecorder()
		proxy.ServeHTTP(w, r)
		return w.Body.String()
	}

	proxy := newProxy()
	_, result, _ := strings.Cut(post(proxy), `"result":`)
	reply := must(faults.ReadLedger(plan.Ledger)).Of(faults.Replied)[0]
	equal(t, reply.Tag+reply.Detail, "t"+faults.Digest([]byte(strings.TrimSuffix(result, "}"))))

	remove := must(plan.Board.Inject(faults.Fault{Kind: faults.Refuse}))
	contains(t, post(proxy), "refused")
	equal(t, remove(), nil)
	contains(t, post(proxy), "result")

	// Times counts over all starts, and anew for each injection.
	for range 2 {
		must(plan.Board.Inject(faults.Fault{Kind: faults.Refuse, Times: 1}))
		contains(t, post(newProxy()), "refused")
		contains(t, post(newProxy()), "result")
	}

	must(plan.Board.Inject(faults.Fault{Kind: faults.SlowStart, Delay: 1}))
	post(proxy)
	equal(t, must(faults.ReadLedger(plan.Ledger)).Count(faults.Fired, "slow-start"), 1)
	equal(t, len(server.Ledger()), 0)
}
