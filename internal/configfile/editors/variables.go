package editors

import (
	"cmp"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
)

var (
	braced          = lazy.Regexp(`\$\{([^{}]*)\}`)
	geminiVariable  = lazy.Regexp(`\$\{(\w+(?::-[^{}]*)?)\}|\$([A-Za-z_]\w*)`)
	percentVariable = lazy.Regexp(`%([A-Za-z_]\w{2,})%`)
	openCodeBraces  = lazy.Regexp(`\{(env|file):([^{}]+)\}`)
	continueBraces  = lazy.Regexp(`\$\{\{\s*(?:secrets|inputs|env)\.([^\s{}]+)\s*\}\}`)
	notInName       = lazy.Regexp(`[^A-Z0-9]+`)
)

// Escape returns the value that stands for text as it is.
func Escape(text string) string { return strings.ReplaceAll(text, "${", "$${") }

// VariableName makes the name of a variable from any words.
func VariableName(words ...string) string {
	return strings.Trim(notInName().ReplaceAllString(strings.ToUpper(strings.Join(words, "_")), "_"), "_")
}

// variables rewrites a value of the entry from the editor's syntax into ours.
func (t *translation) variables(path []string, text string) string {
	key := path[0]
	switch t.file.Editor {
	case Other, ClaudeCode:
		if key == "args" && slices.ContainsFunc(t.Node.At("args").Strings(), isMCPRemote) {
			text = braced().ReplaceAllStringFunc(text, func(reference string) string {
				if t.Node.Has("env", reference[2:len(reference)-1]) {
					return Escape(reference)
				}
				return reference
			})
		}
		return strings.NewReplacer(
			"${CLAUDE_PROJECT_DIR}", "${workspaceFolder}",
			"${CLAUDE_PLUGIN_ROOT}", Escape(filepath.Dir(t.file.Path)),
		).Replace(text)
	case Crush:
		if strings.Contains(text, "$(") {
			t.noteUnsupported("a $(command) in a value")
		}
		fallthrough
	case Gemini, Copilot:
		if runtime.GOOS == "windows" && key == "env" {
			text = percentVariable().ReplaceAllString(text, "$${$1}")
		}
		return substitute(text, geminiVariable(), func(m []string) string { return geminiReference(key, m[1], m[2]) })
	case OpenCode:
		return substitute(text, openCodeBraces(), func(m []string) string {
			switch {
			case m[1] == "file":
				return t.fileReference(m[2])
			case key == "env":
				return "${" + m[2] + ":-}"
			default:
				return "${" + m[2] + "}"
			}
		})
	case Continue:
		return substitute(text, continueBraces(), func(m []string) string { return "${" + m[1][strings.LastIndex(m[1], "/")+1:] + "}" })
	case Goose:
		if key != "headers" && key != "url" {
			return Escape(text)
		}
		return substitute(text, geminiVariable(), func(m []string) string {
			if own := t.Node.At("env", m[1]+m[2]); own.Text != "" {
				return Escape(own.Text)
			}
			return "${" + m[1] + m[2] + "}"
		})
	case ClaudeDesktop, Codex, Zed:
		// In arguments it may be meant for a shell or for the server itself.
		if key != "args" && strings.Contains(text, "${") {
			t.notef("%s fills in no variables, so the ${...} in %s is passed on as typed", t.file.Editor, key)
		}
		return Escape(text)
	default:
		return substitute(text, braced(), func(m []string) string { return t.editorReference(key, m[1]) })
	}
}

// isMCPRemote reports the bridge that fills in its arguments from its own env.
func isMCPRemote(arg string) bool { return strings.HasPrefix(arg, "mcp-remote") }

// substitute replaces each match, and escapes the text between them.
func substitute(text string, pattern *regexp.Regexp, replace func(groups []string) string) string {
	var out strings.Builder
	for {
		at := pattern.FindStringIndex(text)
		if at == nil {
			return out.String() + Escape(text)
		}
		out.WriteString(Escape(text[:at[0]]))
		out.WriteString(replace(pattern.FindStringSubmatch(text[at[0]:at[1]])))
		text = text[at[1]:]
	}
}

// geminiReference follows Gemini where a variable is unset: env gets an empty
// value, and an argument keeps a $NAME. In a URL or a header that could only fail
// without saying why, so there it is an error.
func geminiReference(key, inBraces, bare string) string {
	name := inBraces + bare
	switch {
	case strings.Contains(name, ":-"):
		return "${" + name + "}"
	case key == "env":
		return "${" + name + ":-}"
	case key == "args" && bare != "":
		return "${" + name + ":-$" + name + "}"
	default:
		return "${" + name + "}"
	}
}

// editorReference takes the variables of VS Code and of the editors that follow it.
func (t *translation) editorReference(key, inner string) string {
	switch kind, name, _ := strings.Cut(inner, ":"); {
	case kind == "input":
		return t.inputReference(name)
	case kind == "file":
		return t.fileReference(name)
	case slices.Contains([]string{"workspaceFolder", "workspaceRoot", "cwd"}, kind):
		return "${workspaceFolder}"
	case kind == "config" || kind == "command":
		t.noteUnsupported("the variable ${" + kind + ":...}")
	case key == "args" && t.Node.Has("env", inner):
		// The server fills this in itself, as mcp-remote does in its headers.
		return "$${" + inner + "}"
	}
	return "${" + inner + "}"
}

// inputReference stands a variable in for a value that the editor asks for and
// keeps to itself.
func (t *translation) inputReference(id string) string {
	name := VariableName("INPUT", id)
	section := t.file.root
	if path := vsCodeRoot(section); path != nil {
		section = section.At(path[:len(path)-1]...)
	}
	for _, input := range section.At("inputs").Items {
		if defaultValue := input.At("default").Text; input.At("id").Text == id && defaultValue != "" && !strings.ContainsAny(defaultValue, "{}") {
			return "${" + name + ":-" + defaultValue + "}"
		}
	}
	t.notef("the editor asks for the input %q; here it is the variable %s, to be set in .env", id, name)
	return "${" + name + "}"
}

func (t *translation) fileReference(path string) string {
	if !filepath.IsAbs(path) && !strings.HasPrefix(path, "~") {
		path = filepath.Join(cmp.Or(t.file.Project, filepath.Dir(t.file.Path)), path)
	}
	return "${file:" + path + "}"
}
