package transparent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

const (
	// RootsWait is how long after its lists a server has to ask for its roots.
	RootsWait = 250 * time.Millisecond
	// RootsSettle is how long it then has to apply them, which it does not confirm.
	RootsSettle = 100 * time.Millisecond
)

// Restore gives a new connection what the client has set up, and tells the client what has
// changed meanwhile. The first connection is sent nothing: it gets the client's own messages.
func (s *Session) Restore(ctx context.Context, to Channel) error {
	s.mu.Lock()
	s.channels = append(s.channels, to)
	was, asksForRoots := s.setup, s.answers.record.AsksForRoots
	was.subscriptions, was.listens, was.lists = slices.Clone(was.subscriptions), slices.Clone(was.listens), slices.Clone(was.lists)
	s.mu.Unlock()
	context.AfterFunc(to.Context(), func() { s.lost(to) })
	r := restoration{s, to}
	asked, given := s.questions.watchRoots()
	if err := r.shakeHands(ctx, &was); err != nil {
		return err
	}
	rest, cancel := context.WithTimeout(ctx, s.opts.ProbeTimeout)
	defer cancel()
	for _, f := range slices.Concat([]*Frame{was.level}, was.subscriptions) {
		if f != nil {
			_, _ = r.ask(rest, f) // A server that now refuses it still serves calls.
		}
	}
	for _, l := range was.listens {
		to.Post(listen, l.frame.Raw)
	}
	if asksForRoots && was.legacy() {
		r.awaitRoots(rest, asked, given)
	}
	changed := r.relist(rest, was.lists)
	if wait.IsClosed(to.Context().Done()) {
		return nil // The connection knows why it has ended.
	}
	s.mu.Lock()
	updates := s.setup.updates()
	s.mu.Unlock()
	for _, message := range updates {
		s.client.Send(nil, message)
	}
	for _, method := range changed {
		s.ListChanged(method)
	}
	return nil
}

// lost ends what waited for a connection, other than calls.
func (s *Session) lost(channel Channel) {
	for _, message := range s.questions.cancellations(channel) {
		s.client.Send(nil, message)
	}
	s.mu.Lock()
	pings := s.pings
	s.channels, s.pings = slices.DeleteFunc(s.channels, func(c Channel) bool { return c == channel }), nil
	s.mu.Unlock()
	for _, f := range pings {
		f.answer(jsonrpc.AppendResult(nil, f.ID, nil), false) // The conversation goes on.
	}
}

type restoration struct {
	s  *Session
	to Channel
}

// ask repeats a request of the client's. The answer is nil if the server gave none.
func (r restoration) ask(ctx context.Context, f *Frame) (*Answer, error) {
	result, err := r.to.Request(ctx, f.Method, f.Params)
	a := &Answer{Result: result}
	if rpc, ok := errors.AsType[*messages.RPCError](err); ok {
		a.Error, _ = json.Marshal(rpc) // It came as JSON.
	} else if err != nil {
		return nil, err
	}
	r.s.mu.Lock()
	save := r.s.answers.put(f, a)
	r.s.mu.Unlock()
	save()
	return a, err
}

func (r restoration) shakeHands(ctx context.Context, was *setup) error {
	if was.handshake == nil {
		return nil
	}
	if _, err := r.ask(ctx, was.handshake); err != nil {
		return fmt.Errorf("%s: %w", was.handshake.Method, err)
	}
	if was.initialized != nil {
		r.to.Post(Initialized, was.initialized.Raw)
	}
	return nil
}

// awaitRoots keeps the calls that wait from overtaking the client's roots. When the client
// itself started the server, that had the time to ask for them.
func (r restoration) awaitRoots(ctx context.Context, asked, given <-chan struct{}) {
	if wait.Closed(asked, RootsWait) && wait.All(ctx, given) {
		_, _ = r.to.Request(ctx, ping, nil) // Any reply shows that the server has read them.
		wait.Sleep(ctx, RootsSettle)
	}
}

// relist returns the notifications for the lists that are not, or may not be, as the client has them.
func (r restoration) relist(ctx context.Context, lists []heldList) (changed []string) {
	for _, list := range lists {
		a, _ := r.ask(ctx, list.frame)
		r.s.mu.Lock()
		differs := a == nil || r.s.setup.hold(list.frame, a)
		r.s.mu.Unlock()
		if method := listChanged(list.frame.Method); differs && !slices.Contains(changed, method) {
			changed = append(changed, method)
		}
	}
	return changed
}
