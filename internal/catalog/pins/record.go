package pins

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/catalog"
	"github.com/hermes-mcp/hermes-mcp/internal/util/store"
)

const (
	version = 1
	// lockWait bounds the wait for another process, which needs the lock for
	// one write.
	lockWait = 10 * time.Second
)

// A record is one server's pins, and what was last worked out from them.
type record struct {
	mu     sync.Mutex
	path   string      // empty when there is no file to keep
	read   fs.FileInfo // the file that pinned came from
	pinned definitions // nil until the server is first seen

	compared *catalog.Listing
	changes  []Change // between pinned and compared
}

func (r *record) set(pinned definitions, from fs.FileInfo) {
	r.pinned, r.read, r.compared, r.changes = pinned, from, nil, nil
}

// refresh reads the file unless it is the one that was last read. That needs no
// lock, since files are replaced whole.
func (r *record) refresh() error {
	if r.path == "" {
		return nil
	}
	info, err := os.Stat(r.path)
	if err == nil && r.read != nil && unchanged(info, r.read) {
		return nil
	}
	var pinned definitions
	if err == nil {
		err = store.Read(r.path, version, &pinned)
	}
	switch {
	case err == nil:
		r.set(pinned, info)
	case errors.Is(err, fs.ErrNotExist):
		r.set(nil, nil)
	default:
		return fmt.Errorf("the pinned tools cannot be read: %w; mend the file, or delete it to trust the tools as they are now", err)
	}
	return nil
}

func unchanged(a, b fs.FileInfo) bool {
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

// update replaces the pins with what edit makes of the latest ones, while no other
// process can. Nil stands for a server that has not been seen.
func (r *record) update(edit func(definitions) definitions) error {
	if r.path == "" {
		r.set(edit(r.pinned), nil)
		return nil
	}
	unlock, err := store.Lock(context.Background(), r.path+".lock", lockWait)
	if err != nil {
		return fmt.Errorf("the pinned tools cannot be saved: %w", err)
	}
	defer unlock()
	r.read = nil
	if err := r.refresh(); err != nil {
		return err
	}
	pinned := edit(r.pinned)
	if pinned == nil {
		err = os.Remove(r.path)
	} else {
		err = store.Write(r.path, version, pinned)
	}
	if err != nil {
		return fmt.Errorf("the pinned tools cannot be saved: %w", err)
	}
	r.set(pinned, nil)
	return nil
}
