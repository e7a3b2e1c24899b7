package setup

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/hermes-mcp/hermes-mcp/internal/configfile/editors"
	"github.com/hermes-mcp/hermes-mcp/internal/configfile/rewrite"
)

// A Source is an editor's file that has servers.
type Source struct {
	Path    string         `json:"path"`
	Editor  editors.Editor `json:"host"`
	Servers int            `json:"servers"`
	// Error says why the file could not be read.
	Error string `json:"error,omitempty"`

	// named reports that the user gave its path.
	named    bool
	file     *editors.File
	document *rewrite.Document
}

// readSources reads the named files, or with none every one that can be found. Only a
// named file's fault is an error.
func readSources(hermesFile string, named []string) ([]*Source, error) {
	sources := []*Source{}
	for _, path := range named {
		path, err := filepath.Abs(path)
		if err == nil {
			_, err = os.Stat(path)
		}
		if err != nil {
			return nil, err
		}
		s := &Source{Path: path, named: true}
		if err := s.read(); err != nil {
			return nil, err
		}
		if !s.file.HasSection {
			return nil, fmt.Errorf("%s is not the config of a known editor, or has no servers", path)
		}
		if !hasSource(sources, path) {
			sources = append(sources, s)
		}
	}
	if len(named) > 0 {
		return sources, nil
	}
	workDir, _ := os.Getwd() // Without one there is no project.
	hermes := editors.Location{Editor: editors.Hermes, Path: hermesFile}
	for _, location := range append([]editors.Location{hermes}, editors.Find(userHome(), workDir)...) {
		s := &Source{Path: location.Path, Editor: location.Editor}
		if err := s.read(); err != nil {
			s.Error = err.Error()
		}
		if s.Error != "" || s.Servers > 0 {
			sources = append(sources, s)
		}
	}
	return sources, nil
}

func hasSource(sources []*Source, path string) bool {
	for _, s := range sources {
		if editors.SamePath(s.Path, path) {
			return true
		}
	}
	return false
}

func (s *Source) read() (err error) {
	s.document, err = rewrite.Open(s.Path)
	if err != nil {
		return err
	}
	return s.translate()
}

// translate reads the entries of the document as it is now.
func (s *Source) translate() (err error) {
	s.file, err = editors.Read(s.Path, s.document.Root, userHome())
	if err != nil {
		return fmt.Errorf("%s: %w", s.Path, err)
	}
	s.Editor, s.Servers = s.file.Editor, len(s.file.Entries)
	return nil
}

// userHome is empty if the system cannot name it. Then there are only projects.
func userHome() string {
	dir, _ := os.UserHomeDir()
	return dir
}
