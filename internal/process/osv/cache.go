package osv

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/hermes-mcp/hermes-mcp/internal/util/store"
)

const (
	cacheVersion = 1
	maxVerdicts  = 256
)

// A verdict is one answer of OSV's.
type verdict struct {
	Checked    time.Time `json:"checked"`
	Advisories []string  `json:"advisories,omitempty"`
}

// cacheState is what is known of one endpoint, and the form of the cache file.
type cacheState struct {
	// Endpoint is a hash, since the URL may hold a key.
	Endpoint string             `json:"endpoint"`
	Verdicts map[string]verdict `json:"verdicts"`
	// Unreachable is when the service last failed to answer.
	Unreachable time.Time `json:"unreachable,omitzero"`
}

// merge adds what is newer in other, and keeps the newest verdicts.
func (k *cacheState) merge(other cacheState, now time.Time) {
	// A time in the future comes from a clock that has been set back since.
	supersedes := func(theirs, ours time.Time) bool { return theirs.After(ours) && !theirs.After(now) }
	if supersedes(other.Unreachable, k.Unreachable) {
		k.Unreachable = other.Unreachable
	}
	for key, v := range other.Verdicts {
		if supersedes(v.Checked, k.Verdicts[key].Checked) {
			k.Verdicts[key] = v
		}
	}
	if excess := len(k.Verdicts) - maxVerdicts; excess > 0 {
		oldestFirst := slices.SortedFunc(maps.Keys(k.Verdicts), func(a, b string) int {
			return k.Verdicts[a].Checked.Compare(k.Verdicts[b].Checked)
		})
		for _, key := range oldestFirst[:excess] {
			delete(k.Verdicts, key)
		}
	}
}

// skipsQuery reports whether key has a recent verdict, or OSV was recently unreachable.
func (k *cacheState) skipsQuery(key string, now time.Time, ttl time.Duration) bool {
	return now.Sub(k.Verdicts[key].Checked) < ttl || now.Sub(k.Unreachable) < outageBackoff
}

// A cache holds its state in memory, and shares it through a file.
type cache struct {
	path string
	ttl  time.Duration
	log  zerolog.Logger

	mu    sync.Mutex
	known cacheState
}

func newCache(opts Options) *cache {
	return &cache{path: opts.CacheFile, ttl: opts.TTL, log: opts.Log, known: cacheState{
		Endpoint: fmt.Sprintf("%.8x", sha256.Sum256([]byte(opts.Endpoint))),
		Verdicts: map[string]verdict{},
	}}
}

// lookup returns the last verdict on key, and whether OSV should be asked.
func (c *cache) lookup(key string, now time.Time) (last verdict, ask bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// Even in an outage, the file may know the package to be malware.
	if v := c.known.Verdicts[key]; now.Sub(v.Checked) >= c.ttl {
		c.load(now)
	}
	return c.known.Verdicts[key], !c.known.skipsQuery(key, now, c.ttl)
}

func (c *cache) record(key string, advisories []string, now time.Time) {
	c.update(now, func() { c.known.Verdicts[key] = verdict{Checked: now, Advisories: advisories} })
}

func (c *cache) recordOutage(now time.Time) {
	c.update(now, func() { c.known.Unreachable = now })
}

func (c *cache) update(now time.Time, change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	if !c.load(now) {
		return
	}
	data, err := store.Encode(cacheVersion, c.known)
	if err == nil {
		err = store.WriteCache(c.path, data)
	}
	if err != nil {
		c.log.Warn().Err(err).Msg("the malware check's cache cannot be saved")
	}
}

// load merges in the file, and reports whether it may be replaced. One that is
// damaged may, but not one that a later version wrote.
func (c *cache) load(now time.Time) (writable bool) {
	var saved cacheState
	if c.path != "" {
		_, later := errors.AsType[*store.VersionError](store.Read(c.path, cacheVersion, &saved))
		writable = !later
	}
	if saved.Endpoint != c.known.Endpoint {
		saved = cacheState{}
	}
	c.known.merge(saved, now)
	return writable
}
