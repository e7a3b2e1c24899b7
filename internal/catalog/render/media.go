package render

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
	"github.com/hermes-mcp/hermes-mcp/internal/util/store"
)

const (
	defaultMediaBytes = 256 << 20
	maxFileBytes      = 50 << 20
	// maxFiles keeps a flood of tiny blocks from filling the directory.
	maxFiles = 1024
)

// savedName matches the names that save makes. No other file is counted or removed.
var savedName = lazy.Regexp(`^mcp_[0-9a-f]{20}[._]`)

// Media saves the binary blocks of one result. Any number of them, in any number
// of processes, can share a directory.
type Media struct {
	// Dir is created on first use. Nothing is saved when it is empty.
	Dir string
	// MaxBytes bounds our files in Dir. Zero or less means 256 MiB.
	MaxBytes int64

	saved map[string]bool // by file name
	bytes int64           // of those saved
}

func (m *Media) maxBytes() int64 { return cmp.Or(max(m.MaxBytes, 0), defaultMediaBytes) }

// save decodes base64 into a file that is named by its content and ending.
func (m *Media) save(encoded, ending string) (path string, size int, err error) {
	if m.Dir == "" {
		return "", 0, errors.New("no media directory is set")
	}
	data, err := decode(encoded)
	if err != nil {
		return "", 0, err
	}
	dir, err := filepath.Abs(m.Dir)
	if err != nil {
		return "", 0, err
	}
	sum := sha256.Sum256(data)
	name := fmt.Sprintf("mcp_%x%s", sum[:10], ending)
	path = filepath.Join(dir, name)
	if m.saved[name] {
		return path, len(data), nil
	}
	if m.bytes+int64(len(data)) > m.maxBytes() || len(m.saved) == maxFiles {
		return "", 0, fmt.Errorf("the result's media exceed the cache of %d bytes and %d files", m.maxBytes(), maxFiles)
	}
	if err := store.WriteCache(path, data); err != nil {
		return "", 0, err
	}
	if m.saved == nil {
		m.saved = map[string]bool{}
	}
	m.saved[name] = true
	m.bytes += int64(len(data))
	return path, len(data), nil
}

// decode takes base64 as servers write it: in either alphabet, padded or not,
// broken into lines, or as a data URL.
func decode(encoded string) ([]byte, error) {
	if strings.HasPrefix(encoded, "data:") {
		_, encoded, _ = strings.Cut(encoded, ";base64,")
	}
	encoded = strings.TrimRight(encoded, "=\r\n ")
	encoding := base64.RawStdEncoding
	if strings.ContainsAny(encoded, "-_") {
		encoding = base64.RawURLEncoding
	}
	size := encoding.DecodedLen(len(encoded) - strings.Count(encoded, "\n") - strings.Count(encoded, "\r"))
	if size > maxFileBytes {
		return nil, fmt.Errorf("its %d bytes are over the limit of %d MiB", size, maxFileBytes>>20)
	}
	data, err := encoding.DecodeString(encoded)
	if err != nil {
		return nil, errors.New("its data is not base64")
	}
	if len(data) == 0 {
		return nil, errors.New("it has no data")
	}
	return data, nil
}

// Trim removes the oldest files until the directory is within its bounds. Those
// of this result stay. What cannot be removed is left for the next time.
func (m *Media) Trim() {
	if len(m.saved) == 0 {
		return
	}
	entries, _ := os.ReadDir(m.Dir)
	total := m.bytes
	var older []fs.FileInfo
	for _, entry := range entries {
		if m.saved[entry.Name()] || !entry.Type().IsRegular() || !savedName().MatchString(entry.Name()) {
			continue
		}
		if info, err := entry.Info(); err == nil {
			older = append(older, info)
			total += info.Size()
		}
	}
	slices.SortStableFunc(older, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	for len(older) > 0 && (total > m.maxBytes() || len(older)+len(m.saved) > maxFiles) {
		_ = os.Remove(filepath.Join(m.Dir, older[0].Name()))
		total -= older[0].Size()
		older = older[1:]
	}
}
