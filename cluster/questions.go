package cluster

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A question goes to the caller's node on the call's own stream. Its answer comes
// back as a request, and a last frame withdraws it, answered or not.
type question struct {
	ID     string          `json:"id"`
	Method string          `json:"method"`
	Params json.RawMessage `json:"params,omitempty"`
}

type answer struct {
	ID      string             `json:"id"`
	Result  json.RawMessage    `json:"result,omitempty"`
	RPC     *messages.RPCError `json:"rpc,omitempty"`
	Failure string             `json:"failure,omitempty"`
}

// questions are those that an owner is waiting for answers to.
type questions struct {
	mu   sync.Mutex
	open map[string]chan *answer
}

// ask puts a question to the caller at the other end of out.
func (qs *questions) ask(ctx context.Context, out *responder, q messages.Question) (json.RawMessage, error) {
	id, answered := rand.Text(), make(chan *answer, 1)
	qs.mu.Lock()
	if qs.open == nil {
		qs.open = map[string]chan *answer{}
	}
	qs.open[id] = answered
	qs.mu.Unlock()
	defer qs.take(id)

	out.send(frame{Question: &question{ID: id, Method: q.Method, Params: q.Params}})
	defer out.send(frame{Withdrawn: id})
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case a := <-answered:
		switch {
		case a.RPC != nil:
			return nil, a.RPC
		case a.Failure != "":
			return nil, errors.New(a.Failure)
		}
		return a.Result, nil
	}
}

// take returns where a question's answer goes, once.
func (qs *questions) take(id string) chan<- *answer {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	answered := qs.open[id]
	delete(qs.open, id)
	return answered
}

// ask puts an owner's question to the caller, and posts the answer. One that is
// lost on the way times out at the owner, like one that was never given.
func (h *hop) ask(ctx context.Context, q *question) {
	if h.open == nil {
		h.open = map[string]context.CancelFunc{}
	}
	ctx, h.open[q.ID] = context.WithCancel(ctx)
	ask, asked := h.call.Request.Caller.Ask, messages.Question{Server: h.call.Entry.Name, Method: q.Method, Params: q.Params}
	go func() {
		a := &answer{ID: q.ID}
		defer func() {
			if r := recover(); r != nil {
				a.Failure = fmt.Sprintf("the callback panicked: %v", r)
			}
			if s, err := h.node.post(ctx, h.peer, pathAnswer, a); err == nil {
				s.Close()
			}
		}()
		result, err := ask(ctx, asked)
		if rpc, ok := errors.AsType[*messages.RPCError](err); ok {
			a.RPC = rpc
		} else if err != nil {
			a.Failure = err.Error()
		} else {
			a.Result = result
		}
	}()
}
