// Package budget counts the bytes that wait for clients, so that one that does not read
// costs a bounded amount of memory.
package budget

import (
	"maps"
	"slices"
	"sync"
)

// A Budget limits each client, and all of them together.
type Budget struct {
	perClient, total int

	mu   sync.Mutex
	used int
	// full are the accounts that somebody waits for.
	full map[*Account]struct{}
}

// New returns a Budget with those limits, in bytes.
func New(perClient, total int) *Budget {
	return &Budget{perClient: perClient, total: total, full: map[*Account]struct{}{}}
}

// An Account is one client's part of a Budget. A nil Account has no limit.
type Account struct {
	budget *Budget
	used   int
	// waiters are told when there is room.
	waiters map[Waiter]struct{}
}

// A Waiter wants to know when an account has room again. It must be comparable.
type Waiter interface {
	// HasRoom must not block.
	HasRoom()
}

// NewAccount returns an empty account. It needs no closing.
func (b *Budget) NewAccount() *Account { return &Account{budget: b} }

// isFull is never true of a client for which nothing waits, so that others cannot use up its room.
func (a *Account) isFull() bool {
	return a.used >= a.budget.perClient || a.used > 0 && a.budget.used >= a.budget.total
}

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
func (a *Account) Add(bytes int) { a.add(bytes, true) }

// TryAdd is Add for bytes that may be dropped. It reports false if the account is full.
func (a *Account) TryAdd(bytes int) bool { return a.add(bytes, false) }

func (a *Account) add(bytes int, evenIfFull bool) bool {
	if a == nil {
		return true
	}
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	if !evenIfFull && a.isFull() {
		return false
	}
	a.used += bytes
	a.budget.used += bytes
	return true
}

// Release undoes Add.
func (a *Account) Release(bytes int) {
	if a == nil || bytes == 0 {
		return
	}
	b := a.budget
	var ready []Waiter
	b.mu.Lock()
	a.used -= bytes
	b.used -= bytes
	for each := range b.full {
		if !each.isFull() {
			ready = slices.AppendSeq(ready, maps.Keys(each.waiters))
			each.waiters = nil
			delete(b.full, each)
		}
	}
	b.mu.Unlock()
	for _, w := range ready {
		w.HasRoom()
	}
}
