package actors

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/questions"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
	"github.com/hermes-mcp/hermes-mcp/transports"
)

// asked carries a server's question to its actor, which finds whose it is.
type asked struct {
	quiet
	link     *link
	carrier  transports.Exchange
	question *transports.Question
}

func (m asked) abort() { m.question.Answer(nil, unanswerable("the client failed")) }

// owner returns the call that a question or a log message belongs to: the one
// whose stream carried it, or else the only caller that could own it. It returns
// nil where it would have to guess.
func (s *server) owner(l *link, carrier transports.Exchange) *call {
	if c, ok := carrier.(*call); ok {
		if !slices.Contains(s.calls.inFlight, c) {
			return nil
		}
		return c
	}
	if carrier != nil || s.now.Before(l.strangersUntil) {
		return nil
	}
	var owner *call
	for _, c := range s.calls.inFlight {
		switch {
		case c.link != l || c.chore != nil:
		case owner == nil:
			owner = c
		case !sameCaller(owner, c):
			return nil
		}
	}
	for _, c := range s.calls.abandoned {
		if owner != nil && c.link == l && !sameCaller(owner, c) {
			return nil
		}
	}
	return owner
}

func sameCaller(a, b *call) bool {
	return a.caller.ID != "" && a.caller.ID == b.caller.ID && a.profile == b.profile
}

func (s *server) asked(m asked) {
	q := m.question
	if q.Method == messages.ListRoots && len(s.config.Roots) > 0 {
		q.Answer(questions.Roots(s.config.Roots), nil)
		m.link.gaveRoots()
		return
	}
	if q.Method == messages.ListRoots {
		// One caller's roots would replace the directories that all of them use.
		q.Answer(nil, &messages.RPCError{Code: jsonrpc.CodeMethodNotFound, Message: "this client has no roots"})
		return
	}
	c := s.owner(m.link, m.carrier)
	if c == nil {
		s.warn("refused a question that did not belong to exactly one caller: "+q.Method,
			"Ask only while serving a request, and over HTTP on that request's stream.")
		q.Answer(nil, unanswerable("there is no single call that this question could belong to"))
		return
	}

	if c.questions == nil {
		c.questions, c.endQuestions = context.WithCancel(holding(c.ctx, s.handle))
	}
	c.timing().Ask(s.now)
	ctx, cancel := context.WithCancel(c.questions)
	s.tree.tasks.run(func() {
		defer cancel()
		defer context.AfterFunc(q.Context(), cancel)()
		answer, err := c.ask(ctx, q.Method, q.Params)
		q.Answer(answer, err)
		c.to.send((*answered)(c))
	})
}

// answered starts the call's clock again.
func (s *server) answered(c *call) {
	if !c.over {
		c.timing().Answer(s.now)
		s.arm(s.deadline(c))
	}
}

// ask puts a question to the call's caller, or to the host, within the limits of
// the caller's entry.
func (c *call) ask(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error) {
	answer := c.to.tree.callbacks
	if c.caller.Ask != nil {
		answer = c.caller.Ask
	}
	return c.to.questions.Ask(ctx, c.entry, messages.Question{Server: c.to.name, Method: method, Params: params}, answer)
}

func unanswerable(why string) error {
	return &messages.RPCError{Code: jsonrpc.CodeInvalidRequest, Message: why}
}

// heldKey marks the context of a callback whose call is holding that server.
type heldKey struct{ server *handle }

func holding(ctx context.Context, h *handle) context.Context {
	return context.WithValue(ctx, heldKey{h}, true)
}

func holds(ctx context.Context, h *handle) bool { return ctx.Value(heldKey{h}) != nil }
