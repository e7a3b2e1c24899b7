package setup

import (
	"context"
	"fmt"
	"slices"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/configfile/editors"
	"github.com/hermes-mcp/hermes-mcp/internal/util/redact"
)

// ProgramName is the name of the command.
const ProgramName = "hermes-mcp"

// A Job puts `hermes-mcp run` in front of the local servers in editors' files, or takes
// it away again. It reads no config of ours, and starts nothing.
type Job struct {
	// Profile has Hermes's file, and keeps the journal and the backups.
	Profile string
	// Files are read in place of those that can be found.
	Files []string
	// Project lets a project's files be changed though they are not in Files.
	Project bool
	// Editors and Servers choose entries. Empty means all.
	Editors []editors.Editor
	Servers []string

	Undo bool
	// Program is the path of hermes-mcp, for all files but a project's.
	Program string
	// Lazy and Settings become flags of run, also in an entry that has run already.
	Lazy     config.Switch
	Settings []string
}

// More outcomes, of a [Job].
const (
	// Wrapped has got run in front of its command, and Unwrapped has lost it.
	Wrapped   Outcome = "wrapped"
	Unwrapped Outcome = "unwrapped"
	// Updated had run already, and has got other flags or another path to it.
	Updated Outcome = "updated"
	// Unchanged is already as the job would make it.
	Unchanged Outcome = "unchanged"
)

// A Step is what a job does with one entry.
type Step struct {
	Name    string  `json:"name"`
	Project string  `json:"project,omitempty"`
	Outcome Outcome `json:"outcome"`
	// Before and After are the command of an entry that changes, without its secrets.
	Before []string `json:"before,omitempty"`
	After  []string `json:"after,omitempty"`
	// Note says why it is skipped.
	Note string `json:"note,omitempty"`
}

// Changes reports whether the entry is rewritten.
func (s Step) Changes() bool { return s.After != nil }

func newStep(e editors.Entry) Step { return Step{Name: e.Name, Project: e.Project, Outcome: Unchanged} }

func (s Step) skipped(why error) Step {
	s.Outcome, s.Note = Skipped, why.Error()
	return s
}

func (s Step) changed(outcome Outcome, e editors.Entry, before, after []string) Step {
	server := config.Server{Args: slices.Concat(before, after)}
	if e.Node != nil {
		server.Env = launchOf(e.Node, same).Env
	}
	r := redact.New(resolve(server).Secrets)
	s.Outcome = outcome
	for _, word := range before {
		s.Before = append(s.Before, r.String(word))
	}
	for _, word := range after {
		s.After = append(s.After, r.String(word))
	}
	return s
}

// A FilePlan is what a job does with one file.
type FilePlan struct {
	Path   string         `json:"path"`
	Editor editors.Editor `json:"host"`
	// Project is set for a project's file.
	Project string `json:"project,omitempty"`
	Steps   []Step `json:"servers"`
	Written bool   `json:"written"`
	Backup  string `json:"backup,omitempty"`
	// Error says why the file could not be read or written.
	Error string `json:"error,omitempty"`

	// Recorded reports that the journal has changes to it that are not undone.
	Recorded bool `json:"-"`

	// save is nil if there is nothing to write.
	save func() error
}

// Changes returns the steps that rewrite an entry.
func (p *FilePlan) Changes() []Step {
	return slices.DeleteFunc(slices.Clone(p.Steps), func(s Step) bool { return !s.Changes() })
}

// An UnknownServerError reports a name in [Job.Servers] that no chosen file has.
type UnknownServerError struct {
	Name  string
	Known []string
}

func (e *UnknownServerError) Error() string {
	return fmt.Sprintf("no editor has a server named %q", e.Name)
}

// Plan returns what the job would do, and changes nothing.
func (j *Job) Plan() ([]*FilePlan, error) {
	if err := new(config.Server).Set(j.Settings...); err != nil {
		return nil, fmt.Errorf("--set: %w", err)
	}
	at, err := config.Locate(config.Profile(j.Profile))
	if err != nil {
		return nil, err
	}
	history, err := openJournal[wrapping](at.Home, "setup.json")
	if err != nil {
		return nil, err
	}
	sources, err := readSources(at.HermesFile(), j.Files)
	if err != nil {
		return nil, err
	}
	plan := func(s *Source, p *FilePlan) { j.wrapFile(s, p, history) }
	if j.Undo {
		u := newUndo(j, history)
		sources, plan = u.withRecorded(sources), u.unwrapFile
	}

	plans, known := []*FilePlan{}, []string{}
	for _, s := range sources {
		if len(j.Editors) > 0 && !slices.Contains(j.Editors, s.Editor) {
			continue
		}
		p := &FilePlan{Path: s.Path, Editor: s.Editor, Steps: []Step{}, Error: s.Error, Recorded: history.has(s.Path)}
		if s.Error == "" {
			for _, e := range s.file.Entries {
				known = append(known, e.Name)
			}
			p.Project = s.file.Project
			plan(s, p)
		}
		if p.Error != "" || len(p.Steps) > 0 {
			plans = append(plans, p)
		}
	}
	for _, name := range j.Servers {
		if !slices.Contains(known, name) {
			return nil, &UnknownServerError{name, known}
		}
	}
	return plans, nil
}

func (j *Job) chooses(name string) bool {
	return len(j.Servers) == 0 || slices.Contains(j.Servers, name)
}

// mayChange reports whether a file is the user's own, or a project's that was asked for.
func (j *Job) mayChange(s *Source) bool { return s.file.Project == "" || s.named || j.Project }

// Apply carries out a plan, and records in it how each file fared. Editors save their
// files at any time, so it reads each afresh, and writes it if the changes come out the same.
func (j *Job) Apply(ctx context.Context, shown []*FilePlan) error {
	at, err := config.Locate(config.Profile(j.Profile))
	if err != nil {
		return err
	}
	unlock, err := lock(ctx, at.Home)
	if err != nil {
		return err
	}
	defer unlock()
	fresh, err := j.Plan()
	if err != nil {
		return err
	}
	for _, p := range shown {
		if p.save == nil {
			continue
		}
		i := slices.IndexFunc(fresh, func(now *FilePlan) bool { return now.Path == p.Path })
		if i < 0 || !slices.EqualFunc(fresh[i].Changes(), p.Changes(), sameStep) {
			p.Error = "its servers were changed by another program meanwhile; try again"
		} else if err := fresh[i].save(); err != nil {
			p.Error = err.Error()
		} else {
			p.Written, p.Backup = true, fresh[i].Backup
		}
	}
	return nil
}

func sameStep(a, b Step) bool {
	return a.Name == b.Name && a.Project == b.Project && slices.Equal(a.After, b.After)
}
