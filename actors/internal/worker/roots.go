package worker

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/questions"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/transparent"
	"github.com/hermes-mcp/hermes-mcp/messages"
	"github.com/hermes-mcp/hermes-mcp/transports"
)

// Roots are those of an instance's callers, which may become known only after it has started.
// They are safe for concurrent use.
type Roots struct {
	// known is closed by the first Set. changed is signalled by any that the server must hear of.
	known, changed chan struct{}

	mu     sync.Mutex
	result json.RawMessage
	// asked says that the server has asked for them, and answered that it has been told something.
	asked, answered bool
}

// NewRoots returns roots that are not yet known.
func NewRoots() *Roots { return &Roots{known: make(chan struct{}), changed: make(chan struct{}, 1)} }

// Fits reports whether a caller with that result of roots/list can work under these.
func (r *Roots) Fits(result json.RawMessage) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.result == nil || slices.Equal(uris(r.result), uris(result))
}

func uris(result json.RawMessage) (all []string) {
	for root := range jsonrpc.Elements(jsonrpc.Get(result, "roots")) {
		all = append(all, strings.TrimSuffix(jsonrpc.GetString(root, "uri"), "/"))
	}
	return all
}

// Set reports whether a server that has asked is now given other roots.
func (r *Roots) Set(result json.RawMessage) (told bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.result == nil {
		close(r.known)
	} else if slices.Equal(uris(r.result), uris(result)) {
		return false
	}
	r.result = result
	if r.answered {
		select {
		case r.changed <- struct{}{}:
		default:
		}
	}
	return r.asked
}

// get waits for the roots for at most limit, since the server may do nothing else meanwhile.
func (r *Roots) get(limit time.Duration) json.RawMessage {
	r.mu.Lock()
	r.asked = true
	r.mu.Unlock()
	wait.Closed(r.known, limit)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answered = true
	if r.result == nil {
		return questions.Roots(nil)
	}
	return r.result
}

// changes returns nil if r is.
func (r *Roots) changes() <-chan struct{} {
	if r == nil {
		return nil
	}
	return r.changed
}

// answerRoots gives the server the entry's roots, or its instance's. Those of one caller
// among many would replace the directories that all use.
func (w *Worker) answerRoots(q *transports.Question) {
	give := func(result json.RawMessage) {
		q.Answer(result, nil)
		select {
		case w.rootsGiven <- struct{}{}:
		default:
		}
	}
	switch entry := w.Spec.Entry; {
	case len(entry.Roots) > 0:
		give(questions.Roots(entry.Roots))
	case w.Spec.Roots != nil:
		w.Go(func() { give(w.Spec.Roots.get(entry.Policy.ProbeTimeout)) })
	default:
		q.Answer(nil, &messages.RPCError{Code: jsonrpc.CodeMethodNotFound, Message: "this client has no roots"})
	}
}

// awaitRoots holds back the first call until the server has taken its roots.
// Servers ask for them after the handshake, beside their other work, and a call that
// overtook the answer would run with the wrong directories. A modern server asks within
// the call.
func (w *Worker) awaitRoots(ctx context.Context, conn *transports.Conn) {
	if len(w.Spec.Entry.Roots) == 0 && w.Spec.Roots == nil || conn.Info().Modern {
		return
	}
	select {
	case <-w.rootsGiven:
	case <-time.After(transparent.RootsWait):
		return
	case <-ctx.Done():
		return
	}
	// A reply shows that the server has read the answer. If none comes, a call will find out.
	probe, cancel := context.WithTimeout(ctx, w.Spec.Entry.Policy.ProbeTimeout)
	defer cancel()
	_ = conn.Probe(probe)
	wait.Sleep(ctx, transparent.RootsSettle)
}
