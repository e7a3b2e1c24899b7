package editors

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/configfile/document"
)

// A translation is one entry on its way into our format. Files often hold the keys
// of other editors, so a key that means one thing everywhere is taken from any.
type translation struct {
	Entry
	file *File
}

func (f *File) translate(e Entry, raw *document.Node) Entry {
	e.Node = raw
	// Our own file is the one place where a command means just what it says.
	if raw.Kind != document.Map || f.Editor == Hermes && filepath.Base(f.Path) == "mcp.toml" {
		return e
	}
	t := &translation{e, f}
	if f.Editor == Hermes {
		t.overlay(t.seeThroughRun())
		return t.Entry
	}
	if reason := t.skipReason(); reason != "" {
		t.notef("it is left out: %s", reason)
		t.Node = nil
		return t.Entry
	}
	t.command()
	settings := t.seeThroughRun()
	t.remote()
	t.Node = t.Node.MapText(t.variables)
	t.namedVariables()
	t.oauth()
	t.timeouts()
	t.filters()
	t.dropUnusedKeys()
	t.overlay(settings.MapText(t.variables))
	return t.Entry
}

func (t *translation) notef(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(t.Notes, note) {
		t.Notes = append(t.Notes, note)
	}
}

func (t *translation) set(value *document.Node, path ...string) { t.Node = t.Node.With(value, path...) }

// take removes a value and returns it.
func (t *translation) take(path ...string) *document.Node {
	value := t.Node.At(path...)
	t.set(nil, path...)
	return value
}

// move renames a key, given with dots, unless ours is there already.
func (t *translation) move(from, to string) {
	if value, path := t.take(strings.Split(from, ".")...), strings.Split(to, "."); value.Kind != document.Null && !t.Node.Has(path...) {
		t.set(value, path...)
	}
}

func (t *translation) skipReason() string {
	launches := anyHas([]*document.Node{t.Node}, "command", "cmd", "url", "uri")
	switch kind := t.Node.At("type").Text; {
	case launches:
		return ""
	case t.file.Editor == Goose && slices.Contains([]string{"builtin", "platform", "frontend", "inline_python"}, kind):
		return "it is part of Goose"
	case t.file.Editor == Zed:
		return "a Zed extension provides it, and the file does not say how to run it"
	case t.file.Editor == Continue && t.Node.Has("uses"):
		return "it names a block on Continue's hub, and the file does not say how to run it"
	case t.file.Editor == OpenCode && !t.Node.Has("type") && t.Node.Has("enabled"):
		return "it only switches a server that is defined elsewhere"
	default:
		return ""
	}
}

func (t *translation) command() {
	for _, key := range []string{"cmd", "transport.command"} {
		t.move(key, "command")
	}
	switch command := t.Node.At("command"); {
	case command.Kind == document.Map:
		t.move("command.args", "args")
		t.move("command.env", "env")
		t.set(command.At("path"), "command")
	case len(command.Items) > 0:
		t.set(command.Items[0], "command")
		t.prependArgs(command.Items[1:])
	default:
		// Several editors take a whole command line. A path may have spaces of its own.
		program, rest, _ := strings.Cut(strings.TrimSpace(command.Text), " ")
		if rest == "" || strings.ContainsAny(program, `/\$"'{`) {
			break
		}
		t.set(document.Text(program), "command")
		if strings.ContainsAny(rest, `"'{`) && len(t.Node.At("args").Strings()) == 0 {
			t.set(document.Text(rest), "args")
		} else {
			t.prependArgs(document.Texts(strings.Fields(rest)...).Items)
		}
	}
	t.move("transport.args", "args")
	for _, key := range []string{"environment", "envs", "transport.env"} {
		t.move(key, "env")
	}
	t.move("envFile", "env_file")
}

func (t *translation) prependArgs(first []*document.Node) {
	if len(first) > 0 {
		t.set(&document.Node{Kind: document.List, Items: slices.Concat(first, t.Node.At("args").Items)}, "args")
	}
}

func (t *translation) remote() {
	if t.Node.Has("httpUrl") {
		t.set(t.take("httpUrl"), "url")
		t.take("type")
	}
	for _, key := range []string{"serverUrl", "uri", "transport.url"} {
		t.move(key, "url")
	}
	for _, key := range []string{"http_headers", "requestOptions.headers", "transport.headers"} {
		t.move(key, "headers")
	}
	t.move("requestOptions.verifySsl", "ssl_verify")
	t.move("requestOptions.caBundlePath", "ssl_verify")
	if t.Node.At("transport").Kind == document.Map {
		t.set(t.Node.At("transport", "type"), "transport")
	}
	t.move("transportType", "type")
	if t.file.Editor == Other {
		return
	}
	// Every other transport is what the entry gets without asking.
	switch kind := strings.ToLower(strings.TrimSpace(t.Node.At("type").Text)); {
	case kind == "sse":
		t.move("type", "transport")
	case kind == "ws" || kind == "websocket":
		t.take("type")
		t.noteUnsupported("the WebSocket transport")
	case kind == "stdio" || kind == "local" || kind == "remote" || strings.HasSuffix(kind, "http"):
		t.take("type")
	}
}

// noteUnsupported notes something that the server needs and we do not have.
func (t *translation) noteUnsupported(what string) {
	t.notef("%s is not supported, so the server may not work", what)
	t.Incomplete = true
}

// namedVariables takes the keys whose values are the names of variables.
func (t *translation) namedVariables() {
	if name := t.take("bearer_token_env_var"); name.Kind == document.Scalar {
		t.set(document.Text("Bearer ${"+name.Text+"}"), "headers", "Authorization")
	}
	for _, m := range t.take("env_http_headers").Members {
		t.set(document.Text("${"+m.Value.Text+"}"), "headers", m.Key)
	}
	stored := t.take("env_keys").Strings()
	if len(stored) > 0 {
		t.notef("Goose's secret store is not read; %s must be in .env or the environment", strings.Join(stored, ", "))
	}
	names := slices.Concat(t.Node.At("pass_env").Strings(), stored)
	for _, item := range t.take("env_vars").Items {
		if item.Kind == document.Map {
			item = item.At("name")
		}
		names = append(names, item.Strings()...)
	}
	if len(names) > 0 && t.Node.Has("command") {
		t.set(document.Texts(names...), "pass_env")
	}
}

func (t *translation) oauth() {
	if t.Node.At("auth").Kind == document.Map {
		t.move("auth.CLIENT_ID", "oauth.client_id")
		t.move("auth.CLIENT_SECRET", "oauth.client_secret")
		t.move("auth.scopes", "oauth.scope")
		t.set(document.Text("oauth"), "auth")
	}
	t.move("scopes", "oauth.scope")
	t.move("oauth_resource", "oauth.resource")
	// A client that was registered for Claude Code has that name in its redirect URI.
	if t.Node.Has("oauth", "callbackPort") && !t.Node.Has("oauth", "redirect_host") && t.file.Editor != OpenCode {
		t.set(document.Text("localhost"), "oauth", "redirect_host")
	}
	if t.Node.At("oauth").Kind != document.Map {
		return
	}
	for _, names := range [][2]string{
		{"clientId", "client_id"}, {"clientSecret", "client_secret"}, {"scopes", "scope"},
		{"callbackPort", "redirect_port"}, {"redirectUri", "redirect_uri"},
		{"authServerMetadataUrl", "metadata_url"}, {"authorizationUrl", "authorization_url"}, {"tokenUrl", "token_url"},
		{"registrationUrl", "registration_url"},
	} {
		t.move("oauth."+names[0], "oauth."+names[1])
	}
	switch t.take("oauth", "enabled").Text {
	case "true":
		t.set(document.Text("oauth"), "auth")
	case "false":
		t.set(document.Text("none"), "auth")
	}
	if audiences := t.take("oauth", "audiences").Strings(); len(audiences) > 0 {
		t.set(document.Text(strings.Join(audiences, " ")), "oauth", "authorize_params", "audience")
	}
}

// implausibleSeconds is a timeout that was more likely meant in milliseconds.
const implausibleSeconds = 5000

func (t *translation) timeouts() {
	switch t.file.Editor {
	case Gemini, ClaudeCode, Copilot:
		t.milliseconds("timeout", "timeout")
	case OpenCode:
		// It limits calls as well as connecting.
		t.milliseconds("timeout", "timeout")
		if t.Node.Has("timeout") {
			t.set(t.Node.At("timeout"), "connect_timeout")
		}
	case Crush:
		t.move("timeout", "connect_timeout")
	default:
		if n, err := strconv.ParseFloat(t.Node.At("timeout").Text, 64); err == nil && n >= implausibleSeconds {
			t.notef(`timeout is read as seconds; if it is in milliseconds, write "%gms"`, n)
		}
	}
	t.move("startup_timeout_sec", "connect_timeout")
	t.move("tool_timeout_sec", "timeout")
	t.milliseconds("startup_timeout_ms", "connect_timeout")
	t.milliseconds("connectionTimeout", "connect_timeout")
}

func (t *translation) milliseconds(from, to string) {
	if n, err := strconv.ParseFloat(strings.ReplaceAll(strings.TrimSpace(t.Node.At(from).Text), "_", ""), 64); err == nil {
		t.set(document.Bare(strconv.FormatFloat(n/1000, 'f', -1, 64)), from)
	}
	t.move(from, to)
}

func (t *translation) filters() {
	var include, exclude []string
	limited := false
	for _, key := range []string{"includeTools", "enabled_tools", "available_tools"} {
		// To Goose an empty list is every tool.
		if list := t.take(key); list.Kind != document.Null && (key != "available_tools" || len(list.Items) > 0) {
			include, limited = append(include, list.Strings()...), true
		}
	}
	// Copilot's tools are a list, in which * is every tool.
	if t.Node.At("tools").Kind == document.List || t.Node.At("tools").Text == "*" {
		if names := t.take("tools").Strings(); !slices.Contains(names, "*") {
			include, limited = append(include, names...), true
		}
	}
	for i, name := range include {
		include[i], _, _ = strings.Cut(name, "(") // Gemini allows name(arguments).
	}
	for _, key := range []string{"excludeTools", "disabled_tools", "disabledTools"} {
		exclude = append(exclude, t.take(key).Strings()...)
	}
	// With us include decides alone, and with these editors exclude wins.
	include = slices.DeleteFunc(include, func(name string) bool { return slices.Contains(exclude, name) })
	if t.file.Editor == OpenCode {
		include, exclude, limited = t.openCodeFilters()
	}
	if limited {
		t.set(document.Texts(include...), "tools", "include")
	} else if len(exclude) > 0 {
		t.set(document.Texts(exclude...), "tools", "exclude")
	}
}

// openCodeFilters reads the top-level map from globs of server_tool to booleans.
func (t *translation) openCodeFilters() (include, exclude []string, limited bool) {
	for _, rule := range t.file.root.At("tools").Members {
		on := rule.Value.Text != "false"
		whole, _ := path.Match(rule.Key, t.Name+"_\x00")
		switch tool, ours := strings.CutPrefix(rule.Key, t.Name+"_"); {
		case whole:
			limited = !on
		case ours && on:
			include = append(include, tool)
		case ours:
			exclude = append(exclude, tool)
		}
	}
	return include, exclude, limited
}

// dropUnusedKeys removes the keys that mean nothing to us, and notes those that meant
// something to the user.
func (t *translation) dropUnusedKeys() {
	for _, key := range []string{"name", "description", "display_name", "bundled", "source", "gallery", "version", "alwaysLoad", "faviconUrl"} {
		t.take(key)
	}
	approvals := []string{"autoApprove", "alwaysAllow", "default_tools_approval_mode"}
	if t.file.Editor == Gemini && t.Node.At("trust").Bare {
		approvals = append(approvals, "trust")
	}
	for _, m := range t.Node.At("tools").Members {
		if m.Value.Has("approval_mode") {
			t.take("tools", m.Key)
			t.notef("approval_mode is not carried over: approvals stay with the editor")
		}
	}
	for _, key := range approvals {
		if isSet(t.take(key)) {
			t.notef("%s is not carried over: approvals stay with the editor", key)
		}
	}
	for _, key := range []string{"dev", "watchPaths", "settings", "remote", "requestOptions"} {
		if isSet(t.take(key)) {
			t.notef("%s is not carried over", key)
			t.Incomplete = t.Incomplete || key != "watchPaths"
		}
	}
	if t.Node.At("authProviderType").Text == "dynamic_discovery" {
		t.take("authProviderType")
	}
	for _, key := range []string{"headersHelper", "authProviderType"} {
		if isSet(t.take(key)) {
			t.noteUnsupported(key)
		}
	}
	if t.file.Editor == VSCode && (t.Node.Has("sandboxEnabled") || t.Node.Has("sandbox", "filesystem") || t.Node.At("sandbox", "network").Kind == document.Map) {
		t.take("sandbox") // It is VS Code's own, and not ours.
	}
	if isSet(t.take("sandboxEnabled")) {
		t.notef("sandboxEnabled is not carried over: the server runs without a sandbox")
		t.Incomplete = true
	}
}

func isSet(n *document.Node) bool {
	return len(n.Items) > 0 || len(n.Members) > 0 || n.Kind == document.Scalar && n.Text != "" && n.Text != "false"
}
