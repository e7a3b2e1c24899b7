// Package budget counts the bytes that wait for clients, so that one that does not read
// costs a bounded amount of memory.
package budget

import (
	"maps"
	"runtime"
	"slices"
	"sync"
	"weak"
)

// A Budget limits each client, and all of them together.
type Budget struct {
	perClient, total int
	// floor is what a client may have however much the others do, so that its ordinary
	// traffic never depends on theirs.
	floor int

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

// An Account is one client's part of a Budget. A nil Account has no limit.
type Account struct {
	budget *Budget
	usage
	// waiters are told when there is room.
	waiters map[Waiter]struct{}
}

// A usage is what an account counts, or a change to that.
type usage struct {
	// unread bytes are gone once the client reads them, so its calls can wait for that.
	unread int
	// memory is the bytes in memory, whatever they wait for.
	memory int
	pauses int
}

func (u usage) negated() usage { return usage{-u.unread, -u.memory, -u.pauses} }

// A Waiter wants to know when an account has room again. It must be comparable.
type Waiter interface {
	// HasRoom must not block.
	HasRoom()
}

// A Signal is a Waiter for a goroutine to receive from. It needs a buffer.
type Signal chan struct{}

// HasRoom implements [Waiter].
func (s Signal) HasRoom() {
	select {
	case s <- struct{}{}:
	default:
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

// over reports whether a client with that many bytes may have no more.
func (b *Budget) over(bytes int) bool {
	return bytes >= b.perClient || bytes > b.floor && b.memory >= b.total
}

func (a *Account) isFull() bool { return a.pauses > 0 || a.budget.over(a.unread) }

// Full reports whether the client's calls should wait. If so w, unless it is nil, is told
// once when that has ended.
func (a *Account) Full(w Waiter) bool {
	if a == nil {
		return false
	}
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	full := a.isFull()
	if full && w != nil {
		if a.waiters == nil {
			a.waiters = map[Waiter]struct{}{}
		}
		a.waiters[w], a.budget.full[a] = struct{}{}, struct{}{}
	}
	return full
}

// Add counts bytes that must be kept, until Release.
func (a *Account) Add(bytes int) { a.change(usage{unread: bytes, memory: bytes}) }

// TryAdd is Add for bytes that may be dropped. It reports false if there is no room.
func (a *Account) TryAdd(bytes int) bool {
	if a == nil {
		return true
	}
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	if a.budget.over(a.unread) {
		return false
	}
	a.apply(usage{unread: bytes, memory: bytes})
	return true
}

// Release undoes Add.
func (a *Account) Release(bytes int) { a.change(usage{unread: -bytes, memory: -bytes}) }

// Pause makes the account full until resume is called, since the client's bytes wait in
// another process. That process also decides what to drop, so TryAdd is not affected.
func (a *Account) Pause() (resume func()) {
	paused := usage{pauses: 1}
	a.change(paused)
	return func() { a.change(paused.negated()) }
}

// apply is called with the Budget's lock held.
func (a *Account) apply(u usage) {
	a.unread += u.unread
	a.memory += u.memory
	a.pauses += u.pauses
	a.budget.memory += u.memory
}

// change applies u, and tells the waiters for which that makes room.
func (a *Account) change(u usage) {
	if a == nil || u == (usage{}) {
		return
	}
	b := a.budget
	var ready []Waiter
	check := func(each *Account) {
		if each.waiters != nil && !each.isFull() {
			ready = slices.AppendSeq(ready, maps.Keys(each.waiters))
			each.waiters = nil
			delete(b.full, each)
		}
	}
	b.mu.Lock()
	wasOver := b.memory >= b.total
	a.apply(u)
	check(a)
	if wasOver && b.memory < b.total {
		for each := range b.full {
			check(each)
		}
	}
	b.mu.Unlock()
	for _, w := range ready {
		w.HasRoom()
	}
}
