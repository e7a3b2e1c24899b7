package faults

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"
)

// lingerLimit is how long a process stays frozen, or outlives its client, before it gives up.
const lingerLimit = 5 * time.Minute

// A host is what a life runs in.
type host struct {
	process bool // the life has the operating system's process to itself
	stdout  wire // nil over HTTP
	stderr  io.Writer
	halt    func(status int) // makes a crash visible to the client at once
}

// A life is one start of a server. It ends with a crash or when the client leaves.
//
// Whatever may wait for long here waits on a channel, never on a mutex: a synctest
// bubble does not move its clock while a goroutine waits for a mutex.
type life struct {
	*injector
	host
	ctx    context.Context
	end    context.CancelFunc
	tasks  sync.WaitGroup
	number int
	began  time.Time

	// The injector's lock guards these two.
	matched map[*armed]int
	random  *rand.Rand

	frozen     atomic.Pointer[chan struct{}] // closed at the thaw
	ignoresEOF atomic.Bool
	crashed    atomic.Pointer[int] // the exit status
}

func (in *injector) newLife(ctx context.Context) *life {
	in.mu.Lock()
	in.starts++
	number := in.starts
	in.mu.Unlock()
	l := &life{
		injector: in, number: number, began: time.Now(),
		host:    host{stderr: io.Discard, halt: func(int) {}},
		matched: map[*armed]int{}, random: rand.New(rand.NewPCG(in.seed, uint64(number))),
	}
	l.ctx, l.end = context.WithCancel(ctx)
	return l
}

// begin records the start and runs its faults. The host must be complete by then.
func (l *life) begin() {
	l.ledger.record(Entry{Event: Started})
	l.board.follow(l.injector)
	l.actAtStart(l.all())
}

func (l *life) actAtStart(among []*armed) {
	for _, a := range l.dueAtStart(l, among) {
		l.later(a.After, func() {
			l.recordFiring(a)
			a.atStart(a.Fault, l)
		})
	}
}

// later runs f after a delay, unless the life ends first. With no delay it runs f at once.
func (l *life) later(delay time.Duration, f func()) {
	if delay == 0 {
		f()
		return
	}
	l.tasks.Go(func() {
		if sleep(l.ctx, delay) {
			f()
		}
	})
}

func (l *life) crash(f Fault) {
	status := cmp.Or(f.Status, 1)
	if l.ctx.Err() != nil || !l.crashed.CompareAndSwap(nil, &status) {
		return
	}
	if f.Text != "" {
		fmt.Fprintln(l.stderr, f.Text)
	}
	l.end()
	l.halt(status)
}

// freeze stops all reading and writing for a time; zero means for good.
func (l *life) freeze(length time.Duration) {
	thaw := make(chan struct{})
	l.frozen.Store(&thaw)
	if length > 0 {
		l.later(length, func() { close(thaw) })
	} else {
		l.giveUpEventually()
	}
}

// giveUpEventually keeps a process that nobody kills from staying for ever.
func (l *life) giveUpEventually() {
	if l.process {
		l.later(lingerLimit, func() { l.crash(Fault{}) })
	}
}

// awake waits out any freeze. It reports false once the life or ctx has ended.
func (l *life) awake(ctx context.Context) bool {
	if thaw := l.frozen.Load(); thaw != nil {
		select {
		case <-*thaw:
		case <-ctx.Done():
		case <-l.ctx.Done():
		}
	}
	return ctx.Err() == nil && l.ctx.Err() == nil
}

// pick returns a seeded number from 0 to n-1.
func (l *life) pick(n int64) int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.random.Int64N(n)
}

// sleep reports whether the whole time passed before ctx ended.
func sleep(ctx context.Context, length time.Duration) bool {
	if length <= 0 {
		return ctx.Err() == nil
	}
	select {
	case <-time.After(length):
		return true
	case <-ctx.Done():
		return false
	}
}

// A turn is a lock whose waiters can leave.
type turn chan struct{}

func newTurn() turn { return make(turn, 1) }

func (t turn) take(ctx context.Context) bool {
	select {
	case t <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (t turn) release() { <-t }
