// Package actorsys is what every actor of one tree uses: Proto.Actor, the log, the
// events, and goroutines that are recovered and waited for.
package actorsys

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/eventstream"
	"github.com/rs/zerolog"

	"github.com/hermes-mcp/hermes-mcp/actors/internal/events"
	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A System is safe for concurrent use.
type System struct {
	Root   *actor.RootContext
	Log    zerolog.Logger
	Events events.Hub
	// Tasks has every goroutine that the tree starts, so that Close can wait for them.
	Tasks task.Group
	// Closing ends when the tree stops taking calls, by a call of BeginClosing.
	Closing      context.Context
	BeginClosing context.CancelFunc

	own *actor.ActorSystem // nil if the host brought one
}

// New returns a System on the host's actor system, or on a new one if that is nil.
func New(host *actor.ActorSystem, log zerolog.Logger) *System {
	s := &System{Log: log}
	if host == nil {
		s.own = newActorSystem(log)
	}
	s.Root = cmp.Or(host, s.own).Root
	s.Tasks.Panicked = func(p *task.PanicError) { s.ReportPanic("a goroutine", p) }
	s.Closing, s.BeginClosing = context.WithCancel(context.Background())
	return s
}

func newActorSystem(logger zerolog.Logger) *actor.ActorSystem {
	log := slog.New(zerolog.NewSlogHandler(logger.Level(max(logger.GetLevel(), zerolog.WarnLevel))))
	system := actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return log }))
	// The stream's subscribers only log restarts, which we report ourselves, and
	// dead letters, on a goroutine that would outlive Close.
	system.EventStream = eventstream.NewEventStream()
	// The table of actors is made for millions. Its empty buckets would be 2.6 MiB, over a
	// third of an idle gateway's heap.
	table := system.ProcessRegistry.LocalPIDs
	for _, bucket := range table.LocalPIDs[1:] {
		if !bucket.IsEmpty() {
			table.LocalPIDs[0].MSet(bucket.Items())
		}
	}
	table.LocalPIDs = slices.Clone(table.LocalPIDs[:1])
	return system
}

// Close shuts down the actor system, unless it is the host's.
func (s *System) Close() {
	if s.own != nil {
		s.own.Shutdown()
	}
}

// A Message is what the tree's own actors send. One that finds its actor gone is
// normal, and may hold secrets, so it stays out of the dead-letter log.
type Message interface{ IgnoreDeadLetterLogging() }

// Quiet makes a type that embeds it a [Message].
type Quiet struct{}

// IgnoreDeadLetterLogging implements [Message].
func (Quiet) IgnoreDeadLetterLogging() {}

// Send never blocks.
func (s *System) Send(to *actor.PID, m Message) { s.Root.Send(to, m) }

// Props keeps one value across restarts, so an actor decides for itself, on
// Restarting, what to forget.
func Props(a actor.Actor, opts ...actor.PropsOption) *actor.Props {
	return actor.PropsFromProducer(func() actor.Actor { return a }, opts...)
}

// Unexpected handles what an actor has no case for. Only the tree talks to these
// actors, so anything but a message of Proto.Actor's is a bug, and panics.
func Unexpected(msg any) {
	switch msg.(type) {
	case *actor.Started, *actor.Restarting, *actor.Stopping, *actor.Stopped, *actor.Terminated:
	default:
		panic(fmt.Sprintf("unexpected message %T", msg))
	}
}

// A PanicReporter logs a panic with its stack, and publishes an event. what names
// the code that panicked.
type PanicReporter interface {
	ReportPanic(what string, p *task.PanicError)
}

// ReportPanic reports a panic that belongs to no server.
func (s *System) ReportPanic(what string, p *task.PanicError) { s.ReportPanicTo("", what, p) }

// ReportPanicTo is ReportPanic for one profile, or for all if it is empty.
func (s *System) ReportPanicTo(profile, what string, p *task.PanicError) {
	cause, line := fmt.Sprintf("%s panicked: %v", what, p.Value), s.Log.Error()
	if profile != "" {
		line = line.Str("profile", profile)
	}
	line.Bytes("stack", p.Stack).Msg(cause)
	s.Events.Publish(profile, messages.Event{Time: time.Now(), Kind: messages.Panicked, Cause: cause})
}

// Guard is deferred by every Receive. It reports a panic with its stack, which the
// mailbox would drop, and passes it on to the supervisor. If the message has a method
// Abort, that tells the sender who is waiting for it.
func Guard(msg any, name string, reporter PanicReporter) {
	r := recover()
	if r == nil {
		return
	}
	reporter.ReportPanic(name, &task.PanicError{Value: r, Stack: debug.Stack()})
	switch msg := msg.(type) {
	case *actor.Restarting, *actor.Stopping, *actor.Stopped:
		return // A panic here would undo the stop, or restart for ever.
	case interface{ Abort() }:
		msg.Abort()
	}
	panic(name + " panicked") // The value may hold secrets, and Proto.Actor logs it.
}
