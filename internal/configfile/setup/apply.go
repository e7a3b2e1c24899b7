package setup

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/configfile/document"
	"github.com/hermes-mcp/hermes-mcp/internal/configfile/editors"
	"github.com/hermes-mcp/hermes-mcp/internal/configfile/rewrite"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/advice"
)

// A redirection is an entry that was made to connect to a server of the gateway.
type redirection struct {
	Path   []string `json:"path"`
	Server string   `json:"server"`
}

func (r redirection) path() []string { return r.Path }

func openImportJournal(home string) (*journal[redirection], error) {
	return openJournal[redirection](home, "applied.json")
}

// A Change is what was done to one editor's file.
type Change struct {
	Path    string   `json:"path"`
	Servers []string `json:"servers"`
	Backup  string   `json:"backup,omitempty"`
	// Notes say what was left as it is, and Error why the whole file was.
	Notes []string `json:"notes,omitempty"`
	Error string   `json:"error,omitempty"`
}

func (c *Change) noteUnchanged(name, why string) {
	c.Notes = append(c.Notes, fmt.Sprintf("%s is left as it is: %s", name, why))
}

// launchKeys are the keys, in any of the editors that we rewrite, that say how a
// server is reached. The others, such as filters, approvals and timeouts, stay.
func launchKeys() []string {
	return []string{
		"command", "args", "type", "env", "cwd", "envFile", "env_file", "env_vars", "pass_env", "dev", "protocol",
		"url", "serverUrl", "httpUrl", "transport", "headers", "http_headers", "env_http_headers", "bearer_token_env_var",
		"auth", "oauth", "scopes", "oauth_resource", "identity_header", "skip_preflight", "strict_redirect_headers",
		"ssl_verify", "client_cert", "client_key",
	}
}

// setLaunch gives the entry at path the launch keys of another. It changes all or nothing.
func setLaunch(d *rewrite.Document, path []string, from *document.Node) error {
	return d.Atomically(func() error {
		// Keys are added before others go, so that the entry is never empty.
		for _, adding := range []bool{true, false} {
			for _, key := range launchKeys() {
				at := append(slices.Clip(path), key)
				m, has := from.Get(key)
				if has != adding || has && d.Root.Has(at...) && document.Equal(d.Root.At(at...), m.Value) {
					continue
				}
				if err := d.Set(m.Value, at...); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// connectEntry returns the launch keys by which an editor reaches a server of the gateway.
func (h *Home) connectEntry(program string, f *Found) *document.Node {
	args := []string{"connect"}
	if h.gateway.Profile != config.DefaultProfile {
		args = append(args, "--profile", h.gateway.Profile)
	}
	if needsDir(f) {
		args = append(args, "--dir", "${workspaceFolder}")
	}
	if strings.HasPrefix(f.As, "-") {
		args = append(args, "--")
	}
	entry := new(document.Node).With(document.Text(program), "command").With(document.Texts(append(args, f.As)...), "args")
	if f.Editor == editors.VSCode || f.Editor != editors.Hermes && f.source.document.Root.At(f.entry.Path...).Has("type") {
		entry = entry.With(document.Text("stdio"), "type")
	}
	if h.gateway.Root != filepath.Join(h.userHome, ".hermes") {
		entry = entry.With(document.Text(h.gateway.Root), "env", "HERMES_HOME")
	}
	return entry
}

// needsDir reports whether a server depends on a project that its editor may not start
// connect in, but can name.
func needsDir(f *Found) bool {
	named := false
	f.entry.Node.MapText(func(_ []string, text string) string {
		named = named || strings.Contains(text, "${workspaceFolder")
		return text
	})
	return f.Editor == editors.Cursor && f.Project != "" || named && (f.Editor == editors.Cursor || f.Editor == editors.VSCode)
}

// Apply makes each imported entry run `program connect`, after a backup of its
// file. A dry run only says what it would change.
func (h *Home) Apply(im *Import, program string, dryRun bool) ([]Change, error) {
	history, err := openImportJournal(h.gateway.Home)
	if err != nil {
		return nil, err
	}
	changes := []Change{}
	for _, s := range im.Sources {
		c, entries := h.redirect(s, im.Servers, program)
		if len(entries) > 0 && !dryRun {
			c.Backup, err = history.save(s.document, entries)
			if err != nil {
				c.Servers, c.Error = []string{}, err.Error()
			}
		}
		if len(entries) > 0 || len(c.Notes) > 0 {
			changes = append(changes, c)
		}
	}
	return changes, nil
}

// isRewritten reports whether Apply changes an editor's files.
func isRewritten(editor editors.Editor) bool {
	return slices.Contains([]editors.Editor{editors.Hermes, editors.ClaudeCode, editors.ClaudeDesktop, editors.Cursor, editors.VSCode, editors.Codex, editors.Other}, editor)
}

// redirect rewrites a file's entries in memory.
func (h *Home) redirect(s *Source, all []*Found, program string) (Change, []redirection) {
	c := Change{Path: s.Path, Servers: []string{}}
	var entries []redirection
	// Last first, since a YAML entry can borrow from one above it.
	for _, f := range slices.Backward(all) {
		switch {
		case f.source != s || f.As == "" || s.Path == h.own.Path:
		case !isRewritten(s.Editor):
			c.noteUnchanged(f.Name, fmt.Sprintf("the files of %s are not rewritten; have it run %s", s.Editor, advice.Command("connect", h.gateway.Profile, f.As)))
		case f.skipReason != "":
			c.noteUnchanged(f.Name, f.skipReason)
		default:
			if err := setLaunch(s.document, f.entry.Path, h.connectEntry(program, f)); err != nil {
				c.noteUnchanged(f.Name, err.Error())
				continue
			}
			c.Servers, entries = append(c.Servers, f.Name), append(entries, redirection{f.entry.Path, f.As})
		}
	}
	slices.Reverse(c.Servers)
	slices.Reverse(c.Notes)
	slices.Reverse(entries)
	return c, entries
}

// Pointers returns the files in which Apply made an entry connect to a server.
func (h *Home) Pointers(server string) []string {
	history, err := openImportJournal(h.gateway.Home)
	if err != nil {
		return nil // It is only for a warning.
	}
	var paths []string
	for _, r := range history.records {
		if slices.ContainsFunc(r.Entries, func(p redirection) bool { return p.Server == server }) && !slices.Contains(paths, r.Path) {
			paths = append(paths, r.Path)
		}
	}
	return paths
}

// Undo takes back every Apply of a profile. A file that has been edited since keeps
// those edits, and gets back only how its servers are reached. It needs no config,
// so it works when that is broken.
func Undo(ctx context.Context, profile string, dryRun bool) ([]Change, error) {
	at, err := config.Locate(config.Profile(profile))
	if err != nil {
		return nil, err
	}
	home := at.Home
	if !dryRun {
		unlock, err := lock(ctx, home)
		if err != nil {
			return nil, err
		}
		defer unlock()
	}
	history, err := openImportJournal(home)
	if err != nil {
		return nil, err
	}
	changes := []Change{}
	for i, r := range slices.Backward(slices.Clone(history.records)) {
		c := Change{Path: r.Path, Servers: []string{}, Backup: r.Backup}
		if err := undoRedirections(r, &c, dryRun); err != nil {
			c.Servers, c.Error = []string{}, err.Error()
		} else if !dryRun {
			if err := history.write(slices.Delete(history.records, i, i+1)); err != nil {
				return append(changes, c), err
			}
		}
		changes = append(changes, c)
	}
	return changes, nil
}

func undoRedirections(r record[redirection], c *Change, dryRun bool) error {
	if _, err := os.Stat(r.Backup); err != nil {
		return err
	}
	backup, err := rewrite.Open(r.Backup)
	if err != nil {
		return err
	}
	d, err := rewrite.Open(r.Path)
	if err != nil {
		return err
	}
	untouched := digest(d.Original) == r.Digest
	for _, p := range r.Entries {
		name := p.Path[len(p.Path)-1]
		args := d.Root.At(p.Path...).At("args").Strings()
		if !slices.Contains(args, "connect") || !slices.Contains(args, p.Server) {
			c.noteUnchanged(name, "it has been changed or removed since")
			continue
		}
		if !untouched {
			if err := setLaunch(d, p.Path, backup.Root.At(p.Path...)); err != nil {
				return err
			}
		}
		c.Servers = append(c.Servers, name)
	}
	switch {
	case dryRun:
		return nil
	case untouched:
		return d.Replace(backup.Original)
	default:
		return d.Save()
	}
}
