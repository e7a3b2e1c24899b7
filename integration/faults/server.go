package faults

import (
	"context"
	"io"
	"net/http"
	"sync"
)

// A Server runs a script in this process. Each stream that it serves is a new start with
// fresh state, like a new process. All HTTP requests share one start until it crashes.
//
// To use it in a testing/synctest bubble, create it there.
type Server struct {
	script   *Script
	injector *injector
	front    *front
	ctx      context.Context
	cancel   context.CancelFunc

	mu      sync.Mutex
	streams map[*incarnation]struct{}
	serving sync.WaitGroup
}

// New returns a server for the script. It starts nothing until it has a client.
func New(script Script) (*Server, error) {
	resolved, err := script.resolve()
	if err != nil {
		return nil, err
	}
	in, err := newInjector(script.plan(), !script.NoMemory)
	if err != nil {
		return nil, err
	}
	s := &Server{script: resolved, injector: in, streams: map[*incarnation]struct{}{}}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.front = newFront(s.ctx, in, func(inc *incarnation) http.Handler { return newEndpoint(newInstance(resolved, inc)) })
	return s, nil
}

// Serve speaks JSON lines on a stream until the client leaves, the server crashes or ctx
// ends. In each case it closes the stream, which must interrupt its Read and Write.
func (s *Server) Serve(ctx context.Context, stream io.ReadWriteCloser) { s.prepare(ctx, stream)() }

// Dial starts the server on an in-memory stream, buffered like a pipe, and returns the
// client's end. After a crash it reads io.EOF. Closing it ends that start, even a frozen one.
func (s *Server) Dial() io.ReadWriteCloser {
	ctx, kill := context.WithCancel(context.Background())
	client, server := newPipe(kill)
	go s.prepare(ctx, server)()
	return client
}

// prepare numbers a start and returns the function that runs it.
func (s *Server) prepare(ctx context.Context, stream io.ReadWriteCloser) func() {
	hangUp := sync.OnceFunc(func() { _ = stream.Close() })
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return hangUp
	}
	inc := s.injector.newIncarnation(s.ctx)
	inc.halt = func(int) { hangUp() }
	s.streams[inc] = struct{}{}
	s.serving.Add(1)
	return func() {
		defer s.serving.Done()
		defer context.AfterFunc(ctx, inc.cancel)()
		context.AfterFunc(inc.ctx, hangUp)
		serveLines(s.script, inc, stream, stream)
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.streams, inc)
	}
}

// ServeHTTP serves legacy SSE on any path that ends in "/sse", and Streamable HTTP on the rest.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.front.ServeHTTP(w, r) }

// Inject adds a fault until remove is called. A kind that acts at the start waits for the next one.
func (s *Server) Inject(f Fault) (remove func(), err error) {
	if err := f.validate(); err != nil {
		return nil, err
	}
	a := s.injector.arm(f, "")
	return func() { s.injector.disarm(a) }, nil
}

// Crash crashes every start that is running.
func (s *Server) Crash() {
	s.front.crash()
	s.mu.Lock()
	defer s.mu.Unlock()
	for inc := range s.streams {
		inc.crash(Fault{})
	}
}

// Ledger returns what has happened so far.
func (s *Server) Ledger() Ledger { return s.injector.ledger.snapshot() }

// Close ends every stream and HTTP request for good. Call it before closing an
// httptest.Server, which waits for open requests.
func (s *Server) Close() {
	s.mu.Lock()
	s.cancel()
	s.mu.Unlock()
	s.serving.Wait()
}
