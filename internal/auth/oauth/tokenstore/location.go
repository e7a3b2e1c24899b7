package tokenstore

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"

	"github.com/hermes-mcp/hermes-mcp/internal/util/store"
)

// A location is where a server's files are, for the length of one operation.
type location struct {
	// base is their path up to the suffix. When it is empty they are in the backend.
	base    string
	backend *backend
}

func (p location) path(f file) string {
	if p.base == "" {
		return p.backend.describe(f)
	}
	return p.base + string(f)
}

func (p location) read(f file) ([]byte, error) {
	if p.base == "" {
		return p.backend.read(f)
	}
	return os.ReadFile(p.path(f))
}

func (p location) write(f file, data []byte) error {
	if p.base == "" {
		return p.backend.write(f, data)
	}
	return store.WriteFile(p.path(f), data)
}

func (p location) remove(f file) error {
	if p.base == "" {
		return p.backend.remove(f)
	}
	if err := os.Remove(p.path(f)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (p location) decode(f file, v any) error {
	data, err := p.read(f)
	if err != nil {
		return err
	}
	if json.Unmarshal(data, v) != nil {
		// The decoder's own error may quote a token.
		return &store.DamagedError{Path: p.path(f), Err: errors.New("not the JSON object that belongs there")}
	}
	return nil
}

func (p location) encode(f file, v any) error {
	data, err := json.MarshalIndent(v, "", "  ")
	if err != nil {
		return err
	}
	return p.write(f, append(data, '\n'))
}

// merge writes the fields of v into the file, and keeps its others. The optional ones are
// removed if v leaves them out.
func (p location) merge(f file, v any, optional ...string) error {
	var fields map[string]json.RawMessage
	if err := p.decode(f, &fields); err != nil && !errors.Is(err, fs.ErrNotExist) {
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
	return p.encode(f, fields)
}
