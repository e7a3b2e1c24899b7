// Package task runs goroutines that can be waited for, and turns their panics into errors.
package task

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync"
)

// A PanicError is a panic that was recovered.
type PanicError struct {
	Value any
	Stack []byte
}

func (e *PanicError) Error() string { return fmt.Sprintf("panic: %v", e.Value) }

// Try returns the error of f, or a [*PanicError] if f panics.
func Try(f func() error) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = &PanicError{Value: r, Stack: debug.Stack()}
		}
	}()
	return f()
}

// A Group counts running goroutines. Unlike a WaitGroup, it may grow while it is
// being waited for, and the wait can be cut short.
type Group struct {
	// Panicked is told of a panic in a goroutine, on that goroutine. It must be set.
	Panicked func(*PanicError)

	mu      sync.Mutex
	running int
	idle    chan struct{} // closed when running reaches zero; nil if nobody waits
}

// Go runs f on a goroutine of the group.
func (g *Group) Go(f func()) {
	g.Add()
	go func() {
		defer g.Done()
		defer g.Recover()
		f()
	}()
}

// Recover passes a panic to Panicked. It is deferred on a goroutine that the group did
// not start, such as a timer's.
func (g *Group) Recover() {
	if r := recover(); r != nil {
		g.Panicked(&PanicError{Value: r, Stack: debug.Stack()})
	}
}

// Add counts work that the group did not start, until Done is called.
func (g *Group) Add() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.running++
}

// Done undoes one Add.
func (g *Group) Done() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.running--
	if g.running == 0 && g.idle != nil {
		close(g.idle)
		g.idle = nil
	}
}

// Wait reports whether the group became empty before ctx ended.
func (g *Group) Wait(ctx context.Context) bool {
	g.mu.Lock()
	if g.running == 0 {
		g.mu.Unlock()
		return true
	}
	if g.idle == nil {
		g.idle = make(chan struct{})
	}
	idle := g.idle
	g.mu.Unlock()
	select {
	case <-idle:
		return true
	case <-ctx.Done():
		return false
	}
}
