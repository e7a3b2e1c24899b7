package setup

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/hermes-mcp/hermes-mcp/internal/configfile/editors"
	"github.com/hermes-mcp/hermes-mcp/internal/configfile/rewrite"
)

// A Source is a file that servers are imported from.
type Source struct {
	Path    string         `json:"path"`
	Editor  editors.Editor `json:"host"`
	Servers int            `json:"servers"`
	// Error says why the file could not be read.
	Error string `json:"error,omitempty"`

	file     *editors.File
	document *rewrite.Document
}

// sources reads the named files, or with none every one that can be found. Only a
// named file's fault is an error.
func (h *Home) sources(named []string) ([]*Source, error) {
	sources := []*Source{}
	for _, path := range named {
		path, err := filepath.Abs(path)
		if err == nil {
			_, err = os.Stat(path)
		}
		if err != nil {
			return nil, err
		}
		s := &Source{Path: path}
		if err := h.read(s); err != nil {
			return nil, err
		}
		if !s.file.HasSection {
			return nil, fmt.Errorf("%s is not the config of a known editor, or has no servers", path)
		}
		sources = append(sources, s)
	}
	if len(named) > 0 {
		return sources, nil
	}
	workDir, _ := os.Getwd() // Without one there is no project.
	for _, location := range append([]editors.Location{{Editor: editors.Hermes, Path: h.hermes.Path}}, editors.Find(h.userHome, workDir)...) {
		s := &Source{Path: location.Path, Editor: location.Editor}
		if err := h.read(s); err != nil {
			s.Error = err.Error()
		}
		if s.Error != "" || s.Servers > 0 {
			sources = append(sources, s)
		}
	}
	return sources, nil
}

func (h *Home) read(s *Source) (err error) {
	s.document, err = rewrite.Open(s.Path)
	if err != nil {
		return err
	}
	s.file, err = editors.Read(s.Path, s.document.Root, h.userHome)
	if err != nil {
		return fmt.Errorf("%s: %w", s.Path, err)
	}
	s.Editor, s.Servers = s.file.Editor, len(s.file.Entries)
	return nil
}
