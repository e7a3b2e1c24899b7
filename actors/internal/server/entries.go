package server

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/hermes-mcp/hermes-mcp/actors/internal/actorsys"
	"github.com/hermes-mcp/hermes-mcp/actors/internal/worker"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/advice"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/lifecycle"
	"github.com/hermes-mcp/hermes-mcp/internal/util/backoff"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
	"github.com/hermes-mcp/hermes-mcp/messages"
	"github.com/hermes-mcp/hermes-mcp/transports"
)

type (
	reconfigure struct {
		actorsys.Quiet
		entry *config.Server
	}
	newEntry struct {
		actorsys.Quiet
		spec  *worker.Spec
		after []<-chan struct{}
		// released is called when the old entry's processes are gone, or are to stay.
		released func()
	}
	entryTaken struct{ actorsys.Quiet }
	// entryChecked says whether a spec's command exists, and what the cache has for it.
	entryChecked struct {
		actorsys.Quiet
		spec   *worker.Spec
		cached *catalog.Listing
		err    error
	}
)

// entries moves a server from one entry to the next, and keeps the old one if the new one
// cannot start.
type entries struct {
	s *server
	// pending is the latest spec while workers are still started from the one before, or nil.
	pending *worker.Spec
	// checking holds back calls until it is known whether pending has a command.
	checking bool
	// after are the ends of other servers' processes, which ours must not start before.
	after    []<-chan struct{}
	released func()

	// problem is why pending was not taken. It is tried again at retryAt.
	problem string
	retryAt time.Time
	retry   backoff.Backoff
}

// reconfigure takes over what may differ between entries of one identity.
func (e *entries) reconfigure(from *config.Server) {
	if e.s.spec.Session != nil {
		lifted, _ := from.Transparent()
		from = &lifted
	}
	with := func(old *worker.Spec) *worker.Spec {
		entry, spec := *old.Entry, *old
		entry.Policy, entry.Lazy, entry.Parallel, entry.Source = from.Policy, from.Lazy, from.Parallel, from.Source
		spec.Entry = &entry
		return &spec
	}
	e.use(with(e.s.spec))
	if e.pending != nil {
		e.pending = with(e.pending)
	}
}

func (e *entries) use(spec *worker.Spec) {
	s := e.s
	s.spec = spec
	s.workers.machine.SetRules(s.rules())
	s.ref.publish(func(p *published) { p.spec = spec })
}

func (e *entries) change(m newEntry) {
	s := e.s
	e.release()
	e.pending, e.released, e.problem, e.retryAt = m.spec, m.released, "", time.Time{}
	e.after = slices.DeleteFunc(slices.Concat(e.after, m.after), wait.IsClosed)
	e.retry = backoff.Backoff{First: max(m.spec.Entry.Policy.CooldownInitial, time.Second), Limit: m.spec.Entry.Policy.CooldownMax}
	e.reconfigure(m.spec.Entry)
	ends := s.workers.dones()
	s.ref.sys.Tasks.Go(func() {
		wait.All(context.Background(), ends...)
		m.released()
	})
	if m.spec.Identity == s.spec.Identity && s.workers.machine.Condition().Replacing != lifecycle.EntryChanged {
		// The edit was undone before it took effect.
		e.pending, e.checking = nil, false
		e.release()
		s.reporter.publishStatus(s.workers.machine.Condition())
		return
	}
	e.check()
	s.reporter.publishStatus(s.workers.machine.Condition())
}

func (e *entries) release() {
	if e.released != nil {
		e.released()
	}
}

func (e *entries) check() {
	e.checking = true
	ref, spec := e.s.ref, e.pending
	ref.sys.Tasks.Go(func() {
		m := entryChecked{spec: spec}
		defer func() { ref.Send(m) }()
		m.cached = spec.Cached()
		m.err = worker.CheckCommand(ref.opts.Env, spec)
	})
}

func (e *entries) checked(m entryChecked) {
	s := e.s
	if !e.isPending(m.spec) {
		return
	}
	e.checking = false
	serving := s.workers.ready(0) != nil
	// One that is idle, or between two processes, has as much to lose.
	works := s.lists.listing != nil && s.workers.machine.Condition().State != messages.Parked
	switch {
	case works && m.err != nil:
		e.failed(m.spec, m.err)
		s.reporter.announce(lifecycle.Effect{Event: messages.Replacing, Condition: s.workers.machine.Condition()})
		return
	case !serving || !s.policy().Overlap.Or(false):
		e.takePending()
	}
	if !serving && m.cached != nil {
		s.lists.set(m.cached)
		s.reporter.sendOffer(s.workers.machine.Condition())
	}
	s.workers.step(lifecycle.Event{Kind: lifecycle.NewEntry, Listed: m.cached != nil})
}

func (e *entries) isPending(spec *worker.Spec) bool {
	return e.pending != nil && e.pending.Identity == spec.Identity
}

// takePending starts workers from the latest spec from now on.
func (e *entries) takePending() {
	if e.pending != nil {
		e.s.ref.publish(func(p *published) { p.settled = "" })
		e.use(e.pending)
		e.s.workers.memory = transports.Memory{}
		e.s.ref.Send(entryTaken{})
	}
	e.pending, e.checking, e.problem, e.retryAt = nil, false, "", time.Time{}
}

// replaceOthers lets the other replicas follow the first to its new entry.
func (e *entries) replaceOthers() {
	for i, r := range e.s.workers.replicas {
		if i > 0 && (r.current == nil || r.current.Spec.Identity != e.s.spec.Identity) {
			e.s.workers.step(lifecycle.Event{Kind: lifecycle.NewEntry, Replica: i})
		}
	}
}

// settle is called when a worker has connected, and says so if it ends the move to an entry.
func (e *entries) settle() {
	identity := e.s.spec.Identity
	if !slices.ContainsFunc(e.s.workers.replicas, func(r *replica) bool { return r.current != nil && r.current.Spec.Identity != identity }) {
		e.s.ref.publish(func(p *published) { p.settled = identity })
	}
}

func (e *entries) forSuccessor() *worker.Spec { return cmp.Or(e.pending, e.s.spec) }

// started takes a spec whose first worker has connected beside the old one.
func (e *entries) started(spec *worker.Spec) {
	if e.isPending(spec) {
		e.takePending()
	}
}

// failed leaves the old entry running.
func (e *entries) failed(spec *worker.Spec, err error) {
	if !e.isPending(spec) {
		return
	}
	e.problem = advice.OldEntryKept + spec.Redact(err.Error())
	e.retryAt = e.s.now.Add(e.retry.Next(0))
	e.s.wakeAt(e.retryAt)
	e.release()
}

// workerEnded gives up an overlap that has no worker left to overlap with.
func (e *entries) workerEnded() {
	if e.pending != nil && !e.checking && e.retryAt.IsZero() {
		e.takePending()
	}
}

func (e *entries) tick() {
	if lifecycle.Due(e.s.now, e.retryAt) {
		e.retryAt = time.Time{}
		e.check()
	}
}
