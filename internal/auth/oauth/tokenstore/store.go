// Package tokenstore keeps one server's login in the files that Hermes uses, so
// that one login serves both programs. A host's own store gets the same files.
//
// Hermes keys those files by the server's name alone. We add a [Binding], which
// ties them to one URL and issuer. It sits in the token file, so that a login
// is saved in one atomic write, and in a file of its own, because Hermes drops the
// fields that it does not know when it refreshes.
package tokenstore

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/auth/httpclient"
	"github.com/hermes-mcp/hermes-mcp/internal/util/store"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A file is one of a server's files, named by its suffix.
type file string

// Hermes's files, and then ours.
const (
	tokenFile    file = ".json"
	clientFile   file = ".client.json"
	metadataFile file = ".meta.json"
	refusedFile  file = ".cimd-off"
	lockFile     file = ".json.refresh.lock"

	bindingFile   file = ".binding.json"
	challengeFile file = ".challenge.json"
	reserveFile   file = ".json.reserve"
)

const lockWait = 60 * time.Second

// A Store is the files of one server. It is safe for concurrent use, but
// whoever changes a login must hold [Store.Lock].
type Store struct {
	// stem is the path of Hermes's files up to their suffix. When it is empty they
	// are in the backend.
	stem string
	name string
	// server stands for the name and URL, which may hold a secret.
	server    string
	semaphore chan struct{}

	backend *backend
}

// New returns the store of a server under home, or in memory if home is empty.
// It does no I/O.
func New(home, name string, u *url.URL) *Store {
	id := fmt.Sprintf("%q %v %q %q", name, httpclient.OriginOf(u), strings.TrimSuffix(u.EscapedPath(), "/"), u.RawQuery)
	s := &Store{name: name, server: digest([]byte(id)), semaphore: make(chan struct{}, 1), backend: &backend{store: new(memory)}}
	if home != "" {
		s.stem = filepath.Join(home, "mcp-tokens", stem(name))
	}
	return s
}

// Use keeps the login in a host's store, under the name of a profile. It must come before any other use.
func (s *Store) Use(host messages.TokenStore, profile string) {
	s.stem, s.backend = "", &backend{store: host, profile: profile, server: s.name}
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// Lock excludes other goroutines and processes, Hermes among them. Servers whose
// names give one stem share the lock, so that only one of them can take the stem.
func (s *Store) Lock(ctx context.Context) (unlock func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, lockWait)
	defer cancel()
	select {
	case s.semaphore <- struct{}{}:
	case <-ctx.Done():
		return nil, fmt.Errorf("waiting for another change to the login: %w", ctx.Err())
	}
	unlockOthers, err := s.lockOthers(ctx)
	if err != nil {
		<-s.semaphore
		return nil, err
	}
	return func() {
		unlockOthers()
		<-s.semaphore
	}, nil
}

func (s *Store) lockOthers(ctx context.Context) (unlock func(), err error) {
	if s.stem == "" {
		return s.backend.lock(ctx)
	}
	unlock, err = store.Lock(ctx, s.stem+string(lockFile), lockWait)
	if err != nil {
		return nil, fmt.Errorf("locking %s: %w", s.stem+string(lockFile), err)
	}
	return unlock, nil
}

// Stamp changes whenever the tokens do. It is empty when there are none.
func (s *Store) Stamp() string {
	data, err := s.locate().read(tokenFile)
	if err != nil {
		return ""
	}
	return digest(data)[:16]
}

// loginFiles are all but the lock, on which another process may be waiting.
func loginFiles() []file {
	return []file{tokenFile, clientFile, metadataFile, refusedFile, bindingFile, challengeFile, reserveFile}
}

// Clear removes the login, the tokens first.
func (s *Store) Clear() error {
	files := s.locate()
	for _, f := range loginFiles() {
		if err := files.remove(f); err != nil {
			return err
		}
	}
	return nil
}

// Empty reports whether there is nothing for Clear to remove.
func (s *Store) Empty() bool {
	files := s.locate()
	for _, f := range loginFiles() {
		if _, err := files.read(f); !errors.Is(err, fs.ErrNotExist) {
			return false
		}
	}
	return true
}
