package editors

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/configfile/document"
	"github.com/hermes-mcp/hermes-mcp/internal/util/textfile"
)

// An Approval says whether an editor would run a server of a project's file. Such a
// file comes with the project, so anyone may have written it.
type Approval uint8

// The approvals.
const (
	// Approved also holds for every server in the user's own files.
	Approved Approval = iota
	NotApproved
	// ApprovalUnknown is for an editor that asks for none, or keeps them where we cannot look.
	ApprovalUnknown
)

// applySwitches follows what turns servers off, and what approves them, outside their
// entries and mostly in other files.
func (f *File) applySwitches() {
	switch f.Editor {
	case ClaudeCode:
		f.applyClaudeSwitches()
	case Gemini:
		f.applyGeminiSwitches()
	case Codex:
		f.approve(func(string) bool {
			projects := parseOptional(codexDir(f.userHome), "config.toml").At("projects")
			return f.projectIn(projects).At("trust_level").Text == "trusted"
		})
	default:
		for i := range f.Entries {
			if f.Project != "" {
				f.Entries[i].Approval = ApprovalUnknown
			}
		}
	}
}

func (f *File) disable(off func(*Entry) bool) {
	for i := range f.Entries {
		if e := &f.Entries[i]; e.Node != nil && e.Node.Kind == document.Map && off(e) {
			e.Node = e.Node.With(document.Bare("false"), "enabled")
		}
	}
}

func (f *File) approve(approved func(name string) bool) {
	for i, e := range f.Entries {
		if f.Project != "" && !approved(e.Name) {
			f.Entries[i].Approval = NotApproved
		}
	}
}

// projectIn returns what a map of directories has for the file's project, or else for
// the Git repository that it is in.
func (f *File) projectIn(projects *document.Node) *document.Node {
	for _, dir := range []string{f.Project, RepositoryOf(f.Project)} {
		if i := slices.IndexFunc(projects.Members, func(m document.Member) bool { return SamePath(m.Key, dir) }); i >= 0 {
			return projects.Members[i].Value
		}
	}
	return &document.Node{}
}

func claudeStateDir(userHome string) string { return cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), userHome) }

// claudeSettings returns the user's settings and then the project's. Later ones win.
func claudeSettings(userHome, project string) []*document.Node {
	return []*document.Node{
		parseOptional(cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), under(userHome, ".claude")), "settings.json"),
		parseOptional(project, ".claude", "settings.json"), parseOptional(project, ".claude", "settings.local.json"),
	}
}

func (f *File) applyClaudeSwitches() {
	lists := []*document.Node{f.root}
	names := func(n *document.Node, key, name string) bool { return slices.Contains(n.At(key).Strings(), name) }
	if f.Project != "" {
		state := f.projectIn(parseOptional(claudeStateDir(f.userHome), ".claude.json").At("projects"))
		approvals := append([]*document.Node{state}, claudeSettings(f.userHome, f.Project)...)
		lists = append(lists, approvals...)
		f.approve(func(name string) bool {
			var named, refused bool
			var all string
			for _, n := range approvals {
				named, refused = named || names(n, "enabledMcpjsonServers", name), refused || names(n, "disabledMcpjsonServers", name)
				all = cmp.Or(n.At("enableAllProjectMcpServers").Text, all)
			}
			// Without trust, a project could approve itself in its own settings.
			return state.At("hasTrustDialogAccepted").Text == "true" && !refused && (named || all == "true")
		})
	}
	f.disable(func(e *Entry) bool {
		for _, project := range f.root.At("projects").Members {
			if !names(project.Value, "disabledMcpServers", e.Name) {
				continue
			}
			if dir := filepath.Clean(project.Key); dir == e.Project {
				return true
			} else if e.Project == "" {
				e.OffIn = append(e.OffIn, dir)
			}
		}
		return slices.ContainsFunc(lists, func(n *document.Node) bool {
			return names(n, "disabledMcpServers", e.Name) || f.Project != "" && names(n, "disabledMcpjsonServers", e.Name)
		})
	})
}

func (f *File) applyGeminiSwitches() {
	dir, settings := geminiDir(f.userHome), []*document.Node{f.root}
	if f.Project != "" {
		user := parseOptional(dir, "settings.json")
		settings = append(settings, user)
		trusted := user.At("security", "folderTrust", "enabled").Text == "false" || geminiTrusts(parseOptional(dir, "trustedFolders.json"), f.Project)
		f.approve(func(string) bool { return trusted })
	}
	enablement := parseOptional(dir, "mcp-server-enablement.json")
	f.disable(func(e *Entry) bool {
		isName := func(name string) bool { return strings.EqualFold(strings.TrimSpace(name), strings.TrimSpace(e.Name)) }
		return slices.ContainsFunc(enablement.Members, func(m document.Member) bool { return isName(m.Key) && m.Value.At("enabled").Text == "false" }) ||
			slices.ContainsFunc(settings, func(n *document.Node) bool {
				allowed := n.At("mcp", "allowed").Strings()
				return len(allowed) > 0 && !slices.ContainsFunc(allowed, isName) || slices.ContainsFunc(n.At("mcp", "excluded").Strings(), isName)
			})
	})
}

// geminiTrusts goes by the longest rule that covers a project.
func geminiTrusts(rules *document.Node, project string) bool {
	longest, trusted := 0, false
	for _, rule := range rules.Members {
		dir := rule.Key
		if rule.Value.Text == "TRUST_PARENT" {
			dir = filepath.Dir(dir)
		}
		if Within(project, dir) && len(rule.Key) > longest {
			longest, trusted = len(rule.Key), strings.HasPrefix(rule.Value.Text, "TRUST_")
		}
	}
	return trusted
}

const maxOptionalBytes = 64 << 20

// parseOptional parses a file that has a say in the servers of another. It may be absent or broken.
func parseOptional(dir string, names ...string) *document.Node {
	path := under(dir, names...)
	if !isFile(path) {
		return &document.Node{}
	}
	if text, err := textfile.Read(path, maxOptionalBytes); err == nil {
		if root, err := document.Parse(path, text); err == nil {
			return root
		}
	}
	return &document.Node{}
}

// under is filepath.Join, except that nothing lies under a directory that is not known.
func under(dir string, names ...string) string {
	if dir == "" {
		return ""
	}
	return filepath.Join(append([]string{dir}, names...)...)
}
