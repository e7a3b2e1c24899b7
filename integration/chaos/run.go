package chaos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/process/usage"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/inspect"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// Options adjust a run. The zero value works for a scenario on sample servers.
type Options struct {
	// Config holds the servers, for a scenario that needs it. Of what is in its
	// Home, only the logins are used.
	Config *config.Config
	// Seed and Duration replace the scenario's, unless they are zero. With no seed
	// in either, one is drawn.
	Seed     uint64
	Duration time.Duration
	// Logger gets the tree's log.
	Logger zerolog.Logger
	// Progress is called once before anything starts, and then a few times a second.
	Progress func(Progress)
}

// Progress is how far a run has come.
type Progress struct {
	Seed uint64
	// Elapsed passes Duration while the servers settle.
	Elapsed, Duration       time.Duration
	Calls, Failures, Faults int
	Ready, Servers          int
}

type run struct {
	spec  *spec
	opts  Options
	seed  uint64
	stage *stage
	blows []blow
	sys   *actors.System
	abort context.CancelCauseFunc

	calls    *spool[call]
	events   *spool[messages.Event]
	acts     *spool[act]
	tally    tally
	warnings warnings
	// history is written by one goroutine at a time: the monitor, while it runs.
	history history
}

// Run runs a scenario and checks what happened. A broken promise is no error: see
// [Report.OK]. However it returns, the run's processes and files are gone.
//
// Memory, goroutines and descriptors are those of the whole process, so a run that
// is long enough to check them should have it to itself.
func Run(ctx context.Context, scenario *Scenario, opts Options) (*Report, error) {
	if !mainCalled.Load() {
		return nil, errors.New("call chaos.Main first in main or TestMain: a run starts this program again")
	}
	s, cfg := scenario.spec, cmp.Or(opts.Config, &config.Config{})
	s.Duration = cmp.Or(duration(opts.Duration), s.Duration)
	st, err := newStage(cfg.Home)
	if err != nil {
		return nil, err
	}
	defer st.close()
	r := &run{
		spec: &s, opts: opts, seed: cmp.Or(opts.Seed, s.Seed, 1+rand.Uint64N(1<<31)), stage: st,
		calls: newSpool[call](st), events: newSpool[messages.Event](st), acts: newSpool[act](st),
	}
	ctx, r.abort = context.WithCancelCause(ctx)
	defer r.abort(nil)

	entries, err := st.cast(ctx, &s, cfg)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name)
	}
	if r.blows, err = schedule(&s, names, r.seed); err != nil {
		return nil, badScenario(s.Name, err)
	}
	if opts.Progress != nil {
		opts.Progress(Progress{Seed: r.seed, Duration: time.Duration(s.Duration), Servers: len(entries)})
	}
	if err := st.add(ctx, entries, r.seed); err != nil {
		return nil, err
	}
	if err := r.play(ctx); err != nil {
		return nil, err
	}
	h := &r.history
	if h.hostKilled = s.KillHost && hasCensus; h.hostKilled {
		orphans, err := r.killHost(ctx, entries)
		if err != nil {
			return nil, err
		}
		h.orphans = append(h.orphans, orphans...)
	}
	if err := r.collect(); err != nil {
		return nil, fmt.Errorf("reading the record of the run: %w", err)
	}
	return newReport(&s, r.seed, h), nil
}

// play takes a tree from its start to its close.
func (r *run) play(ctx context.Context) (err error) {
	h := &r.history
	h.before = measure()
	storm := newStorm(ctx, r)
	defer storm.calm()
	storm.prepare()
	h.launched = time.Now()
	r.sys, err = actors.Start(ctx, r.stage.config(), actors.Options{
		StateDir: r.stage.stateDir(), Logger: r.opts.Logger, Inspect: inspect.Hooks{Warned: r.warnings.add},
	})
	if err != nil {
		return err
	}
	var listening sync.WaitGroup
	events := r.sys.Events(context.WithoutCancel(ctx))
	listening.Go(func() {
		for ev := range events {
			r.events.add(ev)
			r.tally.count(ev)
		}
	})

	err = r.drive(ctx, storm)
	if err := r.sys.Close(); err != nil {
		h.orphans = append(h.orphans, err.Error())
	}
	listening.Wait()
	for _, p := range r.stage.processes() {
		h.orphans = append(h.orphans, p.String()+" outlived the tree")
	}
	h.zombies, h.after = zombies(), measure()
	return cmp.Or(context.Cause(ctx), err)
}

// drive runs the workload through the storm, and on until the servers have recovered.
func (r *run) drive(ctx context.Context, storm *storm) error {
	if err := r.sys.WaitReady(ctx); err != nil {
		return err
	}
	work, err := newWorkload(r)
	if err != nil {
		return err
	}
	h := &r.history
	h.began = time.Now()
	watching, stopWatching := context.WithCancel(ctx)
	var monitor sync.WaitGroup
	monitor.Go(func() { r.monitor(watching) })
	finish := work.start(ctx)

	storm.rage(h.began)
	storm.calm()
	calm := time.Now()
	var ailing []string
	poll(ctx, time.Duration(r.spec.Settle), func() bool {
		ailing = work.ailing(calm)
		return slices.Max(ailing) == ""
	})
	finish()
	stopWatching()
	monitor.Wait()
	r.findReplaced()
	h.ended, h.ailing = time.Now(), ailing
	return nil
}

// monitor reports progress, and takes samples while the storm lasts.
func (r *run) monitor(ctx context.Context) {
	const tick, samples = 200 * time.Millisecond, 60
	h, length := &r.history, time.Duration(r.spec.Duration)
	interval := max(length/samples, time.Second)
	var nextOfServers time.Duration // They are measured without a collection, and so more often.
	for next := interval; wait.Sleep(ctx, tick); {
		elapsed := time.Since(h.began)
		if elapsed >= nextOfServers && elapsed <= length {
			nextOfServers += length / samples
			r.measureServers()
		}
		if elapsed >= next && elapsed <= length {
			next += interval
			h.usage = append(h.usage, measure())
			r.findReplaced()
		}
		if r.opts.Progress == nil {
			continue
		}
		p := Progress{
			Seed: r.seed, Elapsed: elapsed, Duration: length, Servers: len(r.stage.servers),
			Calls: int(r.tally.calls.Load()), Failures: int(r.tally.failures.Load()), Faults: int(r.tally.blows.Load()),
		}
		for _, status := range r.sys.Status() {
			if status.State == messages.Ready {
				p.Ready++
			}
		}
		r.opts.Progress(p)
	}
}

func (r *run) measureServers() {
	table := usage.Scan()
	for n, status := range r.sys.Status() {
		if status.State != messages.Ready || status.PID == 0 {
			continue
		}
		if sample, ok := table.Behind(status.PID); ok {
			held := r.stage.servers[n].held
			held[status.PID] = append(held[status.PID], sample)
		}
	}
}

// findReplaced looks for the processes of an earlier start, beside a server that is ready.
func (r *run) findReplaced() {
	before := r.sys.Status()
	processes := r.stage.processes()
	for n, status := range r.sys.Status() {
		if status.PID == 0 || status.PID != before[n].PID {
			continue
		}
		for _, p := range processes {
			// Between fork and exec, a front's child does not yet carry its mark.
			if p.server != status.Server || p.front == status.PID || p.parent == status.PID {
				continue
			}
			if text := p.String() + " outlived the start that it came from"; !slices.Contains(r.history.orphans, text) {
				r.history.orphans = append(r.history.orphans, text)
			}
		}
	}
}

// A tally is what a run counts as it goes.
type tally struct {
	calls, failures, blows atomic.Int64

	mu     sync.Mutex
	states map[visit]time.Time // the latest of each
}

type visit struct {
	server string
	state  state
}

func (t *tally) count(ev messages.Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.states == nil {
		t.states = map[visit]time.Time{}
	}
	t.states[visit{ev.Server, stateOf(ev)}] = ev.Time
}

// reached reports whether a server has come to a state after a time. It goes by when
// the event happened, since an earlier one may be counted late.
func (t *tally) reached(server string, s state, after time.Time) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.states[visit{server, s}].After(after)
}
