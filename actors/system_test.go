package actors_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

func TestAddAndRemove(t *testing.T) {
	setup{}.run(t, func(r *rig) {
		ctx := r.t.Context()
		r.fails(r.Add(ctx, r.entry), messages.InvalidConfig)
		r.fails(r.Add(ctx, config.Server{Name: "empty"}), messages.InvalidConfig)
		r.must(r.Add(ctx, config.Server{Name: "t", Command: "unused"}))
		_, err := r.Call(ctx, "mcp__t__echo", nil)
		r.must(err)

		running, queued := r.begin(request("sleep", `{"ms":1000}`)), r.begin(request("effect", `{}`))
		r.must(r.Remove(ctx, "s"))
		r.fails(queued.wait(), messages.UnknownServer)
		r.must(running.wait())
		r.fails(r.Remove(ctx, "s"), messages.UnknownServer)
		equal(r, "the server left", r.status().Server, "t")
	})
}

func TestRestartFailsTheRunningCallAndServesTheQueue(t *testing.T) {
	setup{}.run(t, func(r *rig) {
		running, queued := r.begin(request("sleep", `{"ms":1000}`)), r.begin(request("echo", `{}`))
		r.must(r.Restart(r.t.Context(), "s"))
		equal(r, "cause", r.fails(running.wait(), messages.OutcomeUnknown).Cause, "the server was restarted on request")
		r.must(queued.wait())
		equal(r, "time taken", queued.took, 0)
		equal(r, "starts", r.starts(), 2)
	})
}

func TestApplyReplacesAServerOnlyWhenItsIdentityChanges(t *testing.T) {
	setup{}.run(t, func(r *rig) {
		r.apply("", func(s *config.Server) { s.Tools.Include = []string{"sleep", "echo"} })
		equal(r, "tools", len(r.Catalog().Tools), 2)
		equal(r, "starts", r.starts(), 1)

		running, queued := r.begin(request("sleep", `{"ms":1000}`)), r.begin(request("echo", `{}`))
		r.apply("", anotherCommand)
		equal(r, "starts while the old one finishes", r.starts(), 1)
		r.must(errors.Join(running.wait(), queued.wait()))
		equal(r, "starts", r.starts(), 2)
	})
}

func TestProfilesShareAServerAndKeepTheirOwnFilters(t *testing.T) {
	setup{}.run(t, func(r *rig) {
		r.apply("work", func(s *config.Server) { s.Tools.Exclude, s.Policy.IdleTimeout = []string{"echo"}, time.Minute })
		work := r.Profile("work")
		_, err := work.Do(r.t.Context(), request("echo", `{}`))
		r.fails(err, messages.UnknownName)
		r.text("echo")

		r.must(r.RemoveProfile(r.t.Context(), "default"))
		_, err = work.Do(r.t.Context(), request("counter", `{}`))
		r.must(err)
		equal(r, "starts", r.starts(), 1)
		time.Sleep(time.Minute)
		synctest.Wait()
		equal(r, "state under the remaining profile's policy", work.Status()[0].State, messages.Idle)
	})
}

func TestShutdownLetsRunningCallsFinishWithinTheDrainTimeout(t *testing.T) {
	withPolicy(config.Policy{MaxConcurrentCalls: 2}).parallel().run(t, func(r *rig) {
		short, long := r.begin(request("sleep", `{"ms":5000}`)), r.begin(request("sleep", `{"ms":60000}`))
		queued := r.begin(request("effect", `{}`))
		r.must(r.Shutdown(r.t.Context()))
		r.must(short.wait())
		r.fails(long.wait(), messages.OutcomeUnknown)
		r.fails(queued.wait(), messages.Closed)
		equal(r, "times taken", [2]time.Duration{queued.took, long.took}, [2]time.Duration{0, 10 * time.Second})
		r.fails(r.Add(r.t.Context(), r.entry), messages.Closed)
	})
}

func TestShutdownEndsWithItsContext(t *testing.T) {
	setup{}.run(t, func(r *rig) {
		p := r.begin(request("sleep", `{"ms":60000}`))
		ctx, cancel := context.WithTimeout(r.t.Context(), time.Second)
		defer cancel()
		r.must(r.Shutdown(ctx))
		r.fails(p.wait(), messages.OutcomeUnknown)
		equal(r, "time taken", p.took, time.Second)
	})
}

func TestEventsBeginWithThePresentAndEndWithTheSystem(t *testing.T) {
	setup{}.run(t, func(r *rig) {
		events, others := r.Events(r.t.Context()), r.Profile("work").Events(r.t.Context())
		r.text("echo")
		r.server.Crash()
		synctest.Wait()
		r.must(r.Close())
		var got []string
		for ev := range events {
			got = append(got, fmt.Sprint(ev.Kind, " ", ev.State))
		}
		equal(r, "events", strings.Join(got, ", "), "state ready, proven ready, state connecting, state ready, state stopped")
		equal(r, "another profile's events", len(others), 0)
	})
}

func TestASlowSubscriberIsToldWhatItMissed(t *testing.T) {
	withPolicy(config.Policy{BreakerScope: config.BreakerPerServer, BreakerThreshold: 1, BreakerCooldown: time.Second}).run(t, func(r *rig) {
		events := r.Events(r.t.Context())
		for len(events) < cap(events) {
			r.text("fail")
			time.Sleep(2 * time.Second)
		}
		r.text("echo")
		for len(events) > 0 {
			<-events
		}
		r.text("fail")
		if ev := <-events; ev.Missed == 0 {
			r.t.Errorf("event = %+v", ev)
		}
	})
}

// logged returns a logger, and the messages that it has logged at that level or above.
func logged(level zerolog.Level) (zerolog.Logger, *record[string]) {
	lines := new(record[string])
	hook := zerolog.HookFunc(func(_ *zerolog.Event, _ zerolog.Level, message string) { lines.add(message) })
	return zerolog.New(io.Discard).Level(level).Hook(hook), lines
}

func TestAServerThatStaysDownIsLoggedOnce(t *testing.T) {
	logger, lines := logged(zerolog.InfoLevel)
	setup{opts: actors.Options{Logger: logger}}.run(t, func(r *rig) {
		cure, err := r.server.Inject(faults.Fault{Kind: faults.Crash})
		r.must(err)
		r.server.Crash()
		time.Sleep(6 * time.Hour)
		cure()
		time.Sleep(time.Hour)
		all := lines.all()
		equal(r, "the end of the log", strings.Join(all[slices.Index(all, "parked (transient)"):], ", "), "parked (transient), revived")
	})
}

func TestFloodsAreNotLoggedWithoutBound(t *testing.T) {
	logger, lines := logged(zerolog.WarnLevel)
	setup{opts: actors.Options{Logger: logger}}.faulty("notification-flood:count=1500,text=notifications/message").run(t, func(r *rig) {
		r.text("echo")
		equal(r, "a burst of lines", len(lines.all()), 100)
	})
	logger, lines = logged(zerolog.WarnLevel)
	setup{opts: actors.Options{Logger: logger}}.remote().faulty("http-status:method=resources/read").run(t, func(r *rig) {
		for range 20 {
			_, err := r.Do(r.t.Context(), messages.Request{Method: messages.ReadResource, Server: "s", Name: "faults://note"})
			r.fails(err, messages.OutcomeUnknown)
		}
		equal(r, "warnings of suspicion", len(lines.all()), 1)
	})
}

func TestAPanicOverAReplyStillAnswersItsCaller(t *testing.T) {
	var once atomic.Bool
	logger := zerolog.New(io.Discard).Hook(zerolog.HookFunc(func(_ *zerolog.Event, _ zerolog.Level, message string) {
		if message == string(messages.Proved) && !once.Swap(true) {
			panic("the host's logger")
		}
	}))
	setup{opts: actors.Options{Logger: logger}}.run(t, func(r *rig) {
		_, err := r.call("effect", `{}`)
		r.fails(err, messages.OutcomeUnknown)
		synctest.Wait()
		r.text("echo")
	})
}

func TestASuggestionGoesByTheToolsOwnName(t *testing.T) {
	setup{script: faults.Script{Tools: []string{"echo", "die"}}}.run(t, func(r *rig) {
		for name, want := range map[string]string{
			"mcp__s__ecko": "Did you mean mcp__s__echo?",
			"echo":         "Did you mean mcp__s__echo?",
			"mcp__s__run":  "List the tools to see their names.",
		} {
			_, err := r.Call(r.t.Context(), name, nil)
			equal(r, "advice for "+name, r.fails(err, messages.UnknownName).Next, want)
		}
	})
}
