package remote

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"math"
	"net/http"
	"sync"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/budget"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/extension"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// receiptDelay is how long the word that a request has its place in the queue is held
// back. A quick call's result makes the word needless.
const receiptDelay = 2 * time.Millisecond

// A server is the other end of a [Client].
type server struct {
	handler   backend.Handler
	budget    *budget.Budget
	presences presences

	mu sync.Mutex
	// questions are those that wait for an answer, by id.
	questions map[string]chan *answer
}

// NewMux returns a mux that serves h to clients. Whoever can reach it can call any tool.
// What waits for them counts in b. prepare sees each call first.
func NewMux(h backend.Handler, b *budget.Budget, prepare func(*backend.Call)) *http.ServeMux {
	s := &server{handler: h, budget: b, presences: presences{byKey: map[string]presenceCount{}}, questions: map[string]chan *answer{}}
	mux, sending := http.NewServeMux(), budget.New(maxSending, math.MaxInt)
	serve := func(path string, do func(context.Context, *backend.Call, *Responder) (messages.Result, error)) {
		Handle(mux, path, func(ctx context.Context, req *request, out *Responder) {
			call := req.call()
			s.addCallbacks(&call.Request.Caller, req, out)
			if req.Handle {
				call.TaskChanged = func(task extension.Task) { out.offer(&frame{Task: &task}) }
			}
			if req.Notices {
				call.Notified = func(method string, params json.RawMessage) { out.offer(&frame{Notice: &notice{method, params}}) }
			}
			prepare(call)
			out.account = s.account(out, cmp.Or(req.Client.Key, call.Request.Caller.ID))
			call.Client.Budget = out.account
			if req.Client.Connected {
				call.Client.Presence = presence{&s.presences, req.Client.Key}
			}
			s.presences.add(req.Client, 1)
			defer s.presences.add(req.Client, -1)
			res, err := do(ctx, call, out)
			out.finish(ctx, req.Server, lastFrame(call, res, err), sending)
		})
	}
	serve(pathCall, s.do)
	serve(pathWatch, s.watch)
	serve(pathWake, func(ctx context.Context, call *backend.Call, _ *Responder) (messages.Result, error) {
		return messages.Result{}, h.Wake(ctx, call)
	})
	serve(pathRestart, func(ctx context.Context, call *backend.Call, _ *Responder) (messages.Result, error) {
		return messages.Result{}, h.Restart(ctx, call)
	})
	serve(pathRelease, func(ctx context.Context, call *backend.Call, _ *Responder) (messages.Result, error) {
		h.Release(context.WithoutCancel(ctx), call)
		return messages.Result{}, nil
	})
	Handle(mux, pathAnswer, func(_ context.Context, a *answer, _ *Responder) {
		if answered := s.takeQuestion(a.ID); answered != nil {
			answered <- a
		}
	})
	Handle(mux, pathReport, s.report)
	return mux
}

// account is a client's on one connection, so that a node that stalls holds up no call
// that comes by another.
func (s *server) account(out *Responder, key string) *budget.Account {
	return s.budget.Account(out.peer + " " + key)
}

func (s *server) report(ctx context.Context, r *report, out *Responder) {
	if r.Full {
		defer s.account(out, r.Key).Pause()()
	}
	s.presences.add(*r, 1)
	defer s.presences.add(*r, -1)
	out.Send(nil)
	<-ctx.Done()
}

func lastFrame(call *backend.Call, r messages.Result, err error) *frame {
	if e, ok := errors.AsType[*messages.Error](err); ok {
		return &frame{Error: e, Times: &call.Times}
	}
	if err != nil {
		return &frame{Moved: &moved{Extra: call.Request.Extra}}
	}
	return &frame{Result: &result{Raw: r.Raw, IsError: r.IsError, InputRequired: r.InputRequired, Modern: r.Modern}, Times: &call.Times}
}

func (s *server) addCallbacks(c *messages.Caller, req *request, out *Responder) {
	// Progress crosses even if unwanted, since it renews the timeout on both sides.
	c.Progress = func(p messages.Progress) { out.offer(&frame{Progress: p.Raw}) }
	// The person was asked on the other side, and the request says what they let run.
	c.Approve = func(context.Context, messages.Approval) (bool, error) {
		return false, errors.New("the tool is not defined, or not trusted, on its owner as it is where it was called")
	}
	if req.Logs {
		c.Log = func(params json.RawMessage) { out.offer(&frame{Log: params}) }
	}
	if req.Asks {
		c.Ask = func(ctx context.Context, q messages.Question) (json.RawMessage, error) { return s.ask(ctx, q, out) }
	}
}

func (s *server) do(ctx context.Context, call *backend.Call, out *Responder) (messages.Result, error) {
	var receipt *time.Timer
	call.Request.Caller.Waiting = sync.OnceFunc(func() { receipt = time.AfterFunc(receiptDelay, func() { out.Send(nil) }) })
	res, err := s.handler.Do(ctx, call)
	if receipt != nil {
		receipt.Stop()
	}
	return res, err
}

func (s *server) watch(ctx context.Context, call *backend.Call, out *Responder) (messages.Result, error) {
	sub, err := s.handler.Subscribe(ctx, call)
	if err == nil {
		out.Send(frame{Subscribed: true})
		err = sub(func(params json.RawMessage) { out.Send(frame{Updated: params}) })
	}
	return messages.Result{}, err
}

func (s *server) ask(ctx context.Context, q messages.Question, out *Responder) (json.RawMessage, error) {
	id, answered := rand.Text(), make(chan *answer, 1)
	s.mu.Lock()
	s.questions[id] = answered
	s.mu.Unlock()
	defer s.takeQuestion(id)
	out.Send(frame{Question: &question{ID: id, Method: q.Method, Params: q.Params}})
	defer out.Send(frame{Withdrawn: id})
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

// takeQuestion returns where a question's answer goes, once.
func (s *server) takeQuestion(id string) chan<- *answer {
	s.mu.Lock()
	defer s.mu.Unlock()
	answered := s.questions[id]
	delete(s.questions, id)
	return answered
}

// Handle serves a path to [Client.Post].
func Handle[T any](mux *http.ServeMux, path string, serve func(context.Context, *T, *Responder)) {
	mux.HandleFunc("POST "+path, func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength < 0 || r.ContentLength > maxFrame {
			http.Error(w, "the request has no length, or is too large", http.StatusRequestEntityTooLarge)
			return
		}
		var request T
		body := make([]byte, r.ContentLength)
		_, err := io.ReadFull(r.Body, body)
		if err != nil || decode(body, &request) != nil {
			http.Error(w, "the request cannot be read", http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "application/jsonl")
		out := newResponder(w, r.RemoteAddr)
		defer out.close()
		serve(r.Context(), &request, out)
	})
}
