package remote

import (
	"context"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/budget"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// Large results take turns on a connection. HTTP/2 would interleave them, and the other
// process would hold the first halves of all of them, which no budget of its own can count.
const (
	// maxSending is how many bytes of them are written at once.
	maxSending = 8 << 20
	// maxTurn keeps one that is not being read from holding up the others.
	maxTurn = time.Second
)

// A Responder writes a response from any goroutine, until its handler returns. A client
// that has gone shows in the request's context.
type Responder struct {
	peer string // the address of its connection
	// account, if set, counts what waits for the other process to read it.
	account *budget.Account
	sink    sink
	out     budget.Outbox

	mu     sync.Mutex
	closed bool
}

func newResponder(w http.ResponseWriter, peer string) *Responder {
	r := &Responder{peer: peer, sink: sink{ResponseWriter: w}}
	r.out.Init(&r.sink)
	return r
}

// Send writes a value, and returns when it has. With nil it sends only the header.
func (r *Responder) Send(v any) {
	if m := r.message(v); r.put(&m) {
		r.out.Write()
	}
	r.out.Wait()
}

// offer sends a frame without waiting, or drops it if the account has no room.
func (r *Responder) offer(f *frame) {
	m := r.message(f)
	m.Optional = true
	if r.put(&m) {
		go r.out.Write()
	}
}

// finish sends the last frame about a call to a server. sending has the large ones that are
// being written to its connection.
func (r *Responder) finish(ctx context.Context, server string, f *frame, sending *budget.Budget) {
	m := r.message(f)
	if err := m.Keep(); err != nil {
		m = r.message(&frame{Error: failure.MayHaveRun(messages.OutcomeUnknown, server, "the request ran, and its result was dropped: "+err.Error())})
	}
	if size := m.Size(); size > budget.ChunkSize {
		if connection := sending.Account(r.peer); connection.AddWhenRoom(ctx, size, nil) {
			release := sync.OnceFunc(func() { connection.Release(size) })
			defer release()
			defer time.AfterFunc(maxTurn, release).Stop()
		}
	}
	r.sink.ending.Store(true)
	if r.put(&m) {
		r.out.Write()
	}
}

func (r *Responder) message(v any) budget.Message {
	m := budget.Message{Account: r.account}
	if line, err := encode(v); v != nil && err == nil {
		m.Body = line
	}
	return m
}

// put reports whether the outbox must be written.
func (r *Responder) put(m *budget.Message) (write bool) {
	defer m.Release()
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.closed {
		_, write = r.out.Put(m)
	}
	return write
}

func (r *Responder) close() {
	r.mu.Lock()
	r.closed = true
	r.mu.Unlock()
	r.out.Wait()
}

// A sink is a response as a [budget.Sink]. It has no deadline, since pings end a
// connection to a process that has stopped.
type sink struct {
	http.ResponseWriter
	// ending leaves the flush to the handler's return, which saves a write.
	ending atomic.Bool
}

func (s *sink) WriteString(text string) (int, error) { return io.WriteString(s.ResponseWriter, text) }

func (s *sink) Flush() error {
	if s.ending.Load() {
		return nil
	}
	return http.NewResponseController(s.ResponseWriter).Flush()
}

func (*sink) Failed(error) {}
