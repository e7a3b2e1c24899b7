package chaos

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

const maxBlows = 1_000_000

// A blow is one harm to one server at one time.
type blow struct {
	*harm
	step   *stepSpec
	at     time.Duration
	server int
}

// schedule turns the steps into blows, in order of time. The seed alone decides it.
func schedule(s *spec, servers []string, seed uint64) ([]blow, error) {
	random := rand.New(rand.NewPCG(seed, 0))
	var blows []blow
	for i := range s.Steps {
		step := &s.Steps[i]
		var targets []int
		for n, name := range servers {
			if matches(step.Server, name) {
				targets = append(targets, n)
			}
		}
		add := func(at duration, server int) {
			blows = append(blows, blow{&step.Fault[random.IntN(len(step.Fault))], step, time.Duration(at), server})
		}
		first := *cmp.Or(step.At, &step.Every)
		switch {
		case first >= s.Duration:
			return nil, fmt.Errorf("[[step]] number %d comes at %v, and the run lasts %v", i+1, time.Duration(first), time.Duration(s.Duration))
		case step.Every == 0:
			for _, server := range targets {
				add(first, server)
			}
		case len(blows)+int(s.Duration/step.Every) > maxBlows:
			return nil, fmt.Errorf("the schedule has more than %d faults", maxBlows)
		default:
			for at := first; at < s.Duration; at += step.Every {
				add(at, targets[random.IntN(len(targets))])
			}
		}
	}
	slices.SortStableFunc(blows, func(a, b blow) int { return cmp.Compare(a.at, b.at) })
	return blows, nil
}

// An act is something that the runner did to a server.
type act struct {
	Time   time.Time
	Server int
	Text   string
	// Signal is set when one was delivered.
	Signal signalName
}

// A storm deals a run's blows, and lifts each when its time is up.
type storm struct {
	*run
	ctx context.Context // ends when every fault is to be lifted
	end context.CancelFunc
	// lasting are the blows in force, and awaited those that wait for a state.
	lasting, awaited sync.WaitGroup
	// started is closed when the clock starts.
	started chan struct{}
}

func newStorm(ctx context.Context, r *run) *storm {
	s := &storm{run: r, started: make(chan struct{})}
	s.ctx, s.end = context.WithCancel(ctx)
	return s
}

// prepare puts the standing faults in place.
func (s *storm) prepare() {
	for _, b := range s.blows {
		if b.step.standing() {
			s.deal(b)
		}
	}
}

// rage returns when the run's time is up, and the awaited states have come or
// have had the time to settle.
func (s *storm) rage(began time.Time) {
	close(s.started)
	for _, b := range s.blows {
		if !b.step.standing() && wait.Sleep(s.ctx, time.Until(began.Add(b.at))) {
			s.deal(b)
		}
	}
	wait.Sleep(s.ctx, time.Until(began.Add(time.Duration(s.spec.Duration))))
	defer time.AfterFunc(time.Duration(s.spec.Settle), s.end).Stop()
	s.awaited.Wait()
}

// calm lifts every fault.
func (s *storm) calm() {
	s.end()
	s.lasting.Wait()
}

func (s *storm) deal(b blow) {
	name := s.stage.servers[b.server].entry.Name
	dealt := time.Now()
	lift := s.strike(b)
	if b.step.Until != "" {
		s.awaited.Add(1)
	} else if lift == nil {
		return
	}
	s.lasting.Go(func() {
		switch {
		case b.step.Until != "":
			defer s.awaited.Done()
			for !s.tally.reached(name, b.step.Until, dealt) && s.ctx.Err() == nil {
				wait.Sleep(s.ctx, pollInterval)
			}
		case b.step.For > 0:
			select {
			case <-s.started:
				wait.Sleep(s.ctx, time.Duration(b.step.For))
			case <-s.ctx.Done():
			}
		default:
			<-s.ctx.Done()
		}
		if lift != nil {
			lift()
		}
	})
}

// strike does the harm, and returns how to undo it, if there is a way.
func (s *storm) strike(b blow) (lift func()) {
	noteAt := func(at time.Time, text string, signal signalName) {
		s.acts.add(act{Time: at, Server: b.server, Text: text, Signal: signal})
	}
	note := func(text string, signal signalName) { noteAt(time.Now(), text, signal) }
	s.tally.blows.Add(1)
	if b.signal == "" {
		note("inject "+b.String(), "")
		remove, err := s.stage.servers[b.server].plan.Board.Inject(b.fault)
		if err != nil {
			s.abort(err)
			return nil
		}
		return func() {
			if err := remove(); err != nil {
				s.abort(err)
			}
			note("lift "+b.String(), "")
		}
	}
	front, sent := s.frontOf(b.server), time.Now() // The time must come before that of any effect.
	if front == 0 || b.signal.send(front) != nil {
		note(b.String()+" skipped: it is not running", "")
		return nil
	}
	noteAt(sent, b.String(), b.signal)
	if b.signal != stop {
		return nil
	}
	return func() {
		if s.frontOf(b.server) == front && resume.send(front) == nil {
			note(string(resume), resume)
		}
	}
}

// frontOf returns the process in front of a server that is running, or zero.
func (r *run) frontOf(server int) int {
	if status := r.sys.Status()[server]; status.State == messages.Ready || status.State == messages.Draining {
		return status.PID
	}
	return 0
}

const pollInterval = 10 * time.Millisecond

// poll waits until done reports true, the limit has passed or ctx has ended.
func poll(ctx context.Context, limit time.Duration, done func() bool) {
	for deadline := time.Now().Add(limit); !done() && time.Now().Before(deadline) && ctx.Err() == nil; {
		wait.Sleep(ctx, 5*pollInterval)
	}
}
