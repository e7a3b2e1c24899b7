package setup

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/configfile/document"
	"github.com/hermes-mcp/hermes-mcp/internal/configfile/editors"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/advice"
	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
	"github.com/hermes-mcp/hermes-mcp/internal/util/redact"
)

// This file decides whether an editor can use the gateway's entry in place of its own,
// and says what would be different if it did.

// checkReplaceable fills in skipReason, or else Sharing.
func (h *Home) checkReplaceable(f *Found, cfg *config.Config) {
	i := slices.IndexFunc(cfg.Servers, func(s config.Server) bool { return s.Name == f.As })
	switch {
	case f.As == "" || f.skipReason != "":
		return
	case i < 0:
		f.skipReason = "the config does not load it"
		return
	}
	s := &cfg.Servers[i]
	switch lost := h.lostVariables(f, cfg); {
	case s.Disabled || isOff(f.entry.Node):
		f.skipReason = "it is turned off"
	case s.Err != nil:
		f.skipReason = "it cannot start yet"
		f.notef("%s: %s", f.skipReason, redact.New(s.Secrets).String(s.Err.Error()))
	case f.entry.Incomplete:
		f.skipReason = "not all of it is carried over"
	case len(lost) > 0:
		f.skipReason = fmt.Sprintf("it would lose %s, which the gateway takes from %s and not from the editor", strings.Join(lost, ", "), h.env.Path)
		f.notef("%s", f.skipReason)
	default:
		if unknown := h.unknownKeys(f); len(unknown) > 0 {
			f.skipReason = fmt.Sprintf("what %s means to the editor is not known", strings.Join(unknown, ", "))
		} else if isRewritten(f.Editor) {
			f.Sharing = h.differences(f, s, cfg)
		}
	}
}

// unknownKeys returns the keys of an entry that we ignore, for their names or their values.
func (h *Home) unknownKeys(f *Found) []string {
	cfg, err := config.Load(config.Profile(h.gateway.Profile), config.Files(h.own.Path),
		config.Draft(h.own.Path, Table("s", dropEmpty(f.entry.Node))), config.Draft(h.env.Path, h.env.Text))
	if err != nil {
		return []string{"the entry"}
	}
	var keys []string
	for _, w := range cfg.Warnings {
		if key, _, ignored := strings.Cut(w.Text, " is ignored"); w.UnknownKey != "" {
			keys = append(keys, w.UnknownKey)
		} else if ignored && w.Server != "" {
			keys = append(keys, key)
		}
	}
	return keys
}

var (
	builtinVariable = lazy.Regexp(`^(userHome|workspaceFolder(Basename)?|pathSeparator|/|file:.*)$`)
	// loginVariable matches what a background gateway has whoever starts it.
	loginVariable = lazy.Regexp(`(?i)^(PATH|HOME|USER|LOGNAME|SHELL|TMPDIR|XDG_RUNTIME_DIR|(LOCAL)?APPDATA|USERPROFILE|USERNAME|PROGRAMFILES|SYSTEMROOT|TEMP|TMP)$`)
	// sessionVariable matches what servers commonly read without their entry naming it.
	sessionVariable = lazy.Regexp(`^(DISPLAY|WAYLAND_DISPLAY|XAUTHORITY|DBUS_SESSION_BUS_ADDRESS|SSH_AUTH_SOCK|DOCKER_HOST|KUBECONFIG|VIRTUAL_ENV|CONDA_PREFIX` +
		`|JAVA_HOME|LANG|TZ|DATABASE_URL|GOOGLE_APPLICATION_CREDENTIALS|(AWS|AZURE)_\w+|(GH|GITHUB)_TOKEN)$`)
)

// variablesOf returns the variables that an entry takes from whoever starts it.
func variablesOf(entry *document.Node) []string {
	names := entry.At("pass_env").Strings()
	var collect func(value string) string
	collect = func(value string) string {
		return mapParts(value, same, func(_, name, fallback string) string {
			names = append(names, name)
			return collect(fallback)
		})
	}
	entry.MapText(func(_ []string, value string) string { return collect(value) })
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool {
		return builtinVariable().MatchString(name) || loginVariable().MatchString(name)
	})
}

// mayDifferByProject reports whether an entry has a variable other than the secrets that
// we moved to .env. Tools such as direnv give it another value in each project.
func mayDifferByProject(entry *document.Node) bool {
	return slices.ContainsFunc(variablesOf(entry), func(name string) bool { return !strings.HasPrefix(name, "MCP_") })
}

// lostVariables returns those for which the gateway may not have the editor's value.
func (h *Home) lostVariables(f *Found, cfg *config.Config) []string {
	stored, own := h.variables(), variablesOf(f.entry.Node)
	workDir, _ := os.Getwd()
	all := own
	if shared, found := h.find(h.own, f.As); found {
		all = slices.Compact(slices.Sorted(slices.Values(slices.Concat(own, variablesOf(shared.Node)))))
	}
	return slices.DeleteFunc(slices.Clone(all), func(name string) bool {
		value, defined := stored[name]
		if !defined {
			value, defined = cfg.Environment[name]
		}
		switch here := os.Getenv(name); {
		case !defined:
			return false
		case f.Editor == editors.Hermes, strings.HasPrefix(name, "INPUT_"), !slices.Contains(own, name):
			// The editor did not take these from its environment.
			return true
		case f.Project != "":
			// All projects share .env, and only a shell in this one shows that it is right for it.
			return here == value && editors.Within(workDir, f.Project)
		default:
			return here == value || here == ""
		}
	})
}

// offersRoots reports whether an editor may tell servers of its project's directories.
func offersRoots(editor editors.Editor) bool {
	return !slices.Contains([]editors.Editor{editors.Hermes, editors.Codex, editors.ClaudeDesktop}, editor)
}

// differences says what changes for a server when its editor reaches it through the gateway.
func (h *Home) differences(f *Found, s *config.Server, cfg *config.Config) []string {
	var all []string
	add := func(format string, args ...any) { all = append(all, fmt.Sprintf(format, args...)) }
	if s.Kind() == config.Stdio {
		if s.Dir == "" && !s.Share.PerCaller() {
			add("directory: it starts in an empty one, not in the editor's")
		}
		if offersRoots(f.Editor) && s.Share != config.ShareClient {
			add("roots: it is not told the editor's")
		}
		if names := inherited(s, cfg); len(names) > 0 {
			add("variables: it no longer inherits the editor's, such as %s", strings.Join(names, ", "))
		} else {
			add("variables: it no longer inherits the editor's")
		}
	} else if f.Editor != editors.Hermes && !hasCredential(s) {
		add("login: the editor's is not carried over; if it needs one, run %s", advice.Command("login", h.gateway.Profile, f.As))
	}
	if target, err := filepath.EvalSymlinks(f.Source); err == nil && editors.RepositoryOf(filepath.Dir(target)) != "" {
		add("file: if Git tracks it, others get a command that works only on this machine")
	}
	return all
}

// inherited returns the well-known variables of this shell that the gateway would not pass on.
func inherited(s *config.Server, cfg *config.Config) []string {
	var names []string
	for _, pair := range slices.Sorted(slices.Values(os.Environ())) {
		name, value, _ := strings.Cut(pair, "=")
		if sessionVariable().MatchString(name) && value != "" && s.Env[name] == "" && cfg.Environment[name] == "" {
			names = append(names, name)
		}
	}
	return names
}

func hasCredential(s *config.Server) bool {
	for name := range s.Headers {
		if strings.EqualFold(name, "Authorization") {
			return true
		}
	}
	return false
}
