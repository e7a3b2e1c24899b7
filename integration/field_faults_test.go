//go:build unix

package integration_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/messages"
	"github.com/hermes-mcp/hermes-mcp/model"
)

// These are faults that users of other MCP clients have reported. Orphans, restart
// loops and replayed writes are with the promises that rule them out.

func TestAChattyServerStaysUsable(t *testing.T) {
	t.Parallel()
	h := start(t, child(t, "s", faulty("banner:text=ready", "stderr-flood:count=131072")).Server)
	equal(t, "the answer", h.call("s", "echo", `{}`), `{}`)
	contains(t, fmt.Sprint(h.status("s").Warnings), "ready")
	eventually(t, "a tail of stderr", func() bool { return len(h.Stderr("s", 1)) == 1 })
}

func TestALargeResultArrivesAndOneOverTheLimitFailsAlone(t *testing.T) {
	t.Parallel()
	onEachWire(t, func(t *testing.T, on wire) {
		s := on(faults.Script{})
		s.Policy.MaxMessageBytes = 3 << 20
		h := start(t, s.Server)
		equal(t, "the length", len(h.call("s", "blob", `{"bytes":2097152}`)), 2<<20)
		contains(t, h.fails(messages.BadReply, "s", "blob", `{"bytes":4194304}`).text, "max_message_bytes")
		h.call("s", "echo", "")
		equal(t, "restarts", h.status("s").Restarts, 0)
	})
}

func TestEnvIsLaidOverTheBaseEnvironment(t *testing.T) {
	t.Parallel()
	s := child(t, "s", faults.Script{})
	s.Command, s.Args = "env", append([]string{s.Command}, s.Args...)
	s.Env["A"] = ""
	contains(t, start(t, s.Server).call("s", "env", `{"name":"PATH"}`), os.Getenv("PATH"))
}

func TestAServerThatMishandlesPingIsNotRestarted(t *testing.T) {
	t.Parallel()
	for _, fault := range []string{"refuse:method=ping", "refuse:method=ping,status=-32601", "mute:method=ping"} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			s, kept := child(t, "s", faulty(fault, "drop:tool=effect")), child(t, "kept", faulty(fault))
			s.Policy = config.Policy{Timeout: 100 * time.Millisecond, ProbeTimeout: 8 * time.Second}
			kept.Policy = config.Policy{KeepaliveInterval: 50 * time.Millisecond, KeepaliveTimeout: 8 * time.Second}
			h := start(t, s.Server, kept.Server)
			events := h.Events(h.ctx)
			h.timesOut("s", "effect")
			nextEvent(t, events, messages.Cleared)
			eventually(t, "a keepalive to pass", func() bool { return h.status("kept").Proven })
			equal(t, "starts under keepalive", kept.count(faults.Started), 1)
			equal(t, "starts", s.count(faults.Started), 1)
		})
	}
}

func TestALateServerAppearsByItself(t *testing.T) {
	t.Parallel()
	server := scripted(t, faults.Script{})
	open, err := server.Inject(faults.MustParse("reset:method=*")[0])
	must(t, err)
	h := start(t, config.Server{Name: "s", URL: serve(t, server), Policy: config.Policy{CooldownInitial: 20 * time.Millisecond, CooldownMax: 50 * time.Millisecond}})
	eventually(t, "it to park", func() bool { return strings.Contains(h.log.String(), "parked") })
	open()
	eventually(t, "its tools", func() bool { return h.offers("s", "echo") })
}

func TestBadInputsNeedNotBlockEveryTool(t *testing.T) {
	t.Parallel()
	s := child(t, "s", faults.Script{})
	s.Policy.CountToolErrors = config.No
	h := start(t, s.Server)
	for range 5 {
		res, err := h.try("s", "fail", `{"text":"session not found: broken pipe"}`)
		must(t, err)
		equal(t, "IsError", res.IsError, true)
	}
	h.call("s", "echo", "")
	equal(t, "starts", s.count(faults.Started), 1)
}

func TestCallsSurviveARedeploy(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]string{
		"404":           "expire-session:times=1",
		"400":           `http-status:times=1,status=400,text="Bad Request: No valid session ID provided"`,
		"503":           `http-status:times=1,status=503,text="unknown session"`,
		"in a 200 body": `refuse:times=1,status=-32001,text="Session not found"`,
	} {
		t.Run(name, func(t *testing.T) {
			s := remote(t, "s", faulty(fault))
			equal(t, "the answer", start(t, s.Server).call("s", "peek", ""), "done")
			equal(t, "handshakes", s.count(faults.Received, "initialize"), 2)
		})
	}
}

func TestAnOldServerSeesInitializeFirst(t *testing.T) {
	t.Parallel()
	for _, revision := range []string{"2024-11-05", "2025-03-26", "2025-06-18", legacy} {
		script := faulty("crash-before:method=server/discover")
		script.Revisions = []string{revision}
		s := child(t, "s", script)
		equal(t, "the revision", start(t, s.Server).status("s").Revision, revision)
		equal(t, "the first message", s.ledger().Of(faults.Received)[0].Name, "initialize")
	}
}

func TestAListChangeDuringACallIsApplied(t *testing.T) {
	t.Parallel()
	onEachWire(t, func(t *testing.T, on wire) {
		h := start(t, on(faults.Script{}).Server)
		// The stream that carries changes opens in the background, so the first may be missed.
		n := 0
		eventually(t, "the new tool", func() bool {
			n++
			h.call("s", "grow", fmt.Sprintf(`{"name":"grown%d"}`, n))
			return h.offers("s", "grown1")
		})
		equal(t, "the call", h.call("s", "grown1", ""), "called grown1")
	})
}

func TestReferencesCanBeInlinedForAProvider(t *testing.T) {
	t.Parallel()
	h := start(t, child(t, "s", faults.Script{Tools: []string{"echo"}, RawTools: []string{
		`{"name":"tree","inputSchema":{"type":"object","properties":{"root":{"anyOf":[{"$ref":"#/$defs/node"},{"type":"null"}]}},` +
			`"$defs":{"node":{"type":"object","properties":{"label":{"type":"string"},"next":{"$ref":"#/$defs/node"}}}}}}`,
	}}).Server)
	tools := string(model.OpenAI(h.Tools(), model.InlineRefs()))
	contains(t, tools, `"label"`)
	equal(t, "a reference is left", strings.Contains(tools, "$ref") || strings.Contains(tools, "$defs"), false)
}

func TestLongAndCollidingNamesStayShortDistinctAndRouted(t *testing.T) {
	t.Parallel()
	script := faults.Script{Tools: []string{"echo"}}
	names := []string{"a-b", "a_b", strings.Repeat("t", 70) + "1", strings.Repeat("t", 70) + "2"}
	for _, name := range names {
		script.RawTools = append(script.RawTools, fmt.Sprintf(`{"name":%q,"inputSchema":{"type":"object"}}`, name))
	}
	var servers []config.Server
	for _, name := range []string{strings.Repeat("s", 33), strings.Repeat("s", 64), "my-db", "my_db"} {
		s := remote(t, name, script)
		s.Tools.Exclude = []string{"echo"}
		servers = append(servers, s.Server)
	}
	h := start(t, servers...)
	equal(t, "tools", len(h.Tools()), len(servers)*len(names))
	acceptable := regexp.MustCompile(`^\w{1,64}$`)
	for _, tool := range h.Tools() {
		res, err := h.Call(h.ctx, tool.Name, nil)
		if err != nil || !acceptable.MatchString(tool.Name) || res.Server != tool.Server || res.Text() != "called "+tool.Original {
			t.Errorf("%s gave %+v, %v", tool.Name, res, err)
		}
	}
}

func TestTextDoesNotDisplaceStructuredContent(t *testing.T) {
	t.Parallel()
	h := start(t, child(t, "s", faults.Script{}).Server)
	res, err := h.try("s", "raw", encode(map[string]string{"result": `{"content":[{"type":"text","text":"1 row"}],"structuredContent":{"id":9007199254740993}}`}))
	equal(t, "the rendering", model.Renderer{}.Render(h.Catalog(), res, err), `{"result":"1 row","structuredContent":{"id":9007199254740993}}`)
}

func TestAServerWithoutToolsStillServesPrompts(t *testing.T) {
	t.Parallel()
	refuses := faulty("refuse:method=tools/list,status=-32601")
	for _, script := range []faults.Script{{Capabilities: `{"prompts":{}}`}, refuses} {
		h := start(t, child(t, "s", script).Server)
		res, err := h.Do(h.ctx, messages.Request{Method: messages.GetPrompt, Name: "mcp__s__greet"})
		must(t, err)
		contains(t, res.Text(), "Hello, world")
		equal(t, "tools", len(h.Tools()), 0)
	}
}

func TestABareURLFindsItsTransport(t *testing.T) {
	t.Parallel()
	sse := remoteSSE(t, "sse", faults.Script{})
	sse.Transport = ""
	h := start(t, remote(t, "http", faults.Script{NoGETStream: true, JSONReplies: true}).Server, sse.Server)
	for _, name := range []string{"http", "sse"} {
		h.call(name, "echo", "")
		equal(t, "the transport", h.status(name).Transport, name)
	}
}

func TestAnImperfectConfigLosesNoServerSilently(t *testing.T) {
	t.Parallel()
	s, home := remote(t, "s", faults.Script{}), t.TempDir()
	writeFile(t, filepath.Join(home, ".env"), "WIKI_TOKEN=from-dotenv\n")
	writeFile(t, filepath.Join(home, "config.yaml"), strings.ReplaceAll("\ufeff"+`mcp_servers:
  expanded: {url: URL, headers: {Authorization: "Bearer ${WIKI_TOKEN}"}}
  unset: {url: URL, headers: {Authorization: "Bearer ${NO_SUCH_TOKEN}"}}
  off1: {url: URL, disabled: true}
  off2: {url: URL, enabled: false}
  odd: {url: URL, timeout: 60000, conect_timeout: 5, lazy: perhaps}
`, "URL", strconv.Quote(s.URL)))
	cfg := load(t, home)
	contains(t, fmt.Sprint(cfg.Warnings), "connect_timeout", "lazy")
	h := launch(t, cfg, actors.Options{}).ready()

	equal(t, "the header", h.call("expanded", "header", `{"name":"Authorization"}`), "value=Bearer from-dotenv")
	contains(t, h.fails(messages.InvalidConfig, "unset", "echo", "").text, "NO_SUCH_TOKEN")
	equal(t, "disabled: true", h.status("off1").State, messages.Disabled)
	equal(t, "enabled: false", h.status("off2").State, messages.Disabled)
	h.call("odd", "echo", "")
	equal(t, "handshakes", s.count(faults.Received, "initialize"), 2)
}
