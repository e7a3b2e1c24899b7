package doctor

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/configfile/document"
	"github.com/hermes-mcp/hermes-mcp/internal/configfile/editors"
	"github.com/hermes-mcp/hermes-mcp/internal/service/control"
	"github.com/hermes-mcp/hermes-mcp/internal/service/oneshot"
	"github.com/hermes-mcp/hermes-mcp/internal/util/installed"
	"github.com/hermes-mcp/hermes-mcp/internal/util/textfile"
)

// An editorEntry is a server in an editor's file.
type editorEntry struct {
	editors.Entry
	file *editors.File
	// words are its program and arguments, if it is a local one.
	words []string
	// connects says that it joins our background gateway, for server or else for all.
	connects bool
	server   string
}

// readEditors returns the entries that are on in the user's files, in those of the project that we
// are in, and in those of other projects. A file that cannot be read is its editor's to report.
func readEditors(at config.Location, projects []string) (all []editorEntry) {
	// Without one of these there are only fewer files.
	userHome, _ := os.UserHomeDir()
	workDir, _ := os.Getwd()
	seen := map[string]bool{}
	for _, dir := range append([]string{workDir}, projects...) {
		for _, location := range editors.Find(userHome, dir) {
			if seen[location.Path] {
				continue
			}
			seen[location.Path] = true
			text, err := textfile.Read(location.Path, maxFileBytes)
			if err != nil {
				continue
			}
			if root, err := document.Parse(location.Path, text); err == nil {
				all = append(all, entriesOf(at, location.Path, root, userHome)...)
			}
		}
	}
	return all
}

func entriesOf(at config.Location, path string, root *document.Node, userHome string) (all []editorEntry) {
	file, err := editors.Read(path, root, userHome)
	if err != nil {
		return nil
	}
	for _, e := range file.Entries {
		if e.Node == nil || e.Node.At("enabled").Text == "false" || e.Node.At("disabled").Text == "true" {
			continue
		}
		launch, _ := file.Launch(e) // A remote entry has no words.
		entry := editorEntry{Entry: e, file: file, words: launch.Words}
		// An editor that was started from a desktop does not have this shell's HERMES_HOME.
		home := e.Node.At("env", "HERMES_HOME").Text
		if home == "" && os.Getenv("HERMES_HOME") != "" {
			home = filepath.Join(userHome, ".hermes")
		}
		if editors.RunsUs(entry.words) && (home == "" || editors.SamePath(home, at.Root)) {
			entry.server, entry.connects = connection(entry.words, filepath.SplitList(e.Node.At("env", "HERMES_MCP_CONFIG").Text), at)
		}
		all = append(all, entry)
	}
	return all
}

// connection reports whether a command of ours connects to the config at a location, and for which server.
func connection(words, files []string, at config.Location) (server string, connects bool) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	named, profile := flags.StringArrayP("config", "c", files, ""), flags.StringP("profile", "p", config.DefaultProfile, "")
	// Any other flag takes the next word.
	flags.Bool("search", false, "")
	flags.CountP("verbose", "v", "")
	err := flags.Parse(words[1:])
	args := flags.Args()
	if err != nil || len(args) == 0 || args[0] != "connect" || !(control.Info{Profiles: []string{*profile}, Files: *named}).Serves(at) {
		return "", false
	}
	return strings.Join(args[1:], " "), true
}

// checkEditors has a report for each file that runs hermes-mcp or has a fault. Unless only is
// empty, it covers just the entries by which an editor reaches that server.
func checkEditors(entries []editorEntry, cfg *config.Config, only string) (reports []Report) {
	var paths []string
	findings := map[string][]Finding{}
	for _, e := range entries {
		if only != "" && (!e.connects || e.server != "" && e.server != only) || e.Project != "" && isGone(e.Project) {
			continue
		}
		found := e.check(cfg)
		if (len(found) > 0 || editors.RunsUs(e.words)) && !slices.Contains(paths, e.file.Path) {
			paths = append(paths, e.file.Path)
		}
		findings[e.file.Path] = append(findings[e.file.Path], found...)
	}
	for _, path := range paths {
		reports = append(reports, newReport("editor", path, findings[path]...))
	}
	return reports
}

func (e editorEntry) check(cfg *config.Config) (findings []Finding) {
	if len(e.words) == 0 {
		return nil
	}
	// An entry that does not run us is only worth a warning.
	level, programs := Warning, e.words[:1:1]
	if run, ok := editors.ParseRun(e.words); ok {
		level, programs = Problem, append(programs, run.Server[0])
	} else if e.connects {
		level = Problem
	}
	for _, program := range programs {
		// The editor may fill in a variable, and has a PATH of its own.
		if !filepath.IsAbs(program) || strings.ContainsAny(program, "${%") || !isGone(program) {
			continue
		}
		mend := "Install it again, or give the entry its new path."
		if now := installed.Current(program, os.Getenv); now != program {
			mend = "An upgrade has moved it. Give the entry the path " + installed.BeyondUpgrade(now, os.Getenv) + "."
		}
		findings = append(findings, Finding{Level: level, Text: fmt.Sprintf("%s's entry %q runs %s, which is gone", e.file.Editor, e.Name, program), Mend: mend})
	}
	if e.server == "" {
		return findings
	}
	if s, err := oneshot.Find(cfg, e.server); err != nil || s.Disabled {
		findings = append(findings, Finding{
			Level: Problem, Text: fmt.Sprintf("%s's entry %q connects to %q, which is disabled or not configured", e.file.Editor, e.Name, e.server),
			Mend: "Remove the entry, or bring the server back. `hermes-mcp import --undo` gives the editors their own entries again.",
		})
	}
	return findings
}

// unapproved finds a server that came with a project, and that the project's editor would not run.
func unapproved(s *config.Server, entries []editorEntry) (findings []Finding) {
	for _, e := range entries {
		isIt := e.server == s.Name || !e.connects && e.Name == s.Name
		if isIt && e.Approval == editors.NotApproved && len(s.Projects) > 0 && s.OfferedIn(e.file.Project) {
			findings = append(findings, Finding{
				Level: Warning, Text: fmt.Sprintf("it is from %s, where %s has not approved it, and a gateway runs it all the same", e.file.Path, e.file.Editor),
				Mend: "Read its command. Unless you trust it, set enabled = false in " + s.Source + ".",
			})
		}
	}
	return findings
}

func isGone(path string) bool {
	_, err := os.Stat(path)
	return os.IsNotExist(err)
}
