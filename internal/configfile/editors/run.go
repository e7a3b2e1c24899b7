package editors

import (
	"slices"
	"strconv"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/configfile/document"
	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
)

// A Run is a command that starts a server under `hermes-mcp run`.
type Run struct {
	Program, Name string
	Lazy          bool
	// Settings are the values of --set, and Flags any other flags with their values.
	Settings, Flags []string
	// Server is the server's own program and arguments.
	Server []string
}

var windowsShell = lazy.Regexp(`(?i)(^|[/\\])cmd(\.exe)?$`)

// ParseRun reads a command, and reports whether it is a Run.
func ParseRun(words []string) (Run, bool) {
	if len(words) > 2 && windowsShell().MatchString(words[0]) && strings.EqualFold(words[1], "/c") {
		words = words[2:]
	}
	dash := slices.Index(words, "--")
	if dash < 2 || dash == len(words)-1 || !isOurs(words[0]) {
		return Run{}, false
	}
	r, verb := Run{Program: words[0], Server: words[dash+1:]}, ""
	for i := 1; i < dash; i++ {
		start := i
		flag, value, joined := strings.Cut(words[i], "=")
		if !joined && i+1 < dash && takesValue(flag) {
			i++
			value = words[i]
		}
		switch {
		case flag == "--name":
			r.Name = value
		case flag == "--set":
			r.Settings = append(r.Settings, value)
		case flag == "--lazy":
			on, _ := strconv.ParseBool(value)
			r.Lazy = on || !joined
		case verb == "" && !strings.HasPrefix(flag, "-"):
			verb = flag
		default:
			r.Flags = append(r.Flags, words[start:i+1]...)
		}
	}
	return r, verb == "run"
}

func takesValue(flag string) bool {
	return strings.HasPrefix(flag, "--log-") || slices.Contains([]string{"--name", "--set", "--config", "-c", "--profile", "-p"}, flag)
}

// Prefix returns the words that go before the server's.
func (r Run) Prefix() []string {
	words := []string{r.Program, "run"}
	if r.Name != "" {
		words = append(words, "--name", r.Name)
	}
	if r.Lazy {
		words = append(words, "--lazy")
	}
	for _, setting := range r.Settings {
		words = append(words, "--set", setting)
	}
	return append(append(words, r.Flags...), "--")
}

// RunsUs reports whether a command starts hermes-mcp to serve the editor, directly or
// through a shell or another program.
func RunsUs(words []string) bool {
	for i, word := range words {
		for _, part := range append(strings.Fields(word), word) {
			if isOurs(strings.Trim(part, `"'`)) && slices.ContainsFunc(strings.Fields(strings.Join(words[i:], " ")), isServingVerb) {
				return true
			}
		}
	}
	return false
}

func isServingVerb(word string) bool { return word == "run" || word == "connect" || word == "serve" }

// seeThroughRun gives an entry that runs under `hermes-mcp run` the server's own command.
// It returns the settings as keys, which are in our units whatever the editor.
func (t *translation) seeThroughRun() *document.Node {
	keys, args := new(document.Node), t.Node.At("args")
	r, ok := ParseRun(append(t.Node.At("command").Strings(), args.Strings()...))
	if !ok || len(r.Server) > len(args.Items) {
		return keys
	}
	server := args.Items[len(args.Items)-len(r.Server):]
	t.set(server[0], "command")
	t.set(&document.Node{Kind: document.List, Items: server[1:]}, "args")
	if len(server) == 1 {
		t.take("args")
	}
	if r.Lazy {
		keys = keys.With(document.Bare("true"), "lazy")
	}
	return WithSettings(keys, r.Settings)
}

// WithSettings returns an entry with the keys that the values of --set give.
func WithSettings(keys *document.Node, settings []string) *document.Node {
	for _, setting := range settings {
		key, text, _ := strings.Cut(setting, "=")
		value, err := document.ParseInline(text)
		if err != nil {
			value = document.Text(text) // The key's own check says what is wrong.
		}
		path := strings.SplitN(strings.TrimSpace(key), ".", 2)
		isSwitch := value.Text == "true" || value.Text == "false"
		if isSwitch && !slices.Contains([]string{"env", "headers", "secret_commands"}, path[0]) {
			value = document.Bare(value.Text)
		}
		// As in run, sandbox=true and a second map keep the keys that came before.
		switch old := keys.At(path...); {
		case old.Kind == document.Map && value.Kind == document.Map:
			for _, m := range value.Members {
				keys = keys.With(m.Value, append(path, m.Key)...)
			}
		case old.Kind != document.Map || value.Text != "true":
			keys = keys.With(value, path...)
		}
	}
	return keys
}

// overlay sets each value of a tree, and keeps the other keys of its maps.
func (t *translation) overlay(keys *document.Node, path ...string) {
	for _, m := range keys.Members {
		if at := append(slices.Clip(path), m.Key); len(m.Value.Members) > 0 {
			t.overlay(m.Value, at...)
		} else {
			t.set(m.Value, at...)
		}
	}
}
