package gateway

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/transparent"
)

// maxHeld bounds, in bytes, what waits for a transparent HTTP client to open a stream.
const maxHeld = 1 << 20

// routes are the ways to a transparent client: its stream, or else the responses that it has open.
type routes struct {
	client *client

	mu sync.Mutex
	// open are its running requests, oldest first.
	open []*openRequest
	// listener is its GET stream, or nil.
	listener  responder
	held      [][]byte
	heldBytes int
}

type openRequest struct {
	frame *transparent.Frame
	*request
	// over is made by whoever waits for the request to end.
	over chan struct{}
}

// add makes a request cancellable. It returns nil if there are too many.
func (rs *routes) add(f *transparent.Frame, r *request) *openRequest {
	open := &openRequest{frame: f, request: r}
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if len(rs.open) >= maxRequests && f.ID != nil {
		return nil
	}
	r.ctx, r.cancel = context.WithCancel(rs.client.ctx)
	if f.ID != nil {
		rs.open = append(rs.open, open)
		rs.sendHeld(r.out)
	}
	return open
}

func (rs *routes) remove(open *openRequest) {
	open.cancel()
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if i := slices.Index(rs.open, open); i >= 0 {
		rs.open = slices.Delete(rs.open, i, i+1)
	}
	if open.over != nil {
		close(open.over)
	}
}

// cancel reports whether a request has that id. It returns once the server has been sent the
// notification, which so stays ahead of the client's next message.
func (rs *routes) cancel(id json.RawMessage, notification []byte) bool {
	rs.mu.Lock()
	i := slices.IndexFunc(rs.open, func(open *openRequest) bool { return open.over == nil && bytes.Equal(open.id, id) })
	if i < 0 {
		i = slices.IndexFunc(rs.open, func(open *openRequest) bool { return open.over == nil && jsonrpc.SameID(open.id, id) })
	}
	if i < 0 {
		rs.mu.Unlock()
		return false
	}
	open, over := rs.open[i], make(chan struct{})
	open.over = over
	rs.mu.Unlock()
	open.frame.Cancel(notification)
	open.cancel()
	wait.Closed(over, time.Second)
	return true
}

// listen makes out the client's GET stream, until it fails or another comes.
func (rs *routes) listen(out responder) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.listener = out
	rs.sendHeld(out)
}

func (rs *routes) sendHeld(out responder) {
	for len(rs.held) > 0 && out.send(frame{body: rs.held[0]}.message(rs.client.account)) {
		rs.held, rs.heldBytes = rs.held[1:], rs.heldBytes-len(rs.held[0])
	}
}

// Send implements [transparent.Client].
func (rs *routes) Send(related *transparent.Frame, message []byte) {
	if s := rs.client.stream; s != nil {
		s.write(frame{body: message}.message(nil))
	} else if out := rs.put(related, message); out != nil {
		out.flush()
	}
}

// put queues a message in the response of its own request, or else of the latest, which keeps
// it ahead of that one's reply. It returns where it has queued it.
func (rs *routes) put(related *transparent.Frame, message []byte) responder {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	outs := []responder{rs.listener}
	var own responder
	for _, open := range rs.open {
		outs = append(outs, open.out)
		if open.frame == related {
			own = open.out
		}
	}
	for _, out := range slices.Backward(append(outs, own)) {
		if out != nil && !wait.IsClosed(out.disconnected()) && out.send(frame{body: message}.message(rs.client.account)) {
			return out
		}
	}
	if rs.heldBytes < maxHeld {
		rs.held, rs.heldBytes = append(rs.held, message), rs.heldBytes+len(message)
	}
	return nil
}
