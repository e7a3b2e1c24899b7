package actors

import (
	"context"
	"errors"
	"fmt"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/lifecycle"
)

// This file is the server as the supervisor of its connections.

type (
	// linkFailed reports that a connection actor has failed.
	linkFailed struct {
		quiet
		child *actor.PID
		err   error
	}
	probed struct {
		quiet
		link  *link
		probe int
		err   error
	}
)

// HandleFailure makes the server the strategy of its connection. A failure is a
// system message and can overtake the connection's last reply, so it goes to the
// back of the mailbox, where the lifecycle decides what follows.
func (s *server) HandleFailure(_ *actor.ActorSystem, supervisor actor.Supervisor, child *actor.PID, _ *actor.RestartStatistics, reason, _ any) {
	supervisor.StopChildren(child)
	m := linkFailed{child: child, err: fmt.Errorf("%v", reason)}
	if end, ok := reason.(linkEnd); ok {
		m.err = end.err
	}
	s.send(m)
}

func (s *server) connect() {
	if s.retiring {
		return
	}
	s.forgetEnded()
	s.link, s.loan.declined = s.newLink(), false
	s.link.pid = s.actor.SpawnPrefix(propsOf(&connection{link: s.link}), "connection")
}

// disconnect gives up the current link. Its requests in flight fail at once,
// unless it is drained.
func (s *server) disconnect(drain bool) {
	l := s.link
	if l == nil {
		return
	}
	s.link, s.ending = nil, append(s.ending, l.gone)
	s.dropChores()
	if !drain {
		l.end()
	}
	s.tree.send(l.pid, closeLink{})
}

func (s *server) forgetEnded() {
	var open []<-chan struct{}
	for _, gone := range s.ending {
		select {
		case <-gone:
		default:
			open = append(open, gone)
		}
	}
	s.ending = open
}

func (s *server) established(m established) {
	if m.link != s.link {
		return
	}
	s.link.conn, s.link.info = m.conn, m.conn.Info()
	s.memory = s.link.info.Memory
	s.setListing(m.listing)
	s.loan.declined = true
	s.lend()
	s.step(lifecycle.Event{Kind: lifecycle.Connected})
	s.resubscribe()
	s.listsChanged(s.link)
}

// failed reports the end of the current link to the machine.
func (s *server) failed(err error) {
	f := s.blame(err)
	s.step(lifecycle.Event{Kind: lifecycle.Failed, Class: f.Class, TimedOut: errors.Is(err, errConnectTimeout), RetryAfter: f.RetryAfter})
}

// blame records why the current link is ending.
func (s *server) blame(err error) failure.Error {
	f := failure.Of(err)
	s.fault = &f
	if s.link != nil {
		s.link.fault = &f
	}
	return f
}

func (s *server) probe(effect lifecycle.Effect) {
	h, l := s.handle, s.link
	h.tree.tasks.run(func() {
		ctx, cancel := context.WithTimeout(l.life, effect.Timeout)
		defer cancel()
		err := l.conn.Probe(ctx)
		if err != nil && ctx.Err() != nil {
			err = fmt.Errorf("it answered nothing for %v%s", effect.Timeout, h.lastWords())
		}
		h.send(probed{link: l, probe: effect.Probe, err: err})
	})
}

func (s *server) probed(m probed) {
	if m.link != s.link {
		return
	}
	ev := lifecycle.Event{Kind: lifecycle.Probed, Probe: m.probe, OK: m.err == nil}
	if m.err != nil && s.machine.Awaits(m.probe) {
		f := s.blame(m.err)
		ev.Class, ev.RetryAfter = f.Class, f.RetryAfter
	}
	s.step(ev)
	m.link.expireLists(s.now)
}

func (s *server) restart() {
	if s.link != nil {
		s.link.fault = &failure.Error{Err: errors.New("the server was restarted on request")}
	}
	s.step(lifecycle.Event{Kind: lifecycle.Restart})
}
