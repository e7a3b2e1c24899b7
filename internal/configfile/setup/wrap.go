package setup

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/configfile/editors"
	"github.com/hermes-mcp/hermes-mcp/internal/configfile/rewrite"
	"github.com/hermes-mcp/hermes-mcp/internal/process/sandbox"
	"github.com/hermes-mcp/hermes-mcp/internal/util/redact"
)

// A wrapping is an entry that was given run, or whose run was changed.
type wrapping struct {
	Path []string `json:"path"`
	// Program and Name are those of its run, by which it is known if it moves.
	Program string `json:"program"`
	Name    string `json:"name"`
	// Prefix is the run that it had before, if any.
	Prefix []string `json:"prefix,omitempty"`
	// Line is its command, if that was a whole line.
	Line string `json:"line,omitempty"`
	// NoList reports that it had no key for arguments.
	NoList bool `json:"noList,omitempty"`
}

func (w wrapping) path() []string { return w.Path }

// wrapFile rewrites a file's entries in memory.
func (j *Job) wrapFile(s *Source, p *FilePlan, history *journal[wrapping]) {
	var done []wrapping
	// Last first, since a YAML entry can borrow from one above it.
	for _, e := range slices.Backward(s.file.Entries) {
		if !j.chooses(e.Name) {
			continue
		}
		step, w := j.wrap(s, e)
		p.Steps = slices.Insert(p.Steps, 0, step)
		if step.Changes() {
			done = append(done, w)
		}
	}
	if len(done) > 0 {
		p.save = func() (err error) {
			p.Backup, err = history.save(s.document, done)
			return err
		}
	}
}

func (j *Job) wrap(s *Source, e editors.Entry) (Step, wrapping) {
	step := newStep(e)
	l, err := s.file.Launch(e)
	if err != nil {
		return step.skipped(err), wrapping{}
	}
	run, hadRun := editors.ParseRun(l.Words)
	w, outcome := wrapping{Path: e.Path, NoList: !s.document.Root.Has(l.ListKey...)}, Wrapped
	switch {
	case hadRun:
		w.Prefix, outcome = l.Words[:len(l.Words)-len(run.Server)], Updated
	case editors.RunsUs(l.Words):
		return step.skipped(errors.New("it runs hermes-mcp already")), w
	default:
		run = editors.Run{Name: e.Name, Server: l.Words}
	}
	wanted := j.withFlags(run, s)
	if hadRun && slices.Equal(wanted.Prefix(), run.Prefix()) {
		return step, w
	}
	if err := j.check(s, e, l, wanted); err != nil {
		return step.skipped(err), w
	}
	if l.ProgramKey != nil && s.document.Root.At(l.ProgramKey...).Text != l.Words[0] {
		w.Line = s.document.Root.At(l.ProgramKey...).Text
	}
	after := slices.Concat(wanted.Prefix(), run.Server)
	if err := setWords(s.document, l, after, len(run.Server)); err != nil {
		return step.skipped(err), w
	}
	w.Program, w.Name = wanted.Program, wanted.Name
	return step.changed(outcome, e, l.Words, after), w
}

// withFlags returns the run that the job asks for. It keeps what the job is silent on.
func (j *Job) withFlags(run editors.Run, s *Source) editors.Run {
	if _, err := os.Stat(run.Program); run.Program == "" || filepath.IsAbs(run.Program) && errors.Is(err, os.ErrNotExist) {
		// A project's file goes to other machines.
		run.Program = j.Program
		if s.file.Project != "" {
			run.Program = ProgramName
		}
	}
	run.Lazy, run.Settings = j.Lazy.Or(run.Lazy), slices.Clone(run.Settings)
	for _, setting := range j.Settings {
		key, _, _ := strings.Cut(setting, "=")
		if i := slices.IndexFunc(run.Settings, func(old string) bool { return strings.HasPrefix(old, key+"=") }); i >= 0 {
			run.Settings[i] = setting
		} else {
			run.Settings = append(run.Settings, setting)
		}
	}
	return run
}

// check returns why an entry must not be given that run.
func (j *Job) check(s *Source, e editors.Entry, l editors.Launch, run editors.Run) error {
	if !j.mayChange(s) {
		return errors.New("it is in a project's file, which takes --project")
	}
	if err := s.file.CheckWrappable(e, l); err != nil {
		return err
	}
	// The editor looks for a bare name in the PATH that it gives the server.
	if path := e.Node.At("env", "PATH").Text; run.Program == ProgramName && path != "" && !strings.Contains(path, "PATH") &&
		!slices.Contains(filepath.SplitList(path), filepath.Dir(j.Program)) {
		return errors.New("its own PATH does not lead to hermes-mcp")
	}
	server := config.Server{Name: e.Name, Command: run.Server[0], Args: run.Server[1:]}
	if err := server.Set(j.Settings...); err != nil {
		return err
	}
	server.Inherit = true
	server = resolve(server)
	if err := cmp.Or(server.Err, sandbox.Check(&server)); err != nil {
		return errors.New("run would not start it: " + redact.New(server.Secrets).String(err.Error()))
	}
	return nil
}

// setWords gives an entry another command, which shares its last words with the one that
// it has. Those stay as they are written. It changes all or nothing.
func setWords(d *rewrite.Document, l editors.Launch, words []string, shared int) error {
	return d.Atomically(func() error {
		if l.ProgramKey != nil {
			if err := d.SetText(words[0], l.ProgramKey...); err != nil {
				return err
			}
			words = words[1:]
		}
		kept := min(shared, l.Listed, len(words))
		if kept == l.Listed && kept == len(words) {
			return nil
		}
		return d.ReplaceFirst(l.Listed-kept, words[:len(words)-kept], l.ListKey...)
	})
}
