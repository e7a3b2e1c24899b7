//go:build unix

package cluster

import (
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/hermes-mcp/hermes-mcp/cluster"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv/jsontest"
)

func TestNodesAndOwnersAreShown(t *testing.T) {
	t.Parallel()
	f := newFleet(t, cluster.DefaultLease)
	owners, a := f.awaitSpread("a", "b", "c"), f.nodes["a"]
	shows := func(t *testing.T, read func() string, lines []string) {
		t.Helper()
		var out string
		defer func() { t.Log(out) }()
		eventually(t, fmt.Sprintf("it shows %q", lines), func() bool {
			out = read()
			return !slices.ContainsFunc(lines, func(line string) bool { return !regexp.MustCompile("(?m)^" + line).MatchString(out) })
		})
	}
	metrics := func() string {
		return strings.Join(regexp.MustCompile(`(?m)^hermes_mcp_(node_state|server_owner).*`).FindAllString(f.admin(a, "/metrics"), -1), "\n")
	}
	page := func() string {
		var lines strings.Builder
		tree := jsontest.Parse(f.admin(a, "/api/tree"))
		for _, n := range tree.Get("nodes").Array() {
			fmt.Fprintln(&lines, n.Get("name"), n.Get("state"), n.Get("servers"), n.Get("self").Bool())
		}
		for _, s := range tree.Get("profiles.0.servers").Array() {
			fmt.Fprintf(&lines, "%s %s on %q\n", s.Get("name"), s.Get("state"), s.Get("owner").Str)
		}
		return lines.String()
	}

	t.Run("status", func(t *testing.T) {
		wanted := []string{`a \(this one\) +ready +2 `, `b +ready +2 `, `c +ready +2 `, `every +ready .* -$`}
		for server, owner := range owners {
			wanted = append(wanted, server+" +ready .* "+owner+"$")
		}
		shows(t, func() string {
			status := exec.CommandContext(t.Context(), f.binary, "status")
			status.Env = a.cmd.Env
			out, _ := status.CombinedOutput()
			return string(out)
		}, wanted)
	})
	t.Run("page", func(t *testing.T) {
		wanted := []string{"a ready 2 true", "b ready 2 false", "c ready 2 false", `every ready on ""`, `remote ready on ""`}
		for server, owner := range owners {
			wanted = append(wanted, fmt.Sprintf("%s ready on %q", server, owner))
		}
		shows(t, page, wanted)
		// The nodes share a machine here, so the other's PID would find a process.
		if detail := f.admin(a, "/api/server?profile=default&server="+ownedBy(owners, "b")[0]); !strings.Contains(detail, `"owner":"b"`) || strings.Contains(detail, "memoryBytes") {
			t.Errorf("another node's server is shown as %s", detail)
		}
	})
	t.Run("browser", func(t *testing.T) {
		v, server := testenv.Visitor{T: t, Tab: testenv.Chromium(t)}, ownedBy(owners, "b")[0]
		v.Do(chromedp.EmulateViewport(1300, 1000), chromedp.Navigate(strings.TrimSuffix(*a.url.Load(), "mcp")))
		v.Type("#token", adminToken+"\r")
		v.Sees("#nodes p", "a", "ready", "this node", "2 servers")
		v.Click(fmt.Sprintf(`#rows a[href$="server=%s"]`, server))
		v.Sees("#facts", "on b")
		v.Sees("#stderr", "on node b")
		v.Sees("#tools", server+"__peek")

		// The node that took a call has it once, with the time that the owner measured.
		must(f.call(t.Context(), a, server+"__effect", `{"ms":20}`, "seen"))
		v.Sees("#call-list", server, "effect")
		calls := jsontest.Get(f.admin(a, "/api/calls?q=effect"), "list").Array()
		if len(calls) != 1 || must(strconv.ParseFloat(calls[0].Get("serverMs").Raw, 64)) < 20 {
			t.Errorf("the calls are %v", calls)
		}
		v.Click("#restart")
		v.Click("#proceed")
		v.Sees("#figures", "Restarts1")
	})
	t.Run("metrics", func(t *testing.T) {
		var wanted []string
		for node := range f.nodes {
			wanted = append(wanted, fmt.Sprintf(`hermes_mcp_node_state{node=%q,state="ready"} 1$`, node))
		}
		for server, owner := range owners {
			wanted = append(wanted, fmt.Sprintf(`hermes_mcp_server_owner{owner=%q,profile="default",server=%q} 1$`, owner, server))
		}
		shows(t, metrics, wanted)
		if n := strings.Count(metrics(), "server_owner"); n != len(exclusive) {
			t.Errorf("%d servers have an owner", n)
		}
	})
	t.Run("a lost node", func(t *testing.T) {
		f.nodes["c"].kill()
		shows(t, metrics, []string{`hermes_mcp_node_state{node="c",state="unreachable"} 1$`})
		shows(t, page, []string{"c unreachable 0 ", ownedBy(owners, "c")[0] + ` connecting on ""`})
	})
}
