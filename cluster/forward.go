package cluster

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/placement"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/notification"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// overdue is how long after a server's timeout its owner has to report it.
const overdue = 2 * time.Second

var (
	errSilent  = errors.New("it said nothing within the server's timeout")
	errClosing = errors.New("this node is shutting down")
)

func (n director) Forward(ctx context.Context, call placement.Call) (messages.Result, error) {
	return n.forward(ctx, pathCall, call)
}

func (n director) Wake(ctx context.Context, profile string, entry *config.Server) error {
	_, err := n.forward(ctx, pathWake, placement.Call{Profile: profile, Entry: entry, Request: &messages.Request{}, Harmless: true})
	return err
}

func (n director) Restart(ctx context.Context, profile string, entry *config.Server) error {
	_, err := n.forward(ctx, pathRestart, placement.Call{Profile: profile, Entry: entry, Request: &messages.Request{}})
	return err
}

func (n *Node) forward(ctx context.Context, path string, call placement.Call) (res messages.Result, err error) {
	mayRepeat := call.Harmless
	err = n.reach(ctx, call, func(p *peer) (err error) {
		res, err = (&hop{node: n, peer: p, call: call}).run(ctx, path)
		// As with a lost session, what can have no effect is sent once more.
		if lost, ok := errors.AsType[lostError](err); ok && mayRepeat && !errors.Is(lost.cause, errSilent) {
			mayRepeat = false
			return unsentError{lost.cause}
		}
		return err
	})
	if lost, ok := errors.AsType[lostError](err); ok {
		err = lost.explain(call)
	}
	return res, err
}

// A lostError says that a peer may have taken a request, and did not answer it.
type lostError struct {
	peer  string
	cause error
}

func (e lostError) Error() string {
	return fmt.Sprintf("node %q had the request, and no answer came: %v", e.peer, e.cause)
}

func (e lostError) explain(call placement.Call) error {
	explained := &messages.Error{
		Kind: messages.OutcomeUnknown, Server: call.Entry.Name, Cause: e.Error(), RetrySafe: call.Harmless,
		Next: "Check whether it took effect before calling it again.",
	}
	if errors.Is(e.cause, errSilent) {
		explained.Kind = messages.Timeout
	}
	if call.Harmless {
		explained.Next = checkStatus
	}
	return explained
}

// A hop is one request's stay on one peer.
type hop struct {
	node *Node
	peer *peer
	call placement.Call
	// updated takes a subscription's notifications, and subscribed its start.
	updated    func(json.RawMessage)
	subscribed func()

	// silence ends the wait for an owner that has stopped keeping time.
	silence *time.Timer
	// open holds the end of each question that the caller is being asked.
	open map[string]context.CancelFunc
}

func orderFor(call placement.Call) *order {
	req, c := call.Request, &call.Request.Caller
	o := &order{
		Profile: call.Profile, Server: call.Entry.Name, Method: req.Method, Name: req.Name,
		Arguments: req.Arguments, Meta: req.Meta, Extra: req.Extra, Waited: waited(call),
		Caller: c.ID, Dir: c.Dir, Capabilities: c.Capabilities, LogLevel: c.LogLevel,
		Logs: c.Log != nil, Asks: c.Ask != nil, TakesInputRequired: c.TakesInputRequired,
	}
	if call.Approved != nil {
		o.Approved = definitionDigest(call.Approved)
	}
	return o
}

func waited(call placement.Call) time.Duration {
	if call.Began.IsZero() {
		return 0
	}
	return time.Since(call.Began)
}

func definitionDigest(tool json.RawMessage) []byte {
	sum := sha256.Sum256(tool)
	return sum[:]
}

func (h *hop) run(caller context.Context, path string) (messages.Result, error) {
	ctx, cancel := context.WithCancelCause(caller)
	defer cancel(nil)
	defer context.AfterFunc(h.node.life, func() { cancel(errClosing) })()
	h.silence = time.AfterFunc(max(h.call.Entry.Policy.Timeout-waited(h.call), 0)+overdue, func() { cancel(errSilent) })
	defer h.silence.Stop()

	last, err := h.exchange(ctx, path)
	_, unsent := errors.AsType[unsentError](err)
	server := h.call.Entry.Name
	switch {
	case err != nil && caller.Err() != nil:
		return messages.Result{}, failure.Cancelled(caller, server, unsent || h.call.Harmless)
	case unsent:
		return messages.Result{}, err
	case err != nil && ctx.Err() != nil:
		return messages.Result{}, lostError{h.peer.name, context.Cause(ctx)}
	case err != nil:
		return messages.Result{}, lostError{h.peer.name, err}
	case last.Moved != nil:
		return messages.Result{}, last.Moved
	case last.Error != nil:
		last.Error.Name = "" // The caller may know it by another.
		return messages.Result{}, last.Error
	}
	r := last.Result
	return messages.Result{Server: server, Raw: r.Raw, IsError: r.IsError, InputRequired: r.InputRequired, Modern: r.Modern}, nil
}

// exchange passes on what the owner says, and returns its last word.
func (h *hop) exchange(ctx context.Context, path string) (*frame, error) {
	frames, err := h.node.post(ctx, h.peer, path, orderFor(h.call))
	if err != nil {
		return nil, err
	}
	defer frames.Close()
	c := &h.call.Request.Caller
	if c.Waiting != nil {
		c.Waiting()
	}
	for {
		var f frame
		if err := frames.next(&f); err != nil {
			return nil, err
		}
		switch {
		case f.Result != nil, f.Error != nil, f.Moved != nil:
			return &f, nil
		case f.Progress != nil && c.Progress != nil:
			c.Progress(notification.Progress(f.Progress))
		case f.Log != nil && c.Log != nil:
			c.Log(f.Log)
		case f.Question != nil && c.Ask != nil:
			h.ask(ctx, f.Question)
		case h.open[f.Withdrawn] != nil:
			h.open[f.Withdrawn]()
			delete(h.open, f.Withdrawn)
		case f.Subscribed && h.subscribed != nil:
			h.subscribed()
		case f.Updated != nil && h.updated != nil:
			h.updated(f.Updated)
		}
		// Time spent waiting for a person does not count, and a subscription has no end.
		if len(h.open) > 0 || f.Subscribed || f.Updated != nil {
			h.silence.Stop()
		} else {
			h.silence.Reset(h.call.Entry.Policy.Timeout + overdue)
		}
	}
}
