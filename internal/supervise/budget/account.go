package budget

import (
	"context"
	"maps"
	"slices"
	"time"
)

// An Account is one client's part of a Budget. A nil Account has no limit.
type Account struct {
	budget *Budget
	usage
	// readAt is when the client last took a chunk of a large message, or was first given one.
	readAt time.Time
	// waiters are told when there is room.
	waiters map[Waiter]struct{}
}

// A usage is what an account counts, or a change to that.
type usage struct {
	// unread bytes are gone once the client reads them, so its calls can wait for that.
	unread int
	// memory is the bytes in memory, whatever they wait for.
	memory int
	// large counts the large messages that are unread.
	large  int
	pauses int
}

func (u usage) negated() usage { return usage{-u.unread, -u.memory, -u.large, -u.pauses} }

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

func (a *Account) isFull() bool { return a.pauses > 0 || a.budget.over(a.unread) }

// Full reports whether the client's calls should wait. If so w, unless it is nil, is told
// once when that has ended.
func (a *Account) Full(w Waiter) bool {
	if a == nil {
		return false
	}
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	return a.tellIfFull(w)
}

func (a *Account) tellIfFull(w Waiter) bool {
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
func (a *Account) TryAdd(bytes int) bool { return a.tryChange(usage{unread: bytes, memory: bytes}) }

// AddUnlessFull is Full and Add as one step. It reports whether it added.
func (a *Account) AddUnlessFull(bytes int, w Waiter) bool {
	if a == nil {
		return true
	}
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	if a.tellIfFull(w) {
		return false
	}
	a.apply(usage{unread: bytes, memory: bytes})
	return true
}

// AddWhenRoom adds bytes once the account is not full, unless ctx or giveUp ends first.
func (a *Account) AddWhenRoom(ctx context.Context, bytes int, giveUp <-chan struct{}) bool {
	for room := make(Signal, 1); !a.AddUnlessFull(bytes, room); {
		select {
		case <-room:
		case <-ctx.Done():
			return false
		case <-giveUp:
			return false
		}
	}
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
	if a.large == 0 && u.large > 0 {
		a.readAt = time.Now()
	}
	a.large += u.large
	a.pauses += u.pauses
	a.budget.memory += u.memory
}

// tryChange applies u if memory has room. One message may pass a limit, but not the floor:
// any number of clients could each have one.
func (a *Account) tryChange(u usage) bool {
	if a == nil {
		return true
	}
	b := a.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if a.memory >= b.perClient || b.memory >= b.total && a.memory+u.memory > b.floor {
		return false
	}
	a.apply(u)
	return true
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

func (a *Account) progressed() {
	if a != nil {
		a.budget.mu.Lock()
		defer a.budget.mu.Unlock()
		a.readAt = time.Now()
	}
}

func (a *Account) stalled() bool {
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	return time.Since(a.readAt) >= stallAfter
}
