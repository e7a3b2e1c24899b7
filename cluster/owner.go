package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/placement"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// receiptDelay is how long an owner holds back word that a request has its place
// in the queue. A quick call's result makes the word needless.
const receiptDelay = 2 * time.Millisecond

// crossedKey marks the context of a request that came from another node.
type crossedKey struct{}

func hasCrossed(ctx context.Context) bool { return ctx.Value(crossedKey{}) != nil }

// handler serves other nodes. TLS has established that they are.
func (n *Node) handler() http.Handler {
	mux := http.NewServeMux()
	handle(mux, pathFeed, func(ctx context.Context, _ *order, out *responder) *frame {
		n.feed(ctx, out)
		return nil
	})
	handle(mux, pathCall, n.serveCall)
	handle(mux, pathWatch, n.serveWatch)
	handle(mux, pathWake, func(ctx context.Context, o *order, _ *responder) *frame {
		return outcome(messages.Result{}, n.tree.Wake(ctx, o.Profile, o.Server), o)
	})
	handle(mux, pathRestart, func(ctx context.Context, o *order, _ *responder) *frame {
		return outcome(messages.Result{}, n.sys.Profile(o.Profile).Restart(ctx, o.Server), o)
	})
	handle(mux, pathRelease, func(_ context.Context, o *order, _ *responder) *frame {
		n.tree.Release(o.Caller)
		return nil
	})
	handle(mux, pathAnswer, func(_ context.Context, a *answer, _ *responder) *frame {
		if answered := n.questions.take(a.ID); answered != nil {
			answered <- a
		}
		return nil
	})
	self := n.fullName(n.opts.Name)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get(headerTo) != self {
			http.Error(w, "its address is now that of node "+self, http.StatusMisdirectedRequest)
			return
		}
		mux.ServeHTTP(w, r)
	})
}

// handle serves a path with a function that returns the stream's last frame.
func handle[T any](mux *http.ServeMux, path string, serve func(context.Context, *T, *responder) *frame) {
	mux.HandleFunc("POST "+path, func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength < 0 || r.ContentLength > maxFrame {
			http.Error(w, "the request has no length, or is too large", http.StatusRequestEntityTooLarge)
			return
		}
		var request T
		body := make([]byte, r.ContentLength)
		_, err := io.ReadFull(r.Body, body)
		if err == nil {
			err = decode(body, &request)
		}
		if err != nil {
			http.Error(w, "the request cannot be read", http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "application/jsonl")
		out := &responder{w: w}
		out.close(serve(context.WithValue(r.Context(), crossedKey{}, true), &request, out))
	})
}

func outcome(r messages.Result, err error, o *order) *frame {
	if m, ok := errors.AsType[*moved](err); ok {
		return &frame{Moved: m}
	}
	if e, ok := errors.AsType[*messages.Error](err); ok {
		return &frame{Error: e}
	}
	switch {
	case errors.Is(err, placement.ErrMoved):
		return &frame{Moved: &moved{Extra: o.Extra}}
	case err != nil:
		return &frame{Error: &messages.Error{Kind: messages.OutcomeUnknown, Server: o.Server, Cause: err.Error()}}
	}
	return &frame{Result: &result{Raw: r.Raw, IsError: r.IsError, InputRequired: r.InputRequired, Modern: r.Modern}}
}

// serveCall makes a call as though its caller were here.
func (n *Node) serveCall(ctx context.Context, o *order, out *responder) *frame {
	req := messages.Request{
		Method: o.Method, Server: o.Server, Name: o.Name,
		Arguments: o.Arguments, Meta: o.Meta, Extra: o.Extra, Caller: n.callerOf(o, out),
	}
	var receipt *time.Timer
	req.Caller.Waiting = sync.OnceFunc(func() { receipt = time.AfterFunc(receiptDelay, func() { out.send() }) })
	res, err := n.sys.Profile(o.Profile).Do(placement.WithWaited(ctx, o.Waited), req)
	if receipt != nil {
		receipt.Stop()
	}
	return outcome(res, err, o)
}

func (n *Node) callerOf(o *order, out *responder) messages.Caller {
	c := messages.Caller{
		ID: o.Caller, Dir: o.Dir, Capabilities: o.Capabilities, LogLevel: o.LogLevel, TakesInputRequired: o.TakesInputRequired,
		// Progress crosses even if unwanted, since it renews the timeout on both nodes.
		Progress: func(p messages.Progress) { out.send(frame{Progress: p.Raw}) },
		// The person was asked on the caller's node. Their yes holds for one definition.
		Approve: func(_ context.Context, a messages.Approval) (bool, error) {
			if !bytes.Equal(o.Approved, definitionDigest(a.Tool.Raw)) {
				return false, errors.New("the tool is not defined, or not trusted, on its owner as it is on the node that was called")
			}
			return true, nil
		},
	}
	if o.Logs {
		c.Log = func(params json.RawMessage) { out.send(frame{Log: params}) }
	}
	if o.Asks {
		c.Ask = func(ctx context.Context, q messages.Question) (json.RawMessage, error) {
			return n.questions.ask(ctx, out, q)
		}
	}
	return c
}

func (n *Node) serveWatch(ctx context.Context, o *order, out *responder) *frame {
	err := n.watchHere(ctx, key{o.Profile, o.Server}, o.Name, n.callerOf(o, out),
		func() { out.send(frame{Subscribed: true}) },
		func(params json.RawMessage) { out.send(frame{Updated: params}) })
	return outcome(messages.Result{}, err, o)
}
