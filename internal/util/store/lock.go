package store

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

const lockPoll = 5 * time.Millisecond

// Lock takes an exclusive lock on the file at path, which it creates with its
// directory. It waits up to limit for another process to give the lock up.
func Lock(ctx context.Context, path string, limit time.Duration) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("another process has held %s for %v", path, limit))
	defer cancel()
	lock := flock.New(path, flock.SetPermissions(0o600))
	if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	return func() { _ = lock.Close() }, nil
}
