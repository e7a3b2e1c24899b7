package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
)

// A VersionError reports a file in a later format, which must be left alone.
type VersionError struct {
	Path         string
	Found, Known int
}

func (e *VersionError) Error() string {
	return fmt.Sprintf("%s is from a later hermes-mcp: its format is version %d, and this one reads %d", e.Path, e.Found, e.Known)
}

// A DamagedError reports a file that cannot be parsed.
type DamagedError struct {
	Path string
	Err  error
}

func (e *DamagedError) Error() string { return fmt.Sprintf("%s is damaged: %v", e.Path, e.Err) }
func (e *DamagedError) Unwrap() error { return e.Err }

type envelope[T any] struct {
	Version int `json:"version"`
	Data    *T  `json:"data"`
}

// Encode returns the content of a file that holds v in a format's version, which
// counts from 1.
func Encode[T any](version int, v T) ([]byte, error) {
	var b bytes.Buffer
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	err := enc.Encode(envelope[T]{version, &v})
	return b.Bytes(), err
}

// Write saves v with [Encode] and [WriteFile]. It replaces whatever is there, so
// a caller that must spare a file reads it first.
func Write[T any](path string, version int, v T) error {
	data, err := Encode(version, v)
	if err != nil {
		return fmt.Errorf("save %s: %w", path, err)
	}
	return WriteFile(path, data)
}

// Read fills v from a file of the given version. It fails with the file system's
// error, a [*VersionError] or a [*DamagedError], and then leaves v as it was.
func Read[T any](path string, version int, v *T) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	// Unmarshal carries on past a value of the wrong type, so the version is
	// known even when a later format has another shape.
	var file envelope[T]
	err = json.Unmarshal(data, &file)
	switch {
	case file.Version > version:
		return &VersionError{Path: path, Found: file.Version, Known: version}
	case err != nil:
		return &DamagedError{Path: path, Err: err}
	case file.Version != version:
		return &DamagedError{Path: path, Err: fmt.Errorf("its format is version %d, not %d", file.Version, version)}
	case file.Data == nil:
		return &DamagedError{Path: path, Err: errors.New("it holds no data")}
	}
	*v = *file.Data
	return nil
}
