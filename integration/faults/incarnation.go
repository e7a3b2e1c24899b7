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

// An environment is what an incarnation runs in.
type environment struct {
	process bool // the incarnation has the operating system's process to itself
	stdout  wire // nil over HTTP
	stderr  io.Writer
	halt    func(status int) // makes a crash visible to the client at once
}

// An incarnation is one start of a server. It ends with a crash or when the client leaves.
//
// Whatever may wait for long here waits on a channel, never on a mutex: a synctest
// bubble does not move its clock while a goroutine waits for a mutex.
type incarnation struct {
	*injector
	environment
	ctx    context.Context
	cancel context.CancelFunc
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

func (in *injector) newIncarnation(ctx context.Context) *incarnation {
	in.mu.Lock()
	in.starts++
	number := in.starts
	in.mu.Unlock()
	inc := &incarnation{
		injector: in, number: number, began: time.Now(),
		environment: environment{stderr: io.Discard, halt: func(int) {}},
		matched:     map[*armed]int{}, random: rand.New(rand.NewPCG(in.seed, uint64(number))),
	}
	inc.ctx, inc.cancel = context.WithCancel(ctx)
	return inc
}

// begin records the start and runs its faults. The environment must be complete by then.
func (inc *incarnation) begin() {
	inc.ledger.record(Entry{Event: Started})
	inc.board.follow(inc.injector)
	inc.actAtStart(inc.all())
}

func (inc *incarnation) actAtStart(among []*armed) {
	for _, a := range inc.dueAtStart(inc, among) {
		inc.later(a.After, func() {
			inc.recordFiring(a)
			a.atStart(a.Fault, inc)
		})
	}
}

// later runs f after a delay, unless the incarnation ends first. With no delay it runs f at once.
func (inc *incarnation) later(delay time.Duration, f func()) {
	if delay == 0 {
		f()
		return
	}
	inc.tasks.Go(func() {
		if sleep(inc.ctx, delay) {
			f()
		}
	})
}

func (inc *incarnation) crash(f Fault) {
	status := cmp.Or(f.Status, 1)
	if inc.ctx.Err() != nil || !inc.crashed.CompareAndSwap(nil, &status) {
		return
	}
	if f.Text != "" {
		fmt.Fprintln(inc.stderr, f.Text)
	}
	inc.cancel()
	inc.halt(status)
}

// freeze stops all reading and writing for a time; zero means for good.
func (inc *incarnation) freeze(length time.Duration) {
	thaw := make(chan struct{})
	inc.frozen.Store(&thaw)
	if length > 0 {
		inc.later(length, func() { close(thaw) })
	} else {
		inc.giveUpEventually()
	}
}

// giveUpEventually keeps a process that nobody kills from staying for ever.
func (inc *incarnation) giveUpEventually() {
	if inc.process {
		inc.later(lingerLimit, func() { inc.crash(Fault{}) })
	}
}

// awake waits out any freeze. It reports false once the incarnation or ctx has ended.
func (inc *incarnation) awake(ctx context.Context) bool {
	if thaw := inc.frozen.Load(); thaw != nil {
		select {
		case <-*thaw:
		case <-ctx.Done():
		case <-inc.ctx.Done():
		}
	}
	return ctx.Err() == nil && inc.ctx.Err() == nil
}

// pick returns a seeded number from 0 to n-1.
func (inc *incarnation) pick(n int64) int64 {
	inc.mu.Lock()
	defer inc.mu.Unlock()
	return inc.random.Int64N(n)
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
