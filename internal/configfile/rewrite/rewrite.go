// Package rewrite changes values in a YAML, TOML or JSON file and leaves the rest
// as it was written: comments, order, spacing, encoding and line ends.
//
// Each format proposes candidate texts. One is taken only if it parses to exactly
// the tree that was asked for, so a style that we did not foresee gives an error
// and never damages the file.
package rewrite

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/configfile/document"
	"github.com/hermes-mcp/hermes-mcp/internal/util/store"
	"github.com/hermes-mcp/hermes-mcp/internal/util/textfile"
)

// maxBytes is generous, since Claude Code keeps its history beside its servers.
const maxBytes = 256 << 20

// A File is a text file being edited in memory.
type File struct {
	Path string
	// Original is the file as it was read, and nil if there was none.
	Original []byte
	// Text is the content now, as UTF-8 with LF line ends.
	Text string

	read string
	mode fs.FileMode
}

// OpenText reads a file. One that does not exist is empty.
func OpenText(path string) (*File, error) {
	f := &File{Path: path, mode: 0o600}
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return f, nil
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", path)
	case info.Size() > maxBytes:
		return nil, fmt.Errorf("%s: %w", path, textfile.ErrTooLarge)
	}
	f.Original, err = os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	f.Text, err = textfile.Decode(f.Original)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	f.read, f.mode = f.Text, info.Mode().Perm()
	return f, nil
}

// Changed reports whether Text differs from what was read.
func (f *File) Changed() bool { return f.Text != f.read }

// Bytes returns the content in the encoding and with the line ends of the original.
func (f *File) Bytes() []byte {
	if !f.Changed() {
		return f.Original
	}
	return textfile.Encode(f.Text, f.Original)
}

// MakePrivate has Save take away everyone else's access.
func (f *File) MakePrivate() { f.mode &^= 0o077 }

// Save replaces the file atomically if it was changed. It keeps the permissions,
// and writes through a symbolic link.
func (f *File) Save() error {
	if !f.Changed() {
		return nil
	}
	return f.Replace(f.Bytes())
}

// Replace is Save with the given content. It fails if another program has written
// to the file since it was read.
func (f *File) Replace(data []byte) error {
	if now, err := os.ReadFile(f.Path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	} else if !bytes.Equal(now, f.Original) {
		return fmt.Errorf("%s was changed by another program meanwhile, and is left as that saved it; try again", f.Path)
	}
	if err := store.WriteFile(f.Path, data); err != nil {
		return err
	}
	f.Original, f.read = data, f.Text
	return os.Chmod(f.Path, f.mode)
}

// A Document is a [File] that holds a map.
type Document struct {
	*File
	// Root is what Text parses to.
	Root *document.Node
}

// Open reads and parses a file. One that does not exist is empty.
func Open(path string) (*Document, error) {
	f, err := OpenText(path)
	if err != nil {
		return nil, err
	}
	root, err := document.Parse(path, f.Text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if root.Kind != document.Map && root.Kind != document.Null {
		return nil, fmt.Errorf("%s: the file holds %s, not a map", path, root.Kind)
	}
	return &Document{f, root}, nil
}

// An edit makes path lead to value, or to nothing if that is nil.
type edit struct {
	text  string
	path  []string
	value *document.Node
	// want is the whole tree afterwards.
	want *document.Node
}

// Set makes path lead to value. A nil value deletes it.
func (d *Document) Set(value *document.Node, path ...string) error {
	for i := 1; i < len(path); i++ {
		if kind := d.Root.At(path[:i]...).Kind; value != nil && kind != document.Map && kind != document.Null && !d.Root.Has(path[:i+1]...) {
			return fmt.Errorf("%s: %s is %s, not a map", d.Path, strings.Join(path[:i], "."), kind)
		}
	}
	if _, found := d.Root.Get(path[0], path[1:]...); !found && value == nil {
		return nil
	}
	e := edit{d.Text, path, value, d.Root.With(value, path...)}
	var candidates []string
	switch document.FormatOf(d.Path, d.Text) {
	case document.JSON:
		candidates = e.json()
	case document.TOML:
		candidates = e.toml()
	default:
		candidates = slices.Concat(e.yamlFlow(), e.yaml(), e.json())
	}
	if !d.accept(e.want, candidates...) {
		return fmt.Errorf("%s: %s cannot be changed without changing something else; edit it by hand", d.Path, strings.Join(path, "."))
	}
	return nil
}

// accept takes the first text that parses to want, and reports whether there was one.
func (d *Document) accept(want *document.Node, candidates ...string) bool {
	for _, text := range candidates {
		if d.Text != "" && !strings.HasSuffix(d.Text, "\n") {
			text = strings.TrimSuffix(text, "\n")
		}
		if got, err := document.Parse(d.Path, text); err == nil && document.Equal(got, want) {
			d.Text, d.Root = text, got
			return true
		}
	}
	return false
}

// Atomically undoes the edits that change has made if it fails.
func (d *Document) Atomically(change func() error) error {
	text, root := d.Text, d.Root
	err := change()
	if err != nil {
		d.Text, d.Root = text, root
	}
	return err
}

// nested returns value inside a map for each key of path.
func nested(value *document.Node, path []string) *document.Node {
	return new(document.Node).With(value, path...)
}

func lineStart(text string, at int) int { return strings.LastIndexByte(text[:at], '\n') + 1 }

// lineEnd returns the index of the line's break, or of the end of the text.
func lineEnd(text string, at int) int {
	if i := strings.IndexByte(text[at:], '\n'); i >= 0 {
		return at + i
	}
	return len(text)
}

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }

// cut removes a span, and its line too if nothing else is on it.
func cut(text string, from, to int) string {
	if start, end := lineStart(text, from), lineEnd(text, to); isBlank(text[start:from]) && isBlank(text[to:end]) {
		return text[:start] + text[min(end+1, len(text)):]
	}
	return text[:from] + strings.TrimLeft(text[to:], " ")
}
