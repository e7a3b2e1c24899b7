package setup

import (
	"errors"
	"os"
	"slices"

	"github.com/hermes-mcp/hermes-mcp/internal/configfile/document"
	"github.com/hermes-mcp/hermes-mcp/internal/configfile/editors"
	"github.com/hermes-mcp/hermes-mcp/internal/configfile/rewrite"
)

// An undo takes back what the journal records.
type undo struct {
	*Job
	history *journal[wrapping]
	// records are the journal's at the start. They stay while it is rewritten, since an
	// entry may have been copied to several files.
	records []record[wrapping]
	undone  map[*wrapping]bool
}

func newUndo(j *Job, history *journal[wrapping]) *undo {
	return &undo{Job: j, history: history, records: history.records, undone: map[*wrapping]bool{}}
}

// withRecorded adds the files that were changed from another directory, or by name.
func (u *undo) withRecorded(sources []*Source) []*Source {
	for _, r := range u.records {
		if _, err := os.Stat(r.Path); err != nil || len(u.Files) > 0 || hasSource(sources, r.Path) {
			continue
		}
		s := &Source{Path: r.Path, Editor: editors.Other}
		if err := s.read(); err != nil {
			s.Error = err.Error()
		}
		sources = append(sources, s)
	}
	return sources
}

// unwrapFile restores a file in memory: from its backups as far as nothing else has
// changed it, and from there entry by entry.
func (u *undo) unwrapFile(s *Source, p *FilePlan) {
	start, onDisk := s.file, s.document.File
	undone := u.restoreBackups(s)
	restored := slices.Clone(undone)
	for _, e := range slices.Backward(start.Entries) {
		before, err := start.Launch(e)
		if _, isRun := editors.ParseRun(before.Words); err != nil || !isRun || !u.chooses(e.Name) {
			continue
		}
		step, used := u.unwrap(s, e, before.Words, restored)
		p.Steps, undone = slices.Insert(p.Steps, 0, step), append(undone, used...)
	}
	if len(p.Changes()) == 0 {
		return
	}
	p.save = func() error {
		if err := onDisk.Replace(s.document.Bytes()); err != nil {
			return err
		}
		return u.forget(undone)
	}
}

// restoreBackups makes s the oldest backup that nothing but the chosen entries sets apart
// from it, and returns what that undoes.
func (u *undo) restoreBackups(s *Source) (undone []*wrapping) {
	for _, r := range slices.Backward(u.records) {
		if !editors.SamePath(r.Path, s.Path) || digest(s.document.Original) != r.Digest ||
			slices.ContainsFunc(r.Entries, func(w wrapping) bool { return !u.chooses(w.Name) }) {
			continue
		}
		backup, err := rewrite.Open(r.Backup)
		if err != nil || backup.Original == nil {
			break
		}
		backup.Path = s.Path
		earlier := &Source{Path: s.Path, named: s.named, document: backup}
		if earlier.translate() != nil {
			break
		}
		*s = *earlier
		for i := range r.Entries {
			undone = append(undone, &r.Entries[i])
		}
	}
	return undone
}

// unwrap takes back what the backups have left of an entry's run. The entry's command on
// disk is before.
func (u *undo) unwrap(s *Source, e editors.Entry, before []string, restored []*wrapping) (Step, []*wrapping) {
	step := newStep(e)
	l, _ := s.file.Launch(e)
	run, isRun := editors.ParseRun(l.Words)
	if !isRun {
		return step.changed(Unwrapped, e, before, l.Words), nil
	}
	used := u.wrappingsOf(s.Path, e, run, restored)
	var first wrapping
	switch {
	case len(used) == 0 && !slices.Equal(before, l.Words):
		return step.changed(Updated, e, before, l.Words), nil
	case !u.mayChange(s) && !u.history.has(s.Path):
		return step.skipped(errors.New("it is in a project's file, which takes --project")), nil
	case len(used) > 0:
		first = *used[len(used)-1]
	case len(u.Servers) == 0 && (u.history.exists || run.Name == ""):
		// With no journal at all, the file has probably come from another machine.
		return step.skipped(errors.New("setup did not write its run here; name it with --server to take that away")), nil
	}
	after := slices.Concat(first.Prefix, run.Server)
	if err := first.restore(s.document, l, after, len(run.Server)); err != nil {
		return step.skipped(err), nil
	}
	if first.Prefix != nil {
		return step.changed(Updated, e, before, after), used
	}
	return step.changed(Unwrapped, e, before, after), used
}

// wrappingsOf returns what was done to an entry, the latest first. It looks at the entry's
// place, and failing that for a run of the same program and name anywhere.
func (u *undo) wrappingsOf(file string, e editors.Entry, run editors.Run, except []*wrapping) []*wrapping {
	var here, moved []*wrapping
	for _, r := range slices.Backward(u.records) {
		for i := range r.Entries {
			switch w := &r.Entries[i]; {
			case slices.Contains(except, w) || w.Name != run.Name:
			case slices.Equal(w.Path, e.Path) && editors.SamePath(r.Path, file):
				here = append(here, w)
			case w.Program == run.Program && w.Name != "":
				moved = append(moved, w)
			}
		}
	}
	if len(here) == 0 && !slices.ContainsFunc(except, func(w *wrapping) bool { return slices.Equal(w.Path, e.Path) }) {
		here = moved
	}
	if i := slices.IndexFunc(here, func(w *wrapping) bool { return w.Prefix == nil }); i >= 0 {
		return here[:i+1]
	}
	return here
}

// restore is setWords in the form that the entry had before.
func (w wrapping) restore(d *rewrite.Document, l editors.Launch, words []string, shared int) error {
	line, _ := document.SplitWords(w.Line)
	if n := len(line); n > 0 && l.ProgramKey != nil && slices.Equal(line, words[:min(n, len(words))]) {
		words, shared = append([]string{w.Line}, words[n:]...), min(shared, len(words)-n)
	}
	return d.Atomically(func() error {
		if err := setWords(d, l, words, shared); err != nil || !w.NoList || l.ProgramKey == nil || len(words) > 1 {
			return err
		}
		return d.Set(nil, l.ListKey...)
	})
}

// forget takes entries out of the journal. Those that were not found stay in it, since
// they can come back, as after `import --undo`.
func (u *undo) forget(undone []*wrapping) error {
	if len(undone) == 0 {
		return nil
	}
	for _, w := range undone {
		u.undone[w] = true
	}
	var left []record[wrapping]
	for _, r := range u.records {
		all := r.Entries
		r.Entries = nil
		for i := range all {
			if !u.undone[&all[i]] {
				r.Entries = append(r.Entries, all[i])
			}
		}
		if len(r.Entries) < len(all) {
			r.Digest = "" // Its backup would undo more than it now records.
		}
		if len(r.Entries) > 0 {
			left = append(left, r)
		}
	}
	return u.history.write(left)
}
