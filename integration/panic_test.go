//go:build unix

package integration_test

import (
	"context"
	"log/slog"
	"regexp"
	"slices"
	"testing"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/eventstream"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

func actorSystem(t *testing.T) *actor.ActorSystem {
	system := actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) }))
	// The default subscribers log from a goroutine that outlives Shutdown.
	system.EventStream = eventstream.NewEventStream()
	t.Cleanup(system.Shutdown)
	return system
}

// actorsNamed returns the actors whose path matches.
func actorsNamed(system *actor.ActorSystem, pattern string) (pids []*actor.PID) {
	path := regexp.MustCompile(pattern)
	for _, bucket := range system.ProcessRegistry.LocalPIDs.LocalPIDs {
		for _, id := range bucket.Keys() {
			if path.MatchString(id) {
				pids = append(pids, system.NewLocalPID(id))
			}
		}
	}
	return pids
}

func TestAPanicInAnyActorLosesNothingThatMatters(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		actor, path string
		// replaced are the servers whose process does not survive.
		replaced []string
	}{
		{"root", `^hermes-mcp\$[^/]+$`, []string{"a", "b"}},
		{"reaper", `/reaper[^/]*$`, nil},
		{"registry", `/registry[^/]*$`, nil},
		{"server", `/server-a[^/]*$`, []string{"a"}},
	} {
		t.Run(c.actor, func(t *testing.T) {
			t.Parallel()
			system := actorSystem(t)
			a := child(t, "a", faulty("ignore-eof", "ignore-term"))
			h := startWith(t, actors.Options{ActorSystem: system}, a.Server, child(t, "b", faults.Script{}).Server)
			before := map[string]int{"a": h.pid("a"), "b": h.pid("b")}
			events := h.Events(h.ctx)
			ctx, cancel := context.WithCancel(h.ctx)
			defer cancel()
			running := h.begin(ctx, request("a", "effect", forever))
			a.await(t, 1, faults.Effect)
			queued := h.begin(h.ctx, request("a", "echo", ""))

			pids := actorsNamed(system, c.path)
			if len(pids) != 1 {
				t.Fatalf("%s matches %v", c.path, pids)
			}
			system.Root.Send(pids[0], "a message that it does not know")
			contains(t, nextEvent(t, events, messages.Panicked).Cause, "the "+c.actor+" actor panicked")

			if c.replaced == nil {
				cancel()
				wantKind(t, <-running, messages.Cancelled)
			} else {
				wantKind(t, <-running, messages.OutcomeUnknown)
			}
			if err := <-queued; err != nil {
				equal(t, "RetrySafe", wantKind(t, err, messages.Unavailable).RetrySafe, true)
			}
			for server, pid := range before {
				replaced := slices.Contains(c.replaced, server)
				if replaced {
					awaitGone(t, pid)
				}
				h.recovers(server)
				equal(t, server+" was replaced", h.pid(server) != pid, replaced)
			}
			equal(t, "effects", a.count(faults.Effect), 1)

			must(t, h.Add(h.ctx, child(t, "c", faults.Script{}).Server))
			last := []int{h.pid("a"), h.pid("b"), h.pid("c")}
			must(t, h.sys.Close())
			equal(t, "a process is left", slices.ContainsFunc(last, alive), false)
			eventually(t, "the tree to leave the actor system", func() bool { return len(actorsNamed(system, "^hermes-mcp")) == 0 })
		})
	}
}

func nextEvent(t *testing.T, events <-chan messages.Event, kind messages.EventKind) messages.Event {
	t.Helper()
	for ev := range events {
		if ev.Kind == kind {
			return ev
		}
	}
	t.Fatalf("there was no %s event", kind)
	return messages.Event{}
}
