package lifecycle

import (
	"iter"
	"slices"
)

// A Queue holds the calls that wait for one server. Callers take turns, and each caller's
// calls keep their order. The zero value is empty.
type Queue[T comparable] struct {
	// lanes has those of the callers that wait, in the order of their turns.
	lanes  []*lane[T]
	byName map[Lane]*lane[T]
	length int
	// served had the last turn.
	served Lane
}

// A Lane names one caller's part of a Queue.
type Lane struct {
	Profile, Caller string
	// Internal marks the lane of the server's own requests, which is never shortened.
	Internal bool
}

type lane[T comparable] struct {
	name  Lane
	items []T
}

// Len returns the number of calls that wait.
func (q *Queue[T]) Len() int { return q.length }

// FromCallers is Len without the server's own requests, which take no caller's room.
func (q *Queue[T]) FromCallers() int { return q.length - len(q.internal()) }

// Internal returns a copy of the server's own requests.
func (q *Queue[T]) Internal() []T { return slices.Clone(q.internal()) }

func (q *Queue[T]) internal() []T {
	if l := q.byName[Lane{Internal: true}]; l != nil {
		return l.items
	}
	return nil
}

// Insert puts an item ahead of those in its lane that it precedes, which may be nil for none.
func (q *Queue[T]) Insert(name Lane, item T, precedes func(T) bool) {
	l := q.byName[name]
	if l == nil {
		if q.byName == nil {
			q.byName = map[Lane]*lane[T]{}
		}
		l = &lane[T]{name: name}
		at := len(q.lanes)
		if at > 0 && q.lanes[at-1].name == q.served {
			at-- // It has just had a turn, and the newcomer has had none.
		}
		q.byName[name], q.lanes = l, slices.Insert(q.lanes, at, l)
	}
	at := -1
	if precedes != nil {
		at = slices.IndexFunc(l.items, precedes)
	}
	if at < 0 {
		at = len(l.items)
	}
	l.items = slices.Insert(l.items, at, item)
	q.length++
}

// Remove reports whether the item was there.
func (q *Queue[T]) Remove(name Lane, item T) bool {
	l := q.byName[name]
	if l == nil {
		return false
	}
	i := slices.Index(l.items, item)
	if i < 0 {
		return false
	}
	l.items = slices.Delete(l.items, i, i+1)
	q.length--
	if len(l.items) == 0 {
		delete(q.byName, name)
		q.lanes = slices.DeleteFunc(q.lanes, func(other *lane[T]) bool { return other == l })
	}
	return true
}

// Served sends a caller to the back, now that it has had its turn.
func (q *Queue[T]) Served(name Lane) {
	q.served = name
	if l := q.byName[name]; l != nil {
		i := slices.Index(q.lanes, l)
		q.lanes = append(slices.Delete(q.lanes, i, i+1), l)
	}
}

// Heads yields each caller's first call, in turn. The loop must end once it changes the queue.
func (q *Queue[T]) Heads() iter.Seq[T] {
	return func(yield func(T) bool) {
		for _, l := range q.lanes {
			if !yield(l.items[0]) {
				return
			}
		}
	}
}

// All returns a copy of the calls that wait.
func (q *Queue[T]) All() (all []T) {
	for _, l := range q.lanes {
		all = append(all, l.items...)
	}
	return all
}

// Excess returns the call that makes room in a full queue for one of that caller's: the last
// of whoever holds the most. It reports false if that would be the newcomer itself.
func (q *Queue[T]) Excess(newcomer Lane) (last T, ok bool) {
	most := 1
	if own := q.byName[newcomer]; own != nil {
		most += len(own.items)
	}
	for _, l := range q.lanes {
		if len(l.items) > most && !l.name.Internal {
			most, last, ok = len(l.items), l.items[len(l.items)-1], true
		}
	}
	return last, ok
}
