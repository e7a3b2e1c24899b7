package worker

import (
	"context"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/questions"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
	"github.com/hermes-mcp/hermes-mcp/transports"
)

const (
	// rootsWait is how long after its lists a server has to ask for its roots.
	rootsWait = 250 * time.Millisecond
	// rootsSettle is how long it then has to apply them, which it does not confirm.
	rootsSettle = 100 * time.Millisecond
)

// answerRoots gives the server the entry's roots. A caller's would replace the
// directories that all callers use.
func (w *Worker) answerRoots(q *transports.Question) {
	roots := w.Spec.Entry.Roots
	if len(roots) == 0 {
		q.Answer(nil, &messages.RPCError{Code: jsonrpc.CodeMethodNotFound, Message: "this client has no roots"})
		return
	}
	q.Answer(questions.Roots(roots), nil)
	select {
	case w.rootsGiven <- struct{}{}:
	default:
	}
}

// awaitRoots holds back the first call until the server has taken the entry's roots.
// Servers ask for them after the handshake, beside their other work, and a call that
// overtook the answer would run with the wrong directories. A modern server asks within
// the call.
func (w *Worker) awaitRoots(ctx context.Context, conn *transports.Conn) {
	if len(w.Spec.Entry.Roots) == 0 || conn.Info().Modern {
		return
	}
	select {
	case <-w.rootsGiven:
	case <-time.After(rootsWait):
		return
	case <-ctx.Done():
		return
	}
	// A reply shows that the server has read the answer. If none comes, a call will find out.
	probe, cancel := context.WithTimeout(ctx, w.Spec.Entry.Policy.ProbeTimeout)
	defer cancel()
	_ = conn.Probe(probe)
	wait.Sleep(ctx, rootsSettle)
}
