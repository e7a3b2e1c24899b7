package editors

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/configfile/document"
	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
)

var shellVariable = lazy.Regexp(`\$[A-Za-z_(]|%\w+%`)

// CheckWrappable returns why the editor would treat an entry differently if another
// program were put in front of its command, or nil.
func (f *File) CheckWrappable(e Entry, l Launch) error {
	raw := f.root.At(e.Path...)
	environment := cmp.Or(raw.At("environment_id").Text, raw.At("experimental_environment").Text, "local")
	switch program := l.Words[0]; {
	case environment != "local" || f.Editor == Zed && isSet(raw.At("remote")):
		return errors.New("the editor may run it on another machine")
	case isSet(raw.At("sandboxEnabled")):
		return errors.New("the editor runs it in a sandbox, which would confine hermes-mcp too")
	case raw.Has("dev", "debug"):
		return errors.New("the editor's debugger needs its own command")
	case f.Editor == Crush && strings.Contains(program, "$"), f.Editor != Gemini && shellVariable().MatchString(program):
		return errors.New("its command has a variable that may not be filled in among the arguments")
	}
	if rules := f.commandRules(e, l); rules != "" {
		return fmt.Errorf("%s allows or refuses servers by their command, in %s", f.Editor, rules)
	}
	return nil
}

// commandRules names the rules that go by an entry's command, if it has any. Another
// command would lose what they allow, or escape what they refuse.
func (f *File) commandRules(e Entry, l Launch) string {
	switch f.Editor {
	case ClaudeCode:
		settings := claudeSettings(f.userHome, cmp.Or(e.Project, f.Project))
		for _, dir := range []string{"/etc/claude-code", "/Library/Application Support/ClaudeCode", under(os.Getenv("ProgramFiles"), "ClaudeCode")} {
			settings = append(settings, parseOptional(dir, "managed-settings.json"))
		}
		refuses := func(rule *document.Node) bool { return slices.Equal(rule.At("serverCommand").Strings(), l.Words) }
		for _, n := range settings {
			if anyHas(n.At("allowedMcpServers").Items, "serverCommand") {
				return "allowedMcpServers"
			}
			if slices.ContainsFunc(n.At("deniedMcpServers").Items, refuses) {
				return "deniedMcpServers"
			}
		}
	case Codex:
		if parseOptional("/etc/codex", "requirements.toml").Has("mcp_servers") {
			return "requirements.toml"
		}
	case Amp:
		const key = "amp.mcpPermissions"
		for _, n := range []*document.Node{f.root, parseOptional(f.userHome, ".config", "amp", "settings.json")} {
			if slices.ContainsFunc(n.At(key).Items, func(rule *document.Node) bool { return rule.Has("matches", "command") || rule.Has("matches", "args") }) {
				return key
			}
		}
	default:
	}
	return ""
}
