package remote

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// Lend serves one command that works in dir, until it leaves, which cancels its
// requests. It calls busy for each, and what that returns once it is answered.
func Lend(ctx context.Context, conn io.ReadWriter, view *actors.View, dir string, busy func() (done func())) {
	l := &lender{wire: newWire(conn), view: view, id: "command-" + rand.Text()[:8], dir: dir}
	var w want
	if l.Decode(&w) != nil || l.send(l.loan(ctx, w)) != nil {
		return
	}
	defer view.Release(l.id)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for {
		var o order
		if l.Decode(&o) != nil {
			return
		}
		if o.Request != nil {
			done := busy()
			go func() {
				defer done()
				_ = l.send(l.do(ctx, o.Request)) // the reader finds out if it has left
			}()
		} else {
			l.answered(o)
		}
	}
}

type lender struct {
	*wire
	view    *actors.View
	id, dir string

	asking    sync.Mutex
	questions []chan order
}

func (l *lender) loan(ctx context.Context, w want) (out loan) {
	cfg, same := l.view.Config(), 0
	for i := 0; cfg != nil && i < len(cfg.Servers); i++ {
		s := &cfg.Servers[i]
		if theirs, wanted := w.Servers[s.Name]; wanted && !s.Disabled && theirs == fingerprint(s, l.dir) {
			same++
		}
	}
	if same != len(w.Servers) {
		return out
	}
	c := l.settled(ctx, w)
	for _, status := range l.view.Status() {
		if status.Instance == "" && w.Servers[status.Server] != "" {
			lists, listed := listsOf(c, status.Server)
			out.Servers = append(out.Servers, lent{status, listed, lists})
		}
	}
	return out
}

// settled returns the catalog once it lacks no wanted server that is starting.
func (l *lender) settled(ctx context.Context, w want) *messages.Catalog {
	for limit := time.After(w.Wait); ; {
		changed, c := l.view.Changed(), l.view.Catalog()
		if !slices.ContainsFunc(c.Servers, func(o messages.Offer) bool { return o.Starting && !o.Listed && w.Servers[o.Server] != "" }) {
			return c
		}
		select {
		case <-changed:
		case <-limit:
			return c
		case <-ctx.Done():
			return c
		}
	}
}

func listsOf(c *messages.Catalog, server string) (lists catalog.Raw, listed bool) {
	i := slices.IndexFunc(c.Servers, func(o messages.Offer) bool { return o.Server == server && o.Listed })
	if i < 0 {
		return lists, false
	}
	o := c.Servers[i]
	resource := func(r messages.Resource) (string, json.RawMessage) { return r.Server, r.Raw }
	return catalog.Raw{
		Revision: o.Revision, Info: o.Info, Capabilities: o.Capabilities, Instructions: o.Instructions,
		Tools:     definitions(server, c.Tools, func(t messages.Tool) (string, json.RawMessage) { return t.Server, t.Raw }),
		Prompts:   definitions(server, c.Prompts, func(p messages.Prompt) (string, json.RawMessage) { return p.Server, p.Raw }),
		Resources: definitions(server, c.Resources, resource),
		Templates: definitions(server, c.Templates, resource),
	}, true
}

func definitions[T any](server string, items []T, of func(T) (string, json.RawMessage)) (own []json.RawMessage) {
	for _, item := range items {
		if owner, raw := of(item); owner == server {
			own = append(own, raw)
		}
	}
	return own
}

func (l *lender) do(ctx context.Context, req *request) report {
	caller := messages.Caller{
		ID: l.id, Dir: l.dir, Capabilities: json.RawMessage("{}"),
		Progress: func(p messages.Progress) { _ = l.send(report{Progress: &p}) },
	}
	if req.CanApprove {
		caller.Approve = func(ctx context.Context, a messages.Approval) (bool, error) {
			o, err := l.ask(ctx, report{Approve: &a})
			return o.Approved, err
		}
	}
	if req.CanBeAsked {
		caller.Capabilities = json.RawMessage(`{"elicitation":{"form":{}}}`)
		caller.Ask = func(ctx context.Context, q messages.Question) (json.RawMessage, error) {
			o, err := l.ask(ctx, report{Ask: &q})
			if o.Refusal != nil {
				return nil, o.Refusal
			}
			return o.Answer, err
		}
	}
	result, err := l.view.Do(ctx, messages.Request{Method: req.Method, Server: req.Server, Name: req.Name, Arguments: req.Arguments, Caller: caller})
	if e, failed := errors.AsType[*messages.Error](err); failed {
		plain := *e
		plain.Err = nil
		return report{Error: &plain}
	}
	return report{Result: &result}
}

func (l *lender) ask(ctx context.Context, question report) (order, error) {
	answer := make(chan order, 1)
	l.asking.Lock()
	question.Question, l.questions = len(l.questions), append(l.questions, answer)
	l.asking.Unlock()
	if err := l.send(question); err != nil {
		return order{}, err
	}
	select {
	case o := <-answer:
		return o, nil
	case <-ctx.Done():
		return order{}, ctx.Err()
	}
}

func (l *lender) answered(o order) {
	l.asking.Lock()
	defer l.asking.Unlock()
	if 0 <= o.Question && o.Question < len(l.questions) && len(l.questions[o.Question]) == 0 {
		l.questions[o.Question] <- o
	}
}
