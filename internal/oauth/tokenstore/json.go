package tokenstore

import (
	"encoding/json"
	"errors"
	"io/fs"

	"github.com/hermes-mcp/hermes-mcp/internal/store"
)

func (s *Store) decode(f file, v any) error {
	data, err := s.read(f)
	if err != nil {
		return err
	}
	if json.Unmarshal(data, v) != nil {
		// The decoder's own error may quote a token.
		return &store.DamagedError{Path: s.path(f), Err: errors.New("not the JSON object that belongs there")}
	}
	return nil
}

func (s *Store) encode(f file, v any) error {
	data, err := json.MarshalIndent(v, "", "  ")
	if err != nil {
		return err
	}
	return s.write(f, append(data, '\n'))
}

// merge lays the fields of v over those in the file. The optional ones are
// removed if v leaves them out.
func (s *Store) merge(f file, v any, optional ...string) error {
	var fields map[string]json.RawMessage
	if err := s.decode(f, &fields); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, name := range optional {
		delete(fields, name)
	}
	data, err := json.Marshal(v)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, &fields); err != nil {
		return err
	}
	return s.encode(f, fields)
}
