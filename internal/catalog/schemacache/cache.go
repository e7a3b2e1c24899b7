// Package schemacache keeps what servers listed, so that their tools can be
// offered before they start. It holds a file for each server and key.
//
// A key must cover all that can change a listing, credentials included. That is
// what keeps a listing whose cacheScope is private to its owner.
package schemacache

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/catalog"
	"github.com/hermes-mcp/hermes-mcp/internal/util/redact"
	"github.com/hermes-mcp/hermes-mcp/internal/util/store"
)

const (
	version = 1
	// keysKept lets configs, projects and kinds of client take turns under one name without a miss.
	keysKept = 16
)

// ErrSecret is why a listing that holds a secret value is not saved.
var ErrSecret = errors.New("the server's lists hold one of its secrets, so they are not cached")

// A Cache is a directory of listings, which goroutines and processes may share.
// A file's modification time is when its listing was last seen, so that seeing it
// again costs no write.
type Cache struct {
	dir string
}

// New returns a Cache in dir, or one that keeps nothing if dir is empty. It does
// no I/O.
func New(dir string) *Cache { return &Cache{dir: dir} }

// Load returns a listing, unless it is missing, unusable or past its TTL. One
// without a TTL does not expire.
func (c *Cache) Load(server, key string, now time.Time) (*catalog.Listing, bool) {
	if c.dir == "" {
		return nil, false
	}
	path := c.path(server, key)
	info, err := os.Stat(path)
	var e entry
	if err != nil || store.Read(path, version, &e) != nil {
		return nil, false
	}
	// A time far in the future means that the clock was set back.
	if e.TTL > 0 && now.Sub(info.ModTime()).Abs() >= e.TTL {
		return nil, false
	}
	return catalog.Parse(server, e.raw()), true
}

// Save records that the server listed l at now. It leaves a file from a later
// version alone, with a [*store.VersionError]. If l holds a value that r knows,
// it drops the listing that l supersedes and returns [ErrSecret].
func (c *Cache) Save(server, key string, l *catalog.Listing, now time.Time, r *redact.Redactor) error {
	if c.dir == "" {
		return nil
	}
	path, raw := c.path(server, key), l.Raw()
	if holdsSecret(raw, r) {
		discard(path)
		return ErrSecret
	}
	data, err := store.Encode(version, entryOf(raw))
	if err != nil {
		return fmt.Errorf("save %s: %w", path, err)
	}
	if old, err := os.ReadFile(path); err != nil || !bytes.Equal(old, data) {
		if err := laterVersion(path); err != nil {
			return err
		}
		if err := store.WriteCache(path, data); err != nil {
			return err
		}
		prune(path, keysKept)
	}
	return os.Chtimes(path, now, now)
}

// path hashes the key, which may be made of credentials.
func (c *Cache) path(server, key string) string {
	sum := sha256.Sum256([]byte(key))
	return filepath.Join(c.dir, store.Name(server), hex.EncodeToString(sum[:16])+".json")
}

func laterVersion(path string) error {
	if later, ok := errors.AsType[*store.VersionError](store.Read(path, version, new(struct{}))); ok {
		return later
	}
	return nil
}

// discard removes a file unless a later version wrote it. A failure only leaves a
// listing that the next connection corrects.
func discard(path string) {
	if laterVersion(path) == nil {
		_ = os.Remove(path)
	}
}

// prune discards the server's other listings, but for those last seen.
func prune(keep string, most int) {
	dir, name := filepath.Split(keep)
	files, _ := os.ReadDir(dir) // what cannot be listed is pruned another time
	var others []fs.FileInfo
	for _, file := range files {
		if info, err := file.Info(); err == nil && info.Name() != name && filepath.Ext(info.Name()) == ".json" {
			others = append(others, info)
		}
	}
	slices.SortFunc(others, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, old := range others[min(len(others), most-1):] {
		discard(filepath.Join(dir, old.Name()))
	}
}
