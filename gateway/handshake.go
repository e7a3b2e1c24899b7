package gateway

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/extension"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/mcpheader"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/notification"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/revision"
)

// admit sets the request's era and client state. It returns a refusal, or nothing.
func admit(r *request) reply {
	if !jsonrpc.IsNull(r.params) && !jsonrpc.IsObject(r.params) {
		return invalidParams("params must be an object")
	}
	if refusal := negotiate(r); !refusal.none() {
		return refusal.withStatus(http.StatusBadRequest)
	}
	// What is running may finish, so its client may answer it and fetch its result.
	if r.g.serving.Err() != nil && !strings.HasPrefix(r.method, "tasks/") && !r.g.suspended.issued(jsonrpc.GetString(r.params, "requestState")) {
		return busy("the gateway is shutting down; this request was not sent")
	}
	return reply{}
}

// negotiate finds the request's era. It returns a refusal, or nothing.
func negotiate(r *request) reply {
	header := r.out.header()
	var stated string
	if values := header[mcpheader.ProtocolVersion]; len(values) > 0 {
		stated = values[0]
	}
	version, _ := jsonrpc.String(r.meta.version)
	switch {
	case version != "" && !isLegacy(version), r.method == "server/discover", r.method == "subscriptions/listen":
	case r.method == "initialize":
		return reply{}
	case revision.IsModern(stated) && !r.state.initialized:
	case stated == "", revision.IsSupported(stated), stated == r.state.proposed:
		return reply{}
	default:
		return unsupportedVersion(stated)
	}

	r.modern = true
	switch {
	case version == "" || !jsonrpc.IsObject(r.meta.capabilities):
		return invalidParams("_meta must hold %s and %s", revision.MetaProtocolVersion, revision.MetaClientCapabilities)
	case header != nil && stated != version:
		return failf(jsonrpc.CodeHeaderMismatch, "the %s header must be %.40q, as in _meta", mcpheader.ProtocolVersion, version)
	case !revision.IsSupported(version):
		return unsupportedVersion(version)
	}
	r.state = clientState{capabilities: r.meta.capabilities}
	if !jsonrpc.IsNull(r.meta.level) {
		r.state.logLevel, _ = jsonrpc.String(r.meta.level)
		if notification.Severity(r.state.logLevel) < 0 {
			return invalidParams("%.40s is not a log level", r.meta.level)
		}
	}
	if header == nil {
		return reply{}
	}
	if err := checkHeaders(r); err != nil {
		return failf(jsonrpc.CodeHeaderMismatch, "%v", err)
	}
	return reply{}
}

func isLegacy(version string) bool {
	return revision.IsSupported(version) && !revision.IsModern(version)
}

// checkHeaders compares a modern request with the headers that mirror it, which
// a proxy in front of us may have trusted.
func checkHeaders(r *request) error {
	header := r.out.header()
	if err := mcpheader.Match(header, mcpheader.Method, r.method); err != nil {
		return err
	}
	key := mcpheader.NameKey(r.method)
	name, named := jsonrpc.String(jsonrpc.Get(r.params, key))
	if key == "" || !named || r.method == extension.TaskResult { // The modern revision lacks that method, and is told so.
		return nil
	}
	if err := mcpheader.Match(header, mcpheader.Name, name); err != nil || r.method != "tools/call" {
		return err
	}
	l := r.client.listing()
	tool := l.tools()[name]
	if same := l.appNames()[name]; tool == nil && len(same) == 1 {
		tool = same[0]
	}
	if tool == nil {
		return nil
	}
	// A client mirrors nothing from a schema whose annotations are broken.
	bindings, _ := mcpheader.Bindings(tool.InputSchema)
	return mcpheader.Check(header, bindings, jsonrpc.Get(r.params, "arguments"))
}

func supportedVersions() string { return `["` + strings.Join(revision.Supported(), `","`) + `"]` }

func unsupportedVersion(requested string) reply {
	return failf(jsonrpc.CodeUnsupportedVersion, "protocol version %.40q is not supported", requested).
		withData(fmt.Appendf(nil, `{"supported":%s,"requested":%s}`, supportedVersions(), jsonrpc.Quote(requested)))
}

func serveInitialize(r *request) reply {
	c := r.client
	if refusal := c.declare(r.params); !refusal.none() {
		return refusal
	}
	proposed, version := jsonrpc.GetString(r.params, "protocolVersion"), revision.LatestLegacy
	if isLegacy(proposed) {
		version = proposed
	}

	// Not yielding keeps the answer ahead of those to pipelined requests.
	r.state = c.currentState()
	l, refusal := handshakeListing(r, func() {})
	if !refusal.none() {
		c.undeclare()
		return refusal
	}
	if !l.partial {
		c.notifier.setBaseline(l)
	}
	result := fmt.Appendf(nil, `{"protocolVersion":%q,"capabilities":%s,"serverInfo":%s`, version, l.capabilities(version), r.g.info)
	return reply{result: withInstructions(result, l)}
}

func serveDiscover(r *request) reply {
	l, refusal := handshakeListing(r, r.out.yield)
	if !refusal.none() {
		return refusal
	}
	result := fmt.Appendf(nil, `{"supportedVersions":%s,"capabilities":%s,"_meta":{%q:%s}`,
		supportedVersions(), l.capabilities(revision.Latest), revision.MetaServerInfo, r.g.info)
	return reply{result: withInstructions(result, l)}
}

func withInstructions(open []byte, l *listing) json.RawMessage {
	if instructions := l.instructions(); instructions != "" {
		open = appendMember(open, "instructions", jsonrpc.Quote(instructions))
	}
	return append(open, '}')
}

func serveSetLevel(r *request) reply {
	level := jsonrpc.GetString(r.params, "level")
	if notification.Severity(level) < 0 {
		return invalidParams("%.40q is not a log level", level)
	}
	r.client.mu.Lock()
	defer r.client.mu.Unlock()
	r.client.state.logLevel = level
	return success("{}")
}
