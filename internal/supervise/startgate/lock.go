package startgate

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

// pollInterval spaces the tries at a lock, since a blocking flock cannot be
// called off.
const pollInterval = 10 * time.Millisecond

// A sharedLock is a file lock that all the attempts of one Gate hold together.
type sharedLock struct {
	file     *flock.Flock
	patience time.Duration

	// turn lets one attempt poll while the others wait behind it.
	turn chan struct{}
	// giveUp is when to stop waiting for the other process. It stands until we
	// get the lock, so that all attempts share one wait. turn guards it.
	giveUp time.Time

	mu      sync.Mutex
	holders int
}

func newSharedLock(path string, patience time.Duration) *sharedLock {
	return &sharedLock{file: flock.New(path), patience: patience, turn: make(chan struct{}, 1)}
}

// acquire reports whether it got a share of the lock, which must be released.
func (l *sharedLock) acquire(ctx context.Context) bool {
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return false
	}
	for {
		if locked, err := l.try(); locked || err != nil {
			l.giveUp = time.Time{}
			return locked
		}
		if l.giveUp.IsZero() {
			l.giveUp = time.Now().Add(l.patience)
		}
		left := time.Until(l.giveUp)
		if left <= 0 {
			return false
		}
		select {
		case <-time.After(min(left, pollInterval)):
		case <-ctx.Done():
			return false
		}
	}
}

func (l *sharedLock) try() (bool, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.holders == 0 {
		if err := os.MkdirAll(filepath.Dir(l.file.Path()), 0o700); err != nil {
			return false, err
		}
		if locked, err := l.file.TryLock(); !locked {
			return false, err
		}
	}
	l.holders++
	return true, nil
}

func (l *sharedLock) release() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.holders--; l.holders == 0 {
		_ = l.file.Unlock() // at worst, other processes wait out their patience
	}
}
