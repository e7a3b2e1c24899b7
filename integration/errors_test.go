//go:build unix

package integration_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// Promise 7: an error names the server and the cause, says whether a retry is safe,
// and gives the next step. Its other half is in secrets_test.go.

func TestErrorsExplain(t *testing.T) {
	t.Parallel()
	const safe, unsafe = "Safe to retry.", "a retry is not safe"
	page := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>Welcome</html>") })
	mute, off := child(t, "mute", faulty("mute")), child(t, "off", faults.Script{})
	mute.Policy.ConnectTimeout, off.Disabled = 100*time.Millisecond, true
	h := start(t,
		child(t, "dies", faulty(`crash-during:status=3,text="out of cheese"`)).Server,
		child(t, "never", faulty(`crash:status=78,text="no database"`)).Server,
		child(t, "good", faults.Script{}).Server,
		remote(t, "gateway", faulty(`http-status:status=502,text="upstream is asleep"`)).Server,
		remote(t, "locked", faulty(`http-status:method=*,status=401`)).Server,
		remote(t, "forbidden", faulty(`http-status:method=*,status=403,text="wrong tenant"`)).Server,
		config.Server{Name: "page", URL: serve(t, page)},
		config.Server{Name: "missing", Command: "no-such-command"},
		config.Server{Name: "empty"},
		mute.Server, off.Server,
	)
	for _, c := range []struct {
		server, tool string
		kind         messages.ErrorKind
		says         []string
	}{
		{"dies", "effect", messages.OutcomeUnknown, []string{"status 3", "out of cheese", unsafe}},
		{"never", "echo", messages.Unavailable, []string{"status 78", "no database", safe}},
		{"good", "ecko", messages.UnknownName, []string{"Did you mean mcp__good__echo"}},
		{"gateway", "effect", messages.OutcomeUnknown, []string{"502", "upstream is asleep", "/mcp", unsafe}},
		{"locked", "echo", messages.NeedsLogin, []string{"Call View.Login"}},
		{"forbidden", "echo", messages.Unavailable, []string{"403", "wrong tenant", "credentials"}},
		{"page", "echo", messages.Unavailable, []string{"not an MCP endpoint", "text/html"}},
		{"missing", "echo", messages.Unavailable, []string{"no-such-command", "PATH"}},
		{"empty", "echo", messages.InvalidConfig, []string{"command"}},
		{"mute", "echo", messages.Unavailable, []string{"connect_timeout", safe}},
	} {
		t.Run(c.server, func(t *testing.T) {
			_, err := h.try(c.server, c.tool, "")
			e := wantKind(t, err, c.kind)
			contains(t, e.text, append(c.says, fmt.Sprintf("server %q", c.server))...)
			equal(t, "RetrySafe", e.RetrySafe, !slices.Contains(c.says, unsafe))
			equal(t, "it suggests a retry", strings.Contains(e.text, safe), slices.Contains(c.says, safe))
			equal(t, "it has a next step", e.Next != "", true)
		})
	}

	_, err := h.Do(h.ctx, request("off", "echo", ""))
	contains(t, wantKind(t, err, messages.Unavailable).text, "disabled", "enabled: true")
	rejected := h.fails(messages.Rejected, "good", "error", `{"code":-32050,"text":"no such row"}`)
	equal(t, "the server's own error", rejected.RPC.Error(), "no such row (code -32050)")
	for server, reason := range map[string]messages.ParkReason{
		"never": messages.ParkedTransient, "mute": messages.ParkedTransient, "locked": messages.ParkedForLogin,
		"forbidden": messages.ParkedPermanent, "page": messages.ParkedPermanent, "missing": messages.ParkedPermanent,
	} {
		equal(t, "why "+server+" is parked", h.await(server, messages.Parked).Parked, reason)
	}
}
