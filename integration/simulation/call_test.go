package simulation

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv/jsontest"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

func clients() []string { return []string{"ann", "bob"} }

func callerOf(id string) messages.Caller {
	return messages.Caller{ID: id, Dir: "/" + id, Capabilities: []byte(`{"elicitation":{}}`)}
}

// A call is one tool call. Its token is in its arguments, so that whatever the
// server does or says can be traced to it.
type call struct {
	world                *world
	backend              *backend
	token, profile, tool string
	request              messages.Request
	// patience is when the caller gives up, or zero.
	patience time.Duration
	// thinking is how long its person takes over a question.
	thinking   time.Duration
	asksPerson bool
	// limit is the longest that it may take.
	limit time.Duration

	// follows is the call that its caller pipelined before it, or nil.
	follows *call

	// The world's lock guards the rest.
	// configs counts the changes of config before it began.
	configs           int
	answeredAt        time.Time
	began             time.Time
	answered          bool
	err               error
	arrivals, effects int
	// arrival is its place among the calls that have reached a server, or zero.
	arrival int
}

func (w *world) anyTool() string {
	if w.chance(8) {
		return pick(w, "die", "wedge", "grow", "touch", "fail", "missing")
	}
	return pick(w, "echo", "effect", "effect", "peek", "sleep", "ask")
}

func (w *world) newCall(b *backend, tool string) *call {
	c := &call{world: w, backend: b, profile: w.anyProfile(), tool: tool, limit: b.timeout}
	id := pick(w, clients()...)
	w.mu.Lock()
	c.token = fmt.Sprintf("%s/%s#%d.", c.profile, id, len(w.calls))
	w.calls[c.token] = c
	w.mu.Unlock()

	ms := pick(w, 0, 0, w.span(time.Second), w.span(3*b.timeout)).Milliseconds()
	c.request = messages.Request{
		Server: b.name, Name: tool, Caller: callerOf(id),
		Arguments: fmt.Appendf(nil, `{"text":%q,"ms":%d,"steps":4,"force":true,"ignore_cancel":%v}`, c.token, ms, w.chance(2)),
	}
	if w.chance(2) {
		c.request.Server, c.request.Name = "", b.name+"__"+tool
		if !w.gateway {
			c.request.Name = "mcp__" + c.request.Name
		}
	}
	switch tool {
	case "sleep":
		c.limit = 2 * b.timeout
	case "ask":
		// A modern server's second round has a timeout of its own.
		c.asksPerson, c.thinking = true, pick(w, 0, w.span(2*b.timeout))
		c.limit = 2 * b.timeout
	}
	if w.chance(4) {
		c.patience = w.span(pick(w, time.Second, b.timeout))
	}
	return c
}

func (c *call) run() {
	w, ctx := c.world, c.world.t.Context()
	if c.patience > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.patience)
		defer cancel()
	}
	req := c.request
	req.Caller.Ask, req.Caller.Progress = c.answer, c.progress
	req.Caller.Approve = func(context.Context, messages.Approval) (bool, error) { return true, nil }

	w.mu.Lock()
	c.began, c.configs = time.Now(), w.configs
	w.mu.Unlock()
	w.note("%s calls %s.%s %s, patience %v", c.token, c.backend.name, c.tool, req.Arguments, c.patience)
	result, err := w.system.Profile(c.profile).Do(ctx, req)
	w.note("%s ends: %s %v", c.token, result.Raw, err)

	c.checkResult(result, err)
	w.mu.Lock()
	c.answered, c.answeredAt, c.err = true, time.Now(), err
	late, unearned := c.late(), c.refusedUnearned()
	w.mu.Unlock()
	if unearned {
		w.fail("%s met a breaker that its tool had not earned: %v", c.token, err)
	}
	if late {
		w.fail("%s was answered late, after %v", c.token, time.Since(c.began))
	}
}

// refusedUnearned reports a breaker that is open although neither the call's tool has failed
// three times, nor three tools have. It needs the world's lock.
func (c *call) refusedUnearned() bool {
	if e, ok := errors.AsType[*messages.Error](c.err); !ok || e.Kind != messages.BreakerOpen || c.backend.scope != config.BreakerPerTool {
		return false
	}
	failures := map[string]int{}
	for _, other := range c.world.calls {
		e, _ := errors.AsType[*messages.Error](other.err)
		refused := e != nil && (e.Kind == messages.BreakerOpen || e.Kind == messages.Busy)
		// One that has no answer yet may have failed in this very instant.
		if other.backend == c.backend && !other.began.IsZero() && !refused && (e != nil || other.tool == "fail" || other.tool == "ask" || !other.answered) {
			failures[other.tool]++
		}
	}
	return failures[c.tool] < 3 && len(failures) < 3
}

// late needs the world's lock.
func (c *call) late() bool {
	took := time.Since(c.began)
	return took > c.limit || c.patience > 0 && took > c.patience
}

func (c *call) checkResult(result messages.Result, err error) {
	if err != nil {
		if e, ok := errors.AsType[*messages.Error](err); !ok || e.Cause == "" {
			c.world.fail("%s got an error that explains nothing: %#v", c.token, err)
		}
		return
	}
	own := true
	switch text := result.Text(); c.tool {
	case "echo":
		own = text == string(c.request.Arguments)
	case "sleep", "fail":
		own = text == c.token
	case "effect", "peek":
		own = text == "done"
	case "ask":
		own = !strings.Contains(text, "accept") || strings.Contains(text, c.token)
	}
	if !own || result.Server != c.backend.name {
		c.world.fail("%s got another's result: %s", c.token, result.Raw)
	}
}

func (c *call) progress(p messages.Progress) {
	if p.Message != c.token {
		c.world.fail("%s got the progress of %s", c.token, p.Message)
	}
}

// answer takes a question. Calls of one client may get each other's. A call that has timed
// out no longer owns any, and within its profile neither does one that was cancelled a grace ago.
func (c *call) answer(ctx context.Context, q messages.Question) (json.RawMessage, error) {
	w, token := c.world, jsontest.Get(q.Params, "message").Str
	w.mu.Lock()
	owner := w.calls[token]
	stale := owner.answered && (time.Since(owner.began) >= owner.backend.timeout || owner.profile == c.profile && time.Since(owner.answeredAt) >= time.Second)
	c.limit += owner.thinking
	w.mu.Unlock()
	if !stale && (owner.profile != c.profile || owner.request.Caller.ID != c.request.Caller.ID) {
		w.fail("%s got the question of %s", c.token, token)
	}
	select {
	case <-time.After(owner.thinking):
		return fmt.Appendf(nil, `{"action":"accept","content":{"colour":%q}}`, token), nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
