package remote

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/budget"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

const limit = 256 << 10

// A hop is a Client and its other end, in memory.
type hop struct {
	backend.Handler
	client *Client
	budget *budget.Budget
	// seen has the client of each call, as the owner was told of it.
	seen chan backend.Client
	// frozen stops the calling process from reading, until it is closed.
	frozen atomic.Pointer[chan struct{}]
	// released has the owner refuse reports, as one that predates them does.
	released atomic.Bool
	conns    chan net.Conn
	calling  atomic.Value // the last connection
}

func newHop(t *testing.T) *hop {
	h := &hop{budget: budget.New(limit, 2*limit), seen: make(chan backend.Client, 100), conns: make(chan net.Conn)}
	h.budget.Dir = t.TempDir()
	var protocols http.Protocols
	protocols.SetUnencryptedHTTP2(true)
	mux := NewMux(h, h.budget, func(*backend.Call) {})
	owner := &http.Server{Protocols: &protocols, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == pathReport && h.released.Load() {
			http.NotFound(w, r)
			return
		}
		mux.ServeHTTP(w, r)
	})}
	go func() { _ = owner.Serve(h) }()
	transport := &http.Transport{Protocols: &protocols, MaxConnsPerHost: 1, DialContext: func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		h.calling.Store(near)
		h.conns <- far
		return freezingConn{near, h}, nil
	}}
	h.client = &Client{Transport: transport, URL: url.URL{Scheme: "http", Host: "localhost"}, Header: http.Header{}, Closed: t.Context()}
	t.Cleanup(func() { _ = owner.Close() })
	return h
}

func (h *hop) Accept() (net.Conn, error) {
	if c, ok := <-h.conns; ok {
		return c, nil
	}
	return nil, net.ErrClosed
}

func (h *hop) Close() error   { close(h.conns); return nil }
func (h *hop) Addr() net.Addr { return &net.TCPAddr{} }

type freezingConn struct {
	net.Conn
	hop *hop
}

func (c freezingConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if thawed := c.hop.frozen.Load(); thawed != nil {
		<-*thawed
	}
	return n, err
}

// Do answers after a second with the call's arguments, which it also sends as progress.
func (h *hop) Do(_ context.Context, call *backend.Call) (messages.Result, error) {
	h.seen <- call.Client
	time.Sleep(time.Second)
	call.Request.Caller.Progress(messages.Progress{Raw: call.Request.Arguments})
	return messages.Result{Raw: call.Request.Arguments}, nil
}

func (h *hop) call(t *testing.T, client backend.Client, arguments string) {
	entry := &config.Server{Name: "a", Share: config.ShareClient, Policy: config.Policy{Timeout: time.Minute}}
	res, err := h.client.Do(t.Context(), &backend.Call{
		Client: client, Began: time.Now(), Request: messages.Request{Arguments: []byte(arguments)}, Target: backend.Target{Entry: entry},
	})
	if err != nil || string(res.Raw) != arguments {
		t.Errorf("got %.100s, %v", res.Raw, err)
	}
}

type fakePresence struct{ left, streaming atomic.Bool }

func (p *fakePresence) Connected() bool { return !p.left.Load() }
func (p *fakePresence) Streaming() bool { return p.streaming.Load() }

func TestTheOwnerFollowsAClientsPresence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, p := newHop(t), new(fakePresence)
		h.call(t, backend.Client{Key: "k", Token: "t", Presence: p}, "{}")
		got := <-h.seen
		if got.Key != "k" || got.Token != "t" {
			t.Errorf("the owner was told of %+v", got)
		}
		expect := func(when string, connected, streaming bool) {
			time.Sleep(5 * time.Second)
			if c, s := got.Presence.Connected(), got.Presence.Streaming(); c != connected || s != streaming {
				t.Errorf("%s: connected is %v and streaming is %v", when, c, s)
			}
		}
		expect("after the call", true, false)
		p.streaming.Store(true)
		expect("with a stream", true, true)
		h.calling.Load().(net.Conn).Close()
		expect("after a lost connection", true, true)
		p.left.Store(true)
		expect("after it left", false, false)

		if h.call(t, backend.Client{Key: "other"}, "{}"); (<-h.seen).Presence != nil {
			t.Error("a client has a presence at the owner alone")
		}
	})
}

func TestAFullAccountHoldsCallsAtTheOwner(t *testing.T) {
	for _, released := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			h, account := newHop(t), budget.New(limit, limit).NewAccount()
			h.released.Store(released)
			account.Add(limit)
			h.call(t, backend.Client{Key: "full", Budget: account}, "{}")
			h.call(t, backend.Client{Key: "other"}, "{}")
			full, other, room := (<-h.seen).Budget, (<-h.seen).Budget, make(budget.Signal, 1)
			if full.Full(room) == released || other.Full(nil) {
				t.Errorf("released is %v, and full at the owner: %v and %v", released, full.Full(nil), other.Full(nil))
			}
			account.Release(limit)
			synctest.Wait()
			if full.Full(nil) || !released && len(room) == 0 {
				t.Error("the owner did not hear of the room")
			}
		})
	}
}

func TestResultsForAFrozenNodeAreBoundedAndKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 50 << 10
		h, thawed := newHop(t), make(chan struct{})
		var calls sync.WaitGroup
		for range 30 {
			calls.Go(func() { h.call(t, backend.Client{Key: "k"}, `"`+strings.Repeat("x", size)+`"`) })
			synctest.Wait()
		}
		h.frozen.Store(&thawed)
		time.Sleep(2 * time.Second)
		memory, onDisk := h.budget.Used()
		if memory > limit+size+8<<10 || onDisk == 0 || !(<-h.seen).Budget.Full(nil) {
			t.Errorf("%d bytes are in memory and %d on disk", memory, onDisk)
		}
		close(thawed)
		calls.Wait()
		synctest.Wait()
		if memory, onDisk := h.budget.Used(); memory+onDisk != 0 {
			t.Errorf("%d bytes are left in memory and %d on disk", memory, onDisk)
		}
	})
}
