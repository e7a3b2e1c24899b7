package config

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/configfile/dotenv"
	"github.com/hermes-mcp/hermes-mcp/internal/util/textfile"
)

// maxReferenced is the size of the largest ${file:} or env_file.
const maxReferenced = 1 << 20

// unreadFiles returns the paths of the entry's ${file:} that have not been read.
func (s *Server) unreadFiles() []string {
	var paths []string
	for t := range maps.Values(s.templates) {
		for i, part := range strings.Split(t.marked, fileMark) {
			if _, read := s.files[part]; i%2 == 1 && !read && !strings.HasPrefix(part, secretMark) {
				paths = append(paths, part)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(paths)))
}

// readFiles fills in ${file:}. It is put off until a server is resolved, so that
// listing a config opens no file of secrets.
func (s *Server) readFiles() error {
	for _, written := range s.unreadFiles() {
		path := written
		if !filepath.IsAbs(path) {
			path = filepath.Join(filepath.Dir(s.Source), path)
		}
		content, err := readRegular(path)
		if err != nil {
			return fmt.Errorf("${file:%s}: %w", written, err)
		}
		if s.files == nil {
			s.files = map[string]string{}
		}
		s.files[written] = strings.TrimSpace(content)
		(*secrets)(&s.Secrets).add(content)
		s.fillTemplates()
	}
	return nil
}

// readEnvFile adds the variables of EnvFile that Env lacks, in place of those that
// it added before.
func (s *Server) readEnvFile() error {
	if s.EnvFile == "" || s.Kind() != Stdio {
		return nil
	}
	for _, name := range s.fromEnvFile {
		delete(s.Env, name)
	}
	s.fromEnvFile = nil
	path := s.EnvFile
	if !filepath.IsAbs(path) {
		path = filepath.Join(s.Dir, path)
	}
	text, err := readRegular(path)
	// Not every project has one.
	if errors.Is(err, fs.ErrNotExist) && s.Share.PerCaller() {
		return nil
	} else if err != nil {
		return fmt.Errorf("env_file %s: %w", path, err)
	}
	vars, _ := dotenv.Parse(text)
	for _, v := range slices.Backward(vars) {
		if s.setEnvDefault(v.Name, v.Value) {
			s.fromEnvFile = append(s.fromEnvFile, v.Name)
		}
	}
	return nil
}

// readRegular refuses a pipe or a device, which could block for ever.
func readRegular(path string) (string, error) {
	info, err := os.Stat(path)
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return "", failed.Err
	}
	if err != nil || !info.Mode().IsRegular() {
		return "", errors.New("it is not a regular file")
	}
	return textfile.Read(path, maxReferenced)
}
