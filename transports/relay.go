package transports

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/revision"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/transparent"
)

// relayIDBase keeps the ids of a relay's own requests apart from its client's, and within 32 bits.
const relayIDBase = 2_000_000_000

// A relay is the part of a Conn that carries a transparent session: messages pass as they
// were written, under their own ids. It is that session's [transparent.Channel].
type relay struct {
	conn    *Conn
	session *transparent.Session
	// initializing is the notification that ends a handshake, while it is being posted.
	initializing task.Group

	mu sync.Mutex
	// calls are the client's requests that have not ended, by the key of their id, oldest first.
	calls map[string][]*call
	// byToken has those that asked for progress.
	byToken map[string]*call
}

func newRelay(c *Conn, session *transparent.Session) *relay {
	c.pending.base = relayIDBase
	return &relay{conn: c, session: session, calls: map[string][]*call{}, byToken: map[string]*call{}}
}

func (r *relay) Context() context.Context { return r.conn.ctx }

func (r *relay) Post(method string, message []byte) {
	c := r.conn
	if method != methodInitialized || c.Info().Transport == config.Stdio {
		c.transport.sendOneWay(line(message), nil)
		return
	}
	r.initializing.Add()
	c.tasks.Go(func() {
		defer r.initializing.Done()
		_ = c.transport.sendInitialized(c.ctx, line(message), 0) // The next request meets the same fault.
	})
}

func (r *relay) Request(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error) {
	result, err := r.conn.roundTrip(ctx, method, params)
	if err == nil {
		r.noteHandshake(method, result)
	}
	return result, err
}

// noteHandshake takes the revision, which HTTP repeats in a header. Whether the result will
// do is for the client to say.
func (r *relay) noteHandshake(method string, result json.RawMessage) {
	if !isHandshake(method) || result == nil {
		return
	}
	info := r.conn.Info()
	info.Revision, info.Capabilities = jsonrpc.GetString(result, "protocolVersion"), jsonrpc.Get(result, "capabilities")
	if method == methodDiscover {
		info.Revision = revision.Latest
	}
	r.conn.info.Store(&info)
}

// line returns a copy of a message as one line.
func line(message []byte) []byte {
	own := append(make([]byte, 0, len(message)+1), message...)
	jsonrpc.Flatten(own)
	return append(own, '\n')
}

func (r *relay) send(req *Request, ex Exchange) ID {
	c, f := r.conn, req.Frame
	cl := &call{id: c.pending.newID(), method: f.Method, ex: ex, relayed: true, verbatim: f}
	if !f.Posted() {
		r.start(cl, req)
		return cl.id
	}
	r.session.Sent(f)
	if f.ID == nil || c.Info().Transport == config.Stdio {
		r.Post(f.Method, f.Raw)
	} else {
		// Over HTTP, the reply comes in the request's own response.
		cl.ex, cl.relayed, cl.longLived = postedRequest{r, f}, false, true
		r.start(cl, nil)
	}
	return cl.id
}

// A postedRequest is the Exchange of a request that no call waits for.
type postedRequest struct {
	relay *relay
	frame *transparent.Frame
}

func (postedRequest) Progress(json.RawMessage) {}

// Reply answers for a server that has not. A client that pings would end a conversation which
// the next session can continue.
func (p postedRequest) Reply(_ json.RawMessage, err error) {
	if err == nil {
		return
	}
	reply := jsonrpc.AppendResult(nil, p.frame.ID, nil)
	if p.frame.Method != methodPing {
		reply = jsonrpc.AppendError(nil, p.frame.ID, jsonrpc.CodeInternalError, err.Error(), nil)
	}
	p.relay.session.Receive(p.relay, nil, &jsonrpc.Message{Raw: reply, ID: p.frame.ID})
}

func (r *relay) start(cl *call, req *Request) {
	cl.frame = line(cl.verbatim.Raw)
	key := jsonrpc.IDKey(cl.verbatim.ID)
	if req != nil && req.Meta != nil {
		cl.token = jsonrpc.IDKey(jsonrpc.Get(req.Meta, revision.MetaProgressToken))
	}
	r.mu.Lock()
	r.calls[key] = append(r.calls[key], cl)
	if cl.token != "" {
		r.byToken[cl.token] = cl
	}
	r.mu.Unlock()
	r.conn.start(cl, req)
}

// forget is told of each call that ends. r may be nil.
func (r *relay) forget(cl *call) {
	if cl.verbatim == nil {
		return
	}
	key := jsonrpc.IDKey(cl.verbatim.ID)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.calls[key] = slices.DeleteFunc(r.calls[key], func(other *call) bool { return other == cl })
	if len(r.calls[key]) == 0 {
		delete(r.calls, key)
	}
	if r.byToken[cl.token] == cl {
		delete(r.byToken, cl.token)
	}
}

// find returns the client's request that a reply is for, or nil. A client may use an id twice,
// above all that of a request which it has cancelled.
func (r *relay) find(id json.RawMessage) (found *call) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, cl := range r.calls[jsonrpc.IDKey(id)] {
		if found == nil || found.cancelled.Load() || !bytes.Equal(found.verbatim.ID, id) && bytes.Equal(cl.verbatim.ID, id) {
			found = cl
		}
	}
	return found
}

// take passes a message on, and reports false if it answers a request of the Conn's own.
func (r *relay) take(m *jsonrpc.Message, related *call) bool {
	c := r.conn
	jsonrpc.Flatten(m.Raw)
	if m.Result != nil || m.Error != nil {
		m.Method = "" // Some replies repeat it.
	}
	if m.Method == methodProgress {
		r.mu.Lock()
		cl := r.byToken[jsonrpc.IDKey(jsonrpc.Get(m.Params, revision.MetaProgressToken))]
		r.mu.Unlock()
		if cl != nil {
			cl.ex.Progress(m.Params)
			related = cl
		}
	}
	switch {
	case m.Method != "":
	case r.replied(m):
		return true
	case c.pending.issued(parseID(m.ID)), related != nil && m.Error != nil:
		return false
	}
	var frame *transparent.Frame
	if related != nil {
		frame = related.verbatim
	}
	r.session.Receive(r, frame, m)
	return true
}

func (r *relay) replied(m *jsonrpc.Message) bool {
	c, cl := r.conn, r.find(m.ID)
	if cl == nil {
		return false
	}
	var err error
	if m.Error != nil {
		err = c.transport.classify(cl, rpcError(m.Error), true)
	}
	switch _, aboutTransport := errors.AsType[*failure.Error](err); {
	case aboutTransport:
	case cl.verbatim.Posted():
		r.session.Receive(r, nil, m)
	default:
		r.noteHandshake(cl.method, m.Result)
		r.session.Replied(r, cl.verbatim, m)
	}
	c.complete(cl, m.Result, err)
	return true
}
