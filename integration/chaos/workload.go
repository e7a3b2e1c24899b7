package chaos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// numbered puts a call's tag, which is a number that no other has, in place of {{call}}.
func numbered(text, tag string) string { return strings.ReplaceAll(text, "{{call}}", tag) }

// A call is one that the workload made, as its caller saw it.
type call struct {
	// Server and Spec are indexes, the second of its [[call]].
	Server, Spec    int
	Tag, Tool, Args string
	ReadOnly        bool
	Start           time.Time
	Took            time.Duration
	Progressed      bool

	// Lost is a call that never returned.
	Lost bool
	// Digest is that of the result, if there was one.
	Digest    string
	ToolError bool
	// Mismatch says how the result differs from what is expected. Excerpt is its start, if it
	// does or is an error.
	Mismatch, Excerpt string
	// Err is nil without an error, and has no Kind if that was of another type.
	Err *messages.Error
}

func (c *call) end() time.Time { return c.Start.Add(c.Took) }

func (c *call) failedAs(kinds ...messages.ErrorKind) bool {
	return c.Err != nil && slices.Contains(kinds, c.Err.Kind)
}

func (c *call) succeeded() bool { return c.Digest != "" && !c.ToolError }

// complaint says why a call did not succeed.
func (c *call) complaint() string {
	if c.Err != nil {
		cause, _, _ := strings.Cut(c.Err.Cause, stderrFollows)
		return fmt.Sprintf("%s: %s", c.Err.Kind, cause)
	}
	return cmp.Or(c.Excerpt, c.outcome())
}

// answered reports whether the server's own answer, good or bad, reached the caller.
func (c *call) answered() bool { return c.Digest != "" || c.failedAs(messages.Rejected) }

// failed reports whether the call got no answer, though its caller waited.
func (c *call) failed() bool { return !c.answered() && !c.failedAs(messages.Cancelled) }

// A target is one tool of one server.
type target struct {
	*callSpec
	server, spec int
	// upTo is the sum of the weights of this target and those before it.
	upTo int
	// tool is its definition, once the server has listed it.
	tool atomic.Pointer[messages.Tool]
}

// A workload is the callers of a run.
type workload struct {
	*run
	targets []*target
	callers sync.WaitGroup
	// pending holds each caller's call in flight, and answeredAt when the latest
	// call that each server answered was made.
	pending    []atomic.Pointer[call]
	answeredAt []atomic.Pointer[time.Time]
}

// newWorkload refuses a tool that its server, being up, does not offer.
func newWorkload(r *run) (*workload, error) {
	w := &workload{
		run:     r,
		pending: make([]atomic.Pointer[call], r.spec.Callers), answeredAt: make([]atomic.Pointer[time.Time], len(r.stage.servers)),
	}
	catalog, total := r.sys.Catalog(), 0
	for i := range r.spec.Calls {
		c := &r.spec.Calls[i]
		for n, s := range r.stage.servers {
			if !matches(c.Server, s.entry.Name) {
				continue
			}
			var tools []string
			for _, tool := range catalog.Tools {
				if tool.Server == s.entry.Name {
					tools = append(tools, tool.Original)
				}
			}
			listed := slices.ContainsFunc(catalog.Servers, func(o messages.Offer) bool { return o.Server == s.entry.Name && o.Listed })
			if listed && !slices.Contains(tools, c.Tool) {
				return nil, badScenario(r.spec.Name, fmt.Errorf("server %q offers no tool %q; %s", s.entry.Name, c.Tool, hint(c.Tool, tools)))
			}
			total += *cmp.Or(c.Weight, new(1))
			w.targets = append(w.targets, &target{callSpec: c, server: n, spec: i, upTo: total})
		}
	}
	return w, nil
}

// start sets the callers off, and returns the function that stops them. That lets
// their calls end by themselves, and records those that do not.
func (w *workload) start(ctx context.Context) (finish func()) {
	calling, stopCalling := context.WithCancel(ctx)
	for n := range w.pending {
		if len(w.targets) > 0 {
			w.callers.Go(func() { w.caller(ctx, calling, n) })
		}
	}
	return func() {
		stopCalling()
		var longest time.Duration
		for _, s := range w.stage.servers {
			longest = max(longest, s.entry.Policy.MaxTimeout)
		}
		done := make(chan struct{})
		go func() {
			w.callers.Wait()
			close(done)
		}()
		select {
		case <-done:
		case <-time.After(longest + lateness):
		}
		for n := range w.pending {
			if lost := w.pending[n].Swap(nil); lost != nil {
				w.calls.add(*lost)
			}
		}
	}
}

func (w *workload) caller(ctx, calling context.Context, n int) {
	random := rand.New(rand.NewPCG(w.seed, uint64(n)+1))
	for serial := n + 1; calling.Err() == nil; serial += len(w.pending) {
		draw := random.IntN(w.targets[len(w.targets)-1].upTo) + 1
		i, _ := slices.BinarySearchFunc(w.targets, draw, func(t *target, draw int) int { return cmp.Compare(t.upTo, draw) })
		t, tag := w.targets[i], strconv.Itoa(serial)

		c := call{Server: t.server, Spec: t.spec, Tag: tag, Tool: t.Tool, Start: time.Now()}
		c.Args = numbered(cmp.Or(string(t.Args), "{}"), tag)
		lost := c
		lost.Lost = true
		w.pending[n].Store(&lost)
		w.do(ctx, t, &c)
		if w.pending[n].Swap(nil) == nil {
			return // It has been given up for lost.
		}
		w.calls.add(c)
		if w.tally.calls.Add(1); c.failed() {
			w.tally.failures.Add(1)
		} else if c.answered() {
			w.answeredAt[t.server].Store(&lost.Start)
		}
		wait.Sleep(calling, time.Duration(w.spec.Pause))
	}
}

func (w *workload) do(ctx context.Context, t *target, c *call) {
	if t.GiveUp > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Duration(t.GiveUp))
		defer cancel()
	}
	w.readOnly(t) // A call that parks the server takes its tools off the list.
	result, err := w.sys.Do(ctx, messages.Request{
		Server: w.stage.servers[t.server].entry.Name, Name: t.Tool, Arguments: []byte(c.Args),
		Meta: fmt.Appendf(nil, `{%q:%q}`, faults.TagKey, c.Tag),
		Caller: messages.Caller{
			Progress: func(messages.Progress) { c.Progressed = true },
			// Naming a tool in the scenario approves it.
			Approve: func(context.Context, messages.Approval) (bool, error) { return true, nil },
			// A further round would reach the server as a second call.
			TakesInputRequired: true,
		},
	})
	c.Took, c.ReadOnly = time.Since(c.Start), w.readOnly(t)
	if result.Raw != nil {
		c.Digest, c.ToolError = faults.Digest(result.Raw), result.IsError
		c.Mismatch = t.Result.mismatch(result, c.Tag)
		if c.ToolError || c.Mismatch != "" {
			// Secrets go first, since half of one would not be recognised later.
			c.Excerpt = fmt.Sprintf("%.200s", w.stage.secrets().String(result.Text()))
		}
	}
	if typed, ok := errors.AsType[*messages.Error](err); ok {
		c.Err = new(*typed)
		c.Err.Err = nil // An interface cannot be spooled.
	} else if err != nil {
		c.Err = &messages.Error{Cause: err.Error()}
	}
}

func (w *workload) readOnly(t *target) bool {
	if t.tool.Load() == nil {
		for _, tool := range w.sys.Catalog().Tools {
			if tool.Server == w.stage.servers[t.server].entry.Name && tool.Original == t.Tool {
				t.tool.Store(&tool)
			}
		}
	}
	tool := t.tool.Load()
	return tool != nil && tool.ReadOnly
}

// ailing says, for each server, why it has not recovered since a time, or nothing if it has.
func (w *workload) ailing(since time.Time) []string {
	why := make([]string, len(w.stage.servers))
	for n, status := range w.sys.Status() {
		called := slices.ContainsFunc(w.targets, func(t *target) bool { return t.server == n })
		switch at := w.answeredAt[n].Load(); {
		case status.State != messages.Ready && status.State != messages.Draining && status.State != messages.Idle:
			why[n] = strings.TrimSuffix(fmt.Sprintf("it is %s: %s", status.State, status.Error), ": ")
		case status.Suspect:
			why[n] = "it is suspect"
		case called && (at == nil || at.Before(since)):
			why[n] = "it has answered no call"
		}
	}
	return why
}
