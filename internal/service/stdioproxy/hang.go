package stdioproxy

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/service/control"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/transparent"
)

// A silent gateway is asked in two ways, and either answer shows that it works. It may
// hold a ping back behind the client's other requests, and it cannot greet a new
// connection while it is stopping, has lost its socket or is out of descriptors.
const (
	pingAfter  = 3 * time.Second
	greetAfter = 5 * time.Second
)

// A watchedReader counts the reads from a gateway.
type watchedReader struct {
	io.Reader
	// steps is odd during a read, and even while the client is being written to.
	steps atomic.Uint64
}

func (r *watchedReader) Read(p []byte) (int, error) {
	r.steps.Add(1)
	defer r.steps.Add(1)
	return r.Reader.Read(p)
}

// awaitHang reports true once the client has waited for [control.HangAfter] with no
// sign of life from the gateway, and false when ctx ends. It has no timer running while
// the client waits for nothing.
func (p *proxy) awaitHang(ctx context.Context, conn Conn, reader *watchedReader) bool {
	var silence time.Duration
	for before := reader.steps.Load(); wait.Sleep(ctx, control.Tick); {
		steps := reader.steps.Load()
		// When we are not reading, it is the client that is stalled.
		silent := steps == before && steps%2 == 1
		before, silence = steps, silence+control.Tick
		switch {
		case !p.clientWaits():
			silence = 0
			select {
			case <-p.sent:
			case <-ctx.Done():
			}
		case !silent:
			silence = 0
		case silence == pingAfter:
			p.tasks.Go(func() { p.ping(conn) })
		case silence == greetAfter:
			p.tasks.Go(func() {
				if conn.Greets(ctx) {
					reader.steps.Add(2)
				}
			})
		case silence >= control.HangAfter:
			return true
		}
	}
	return false
}

// clientWaits reports whether the client waits for an answer, or for a line to be taken.
// One whose input has ended cannot be pinged for, and drain limits its wait.
func (p *proxy) clientWaits() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return !p.state.ended && (p.sending.Load() || p.state.awaitsReply())
}

func (p *proxy) ping(conn Conn) {
	if p.sendMu.TryLock() { // Otherwise the gateway is not taking what came before it.
		defer p.sendMu.Unlock()
		_, _ = conn.Write(append(jsonrpc.AppendRequest(nil, p.state.pingID, transparent.OwnPing, nil), '\n'))
	}
}

// killIfHung ends a gateway that hangs, so that another can take its place.
func (p *proxy) killIfHung(ctx context.Context, conn Conn, reader *watchedReader) {
	if !p.awaitHang(ctx, conn, reader) {
		return
	}
	defer conn.Close() // The client gets its answers even if the gateway cannot be killed.
	p.Warnf("the gateway has not answered for %v, and is being killed", control.HangAfter)
	if err := conn.Kill(); !errors.Is(err, control.ErrKilled) && !errors.Is(err, control.ErrNone) {
		p.Warnf("the gateway: %v", err)
	}
}
