package simulation

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

const watchedURI = "faults://note"

func (w *world) step() {
	steps := []struct {
		weight int
		take   func()
	}{
		{26, w.callOnce}, {4, w.pipeline}, {5, w.callAtOnce}, {3, w.callInARow}, {25, w.wait},
		{10, w.injectFault}, {8, w.cureFault}, {3, w.crash}, {3, w.restart},
		{4, w.reload}, {2, w.edit}, {1, w.removeProfile}, {1, w.release}, {3, w.watch}, {2, w.unwatch},
	}
	n := w.random.IntN(100)
	for _, step := range steps {
		if n -= step.weight; n < 0 {
			step.take()
			return
		}
	}
}

func (w *world) wait() {
	time.Sleep(w.span(pick(w, time.Second, 10*time.Second, time.Minute, 10*time.Minute, 30*time.Minute)))
}

func (w *world) anyBackend() *backend { return pick(w, w.backends...) }

// anyProfile returns a profile that exists.
func (w *world) anyProfile() string { return pick(w, w.system.Profiles()...) }

func (w *world) callOnce() {
	w.callers.Go(w.newCall(w.anyBackend(), w.anyTool()).run)
}

func (w *world) callAtOnce() {
	b := w.anyBackend()
	for range 2 + w.random.IntN(6) {
		w.callers.Go(w.newCall(b, w.anyTool()).run)
	}
}

// pipeline is a caller that sends each call as soon as the last has to wait. Only a serial
// server with one process is sure to begin them in that order.
func (w *world) pipeline() {
	b, profile, id := w.anyBackend(), w.anyProfile(), pick(w, clients()...)
	ordered := b.transport == config.Stdio && b.replicas == 1
	cfg := w.system.Profile(profile).Config()
	if i := slices.IndexFunc(cfg.Servers, func(s config.Server) bool { return s.Name == b.name }); i >= 0 {
		ordered = ordered && !cfg.Servers[i].Parallel && !cfg.Servers[i].Untrusted
	}
	var last *call
	for range 2 + w.random.IntN(10) {
		c, waiting := w.newCall(b, "echo"), make(chan struct{})
		c.profile, c.patience, c.request.Caller = profile, 0, callerOf(id)
		c.request.Caller.Waiting = sync.OnceFunc(func() { close(waiting) })
		if ordered {
			c.follows, last = last, c
		}
		w.callers.Go(func() {
			defer c.request.Caller.Waiting()
			c.run()
		})
		<-waiting
	}
}

// changeConfig notes what may move waiting calls to another queue, in any order.
func (w *world) changeConfig() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.configs++
}

// callInARow is a caller that retries at once, whatever it is told.
func (w *world) callInARow() {
	b, tool := w.anyBackend(), pick(w, "echo", "effect", "die", "fail")
	calls := make([]*call, 12)
	for i := range calls {
		calls[i] = w.newCall(b, tool)
	}
	w.callers.Go(func() {
		for _, c := range calls {
			c.run()
		}
	})
}

func (w *world) injectFault() {
	b := w.anyBackend()
	if w.chance(8) {
		w.note("%s cannot be reached", b.name)
		b.outages.Add(1)
		w.cures = append(w.cures, func() {
			w.note("%s can be reached", b.name)
			b.outages.Add(-1)
		})
		return
	}
	f := w.anyFault(b)
	remove, err := b.server.Inject(f)
	if err != nil {
		w.t.Fatal(err)
	}
	w.note("%s gets %v", b.name, f)
	w.cures = append(w.cures, func() {
		w.note("%s loses %v", b.name, f)
		remove()
	})
}

func (w *world) anyFault(b *backend) faults.Fault {
	if w.chance(6) {
		return pick(w,
			faults.Fault{Kind: faults.Crash},
			faults.Fault{Kind: faults.Crash, After: w.span(4 * time.Minute)},
			faults.Fault{Kind: faults.SlowStart, Delay: w.span(90 * time.Second)},
			faults.Fault{Kind: faults.Flap},
			faults.Fault{Kind: faults.CursorLoop},
		)
	}
	choices := []faults.Fault{
		{Kind: faults.CrashBefore}, {Kind: faults.CrashDuring}, {Kind: faults.CrashAfter, Delay: w.span(time.Second)},
		{Kind: faults.Freeze, Delay: w.span(5 * time.Minute)}, {Kind: faults.Latency, Jitter: w.span(2 * time.Minute)},
		{Kind: faults.Drop}, {Kind: faults.Repeat}, {Kind: faults.Cut}, {Kind: faults.Garble}, {Kind: faults.Refuse},
		{Kind: faults.Mute}, {Kind: faults.Noise},
	}
	if b.transport == config.Stdio {
		choices = append(choices, faults.Fault{Kind: faults.Freeze})
	} else {
		choices = append(choices, []faults.Fault{
			{Kind: faults.Reset}, {Kind: faults.ResetAfter}, {Kind: faults.ExpireSession}, {Kind: faults.ExpireSession},
			{Kind: faults.HTTPStatus, Status: pick(w, 401, 403, 404, 500, 503)},
			{Kind: faults.HTTPStatus, Status: 429, Delay: w.span(time.Minute)},
		}...)
	}
	if w.chance(12) {
		return faults.Fault{Kind: faults.NotificationFlood, Count: 20, Text: pick(w, "", "notifications/message")}
	}
	f := pick(w, choices...)
	f.Method = pick(w, "tools/call", "tools/call", "tools/call", "*", "tools/list")
	f.Probability, f.Times = pick(w, 0.1, 0.5, 1), pick(w, 0, 1, 3, 20)
	return f
}

func (w *world) cureFault() {
	if len(w.cures) > 0 {
		i := w.random.IntN(len(w.cures))
		w.cures[i]()
		w.cures = slices.Delete(w.cures, i, i+1)
	}
}

func (w *world) crash() {
	b := w.anyBackend()
	w.note("%s crashes", b.name)
	b.server.Crash()
}

func (w *world) restart() {
	profile, b, times := w.anyProfile(), w.anyBackend(), pick(w, 1, 1, 1, 100)
	w.note("restart %s/%s %d times", profile, b.name, times)
	for range times {
		w.expect(w.system.Profile(profile).Restart(w.t.Context(), b.name), messages.UnknownServer, messages.Unavailable)
	}
}

func (w *world) reload() {
	cfg := w.newConfig(pick(w, w.profiles...))
	w.changeConfig()
	w.note("apply %s", cfg.Profile)
	for _, s := range cfg.Servers {
		w.noteEntry(&s)
	}
	for _, b := range w.backends {
		b.forgetStarts()
	}
	w.expect(w.system.Apply(w.t.Context(), cfg))
}

func (w *world) noteEntry(s *config.Server) {
	p := &s.Policy
	w.note("  %s %v%s parallel=%v untrusted=%v disabled=%v queue=%d idle=%v lifetime=%v cooldown=%v wait=%v",
		s.Name, s.Args, s.URL, s.Parallel, s.Untrusted, s.Disabled, p.MaxQueuedCalls, p.IdleTimeout, p.MaxLifetime, p.CooldownInitial, p.ReconnectWait)
}

func (w *world) edit() {
	profile, b := w.anyProfile(), w.anyBackend()
	view := w.system.Profile(profile)
	b.forgetStarts()
	w.changeConfig()
	if w.chance(2) {
		w.note("remove %s/%s", profile, b.name)
		w.expect(view.Remove(w.t.Context(), b.name), messages.UnknownServer)
	}
	if entry := b.newEntry(profile); !w.chance(4) {
		w.note("add to %s", profile)
		w.noteEntry(&entry)
		w.expect(view.Add(w.t.Context(), entry), messages.InvalidConfig)
	}
}

func (w *world) removeProfile() {
	w.note("remove profile %s", w.profiles[1])
	w.expect(w.system.RemoveProfile(w.t.Context(), w.profiles[1]), messages.UnknownServer)
}

func (w *world) release() {
	id := pick(w, clients()...)
	w.changeConfig()
	w.note("%s leaves", id)
	for _, b := range w.backends {
		b.forgetStarts()
	}
	for _, watch := range w.watches {
		if watch.caller.ID == id {
			watch.end()
		}
	}
	w.system.Release(id)
}

// A watch is a subscription that is live from when Watch agrees until ctx ends.
type watch struct {
	profile string
	backend *backend
	caller  messages.Caller
	ctx     context.Context
	end     context.CancelFunc
	agreed  atomic.Bool
	updates atomic.Int64
}

func (w *world) watch() {
	s := &watch{profile: w.anyProfile(), backend: w.anyBackend(), caller: callerOf(pick(w, clients()...))}
	s.ctx, s.end = context.WithCancel(w.t.Context())
	w.watches = append(w.watches, s)
	w.callers.Go(func() {
		err := w.system.Profile(s.profile).Watch(s.ctx, s.backend.name, watchedURI, s.caller, func(json.RawMessage) { s.updates.Add(1) })
		w.note("%s watches %s/%s: %v", s.caller.ID, s.profile, s.backend.name, err)
		s.agreed.Store(err == nil)
	})
}

func (w *world) unwatch() {
	if len(w.watches) > 0 {
		s := pick(w, w.watches...)
		w.note("%s stops watching %s/%s", s.caller.ID, s.profile, s.backend.name)
		s.end()
	}
}
