// Package budget counts the bytes that wait for clients, so that one that does not read
// costs a bounded amount of memory. It also writes those bytes, and keeps in temporary
// files what has no room in memory.
package budget

import (
	"runtime"
	"sync"
	"sync/atomic"
	"weak"
)

// A Budget limits each client, and all of them together.
type Budget struct {
	// Dir is where temporary files go. It may be set before first use, and empty means
	// the system's directory for them.
	Dir string

	perClient, total int
	// floor is what a client may have however much the others do, so that its ordinary
	// traffic never depends on theirs.
	floor  int
	onDisk atomic.Int64

	mu     sync.Mutex
	memory int
	// full are the accounts that somebody waits for.
	full  map[*Account]struct{}
	named map[string]weak.Pointer[Account]
}

// New returns a Budget with those limits, in bytes.
func New(perClient, total int) *Budget {
	return &Budget{
		perClient: perClient, total: total, floor: perClient / 256,
		full: map[*Account]struct{}{}, named: map[string]weak.Pointer[Account]{},
	}
}

// NewAccount returns an empty account. It needs no closing.
func (b *Budget) NewAccount() *Account { return &Account{budget: b} }

// Account returns the account of that name, for a client of which nothing else is kept
// between requests. It is forgotten when nothing refers to it.
func (b *Budget) Account(name string) *Account {
	b.mu.Lock()
	defer b.mu.Unlock()
	a := b.named[name].Value()
	if a == nil {
		a = b.NewAccount()
		b.named[name] = weak.Make(a)
		runtime.AddCleanup(a, b.forget, name)
	}
	return a
}

func (b *Budget) forget(name string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.named[name].Value() == nil {
		delete(b.named, name)
	}
}

// Used returns the bytes that are counted in memory, and those in files.
func (b *Budget) Used() (memory, onDisk int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.memory, int(b.onDisk.Load())
}

// over reports whether a client with that many bytes may have no more.
func (b *Budget) over(bytes int) bool {
	return bytes >= b.perClient || bytes > b.floor && b.memory >= b.total
}
