package worker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"
	"weak"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
)

// An inProcess is a session of a go-sdk server, as a stream that ends as a process's does.
type inProcess struct {
	net.Conn
	worker *Worker
	// ended is closed when the session's handlers have returned.
	ended    chan struct{}
	panicked atomic.Pointer[task.PanicError]
}

// sessionKey leads from a handler's context to its *inProcess.
type sessionKey struct{}

func (w *Worker) connectInProcess() (io.ReadWriteCloser, error) {
	entry := w.Spec.Entry
	w.Env.guarded.add(entry.InProcess)
	ours, theirs := net.Pipe()
	p := &inProcess{Conn: ours, worker: w, ended: make(chan struct{})}
	transport := &mcp.IOTransport{Reader: theirs, Writer: theirs, MaxLineLength: entry.Policy.MaxMessageBytes}
	session, err := entry.InProcess.Connect(context.WithValue(context.Background(), sessionKey{}, p), transport, nil)
	if err != nil {
		return nil, errors.Join(err, ours.Close())
	}
	// It is not one of the worker's goroutines, since Close would wait for a handler that is stuck.
	go func() {
		defer close(p.ended)
		_ = session.Wait() // Read tells why it ended.
	}()
	return p, nil
}

func (p *inProcess) Read(b []byte) (int, error) {
	n, err := p.Conn.Read(b)
	switch panicked := p.panicked.Load(); {
	case err != nil && panicked != nil:
		return n, fmt.Errorf("a handler panicked: %v", panicked.Value)
	case errors.Is(err, io.EOF):
		return n, &failure.Error{Clean: true, Err: errors.New("it closed its session")}
	}
	return n, err
}

// Close ends the contexts of the handlers. Nothing can kill one, so it gets the time that a process would.
func (p *inProcess) Close() error {
	_ = p.Conn.Close() // A pipe's never fails.
	stdin, term := p.worker.Spec.graces()
	if limit := max(max(stdin, 0)+max(term, 0), 100*time.Millisecond); !wait.Closed(p.ended, limit) {
		return fmt.Errorf("a handler was still running %v after its session was closed", limit)
	}
	return nil
}

// crash ends the session without a reply, as a panic would end a process.
func (p *inProcess) crash(panicked *task.PanicError) {
	p.panicked.CompareAndSwap(nil, panicked)
	p.worker.Supervisor.ReportPanic("a handler", panicked)
	_ = p.Conn.Close()
}

// recoverHandlers keeps a panic in one of our sessions from ending the host, which the go-sdk
// does not. It leaves the server's other sessions as they are.
func recoverHandlers(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (_ mcp.Result, err error) {
		p, ours := ctx.Value(sessionKey{}).(*inProcess)
		if !ours {
			return next(ctx, method, req)
		}
		defer func() {
			if r := recover(); r != nil {
				p.crash(&task.PanicError{Value: r, Stack: debug.Stack()})
				err = mcp.ErrConnectionClosed
			}
		}()
		result, err := next(ctx, method, req)
		tryEncoding(result)
		return result, err
	}
}

// tryEncoding runs the MarshalJSON methods in a tool's structured content, which the go-sdk does
// later, where a panic cannot be recovered. Those of a typed tool have already run.
func tryEncoding(result mcp.Result) {
	if r, _ := result.(*mcp.CallToolResult); r != nil {
		if _, encoded := r.StructuredContent.(json.RawMessage); !encoded {
			_, _ = json.Marshal(r.StructuredContent) // The go-sdk reports an error.
		}
	}
}

// guardedServers are those that have been given recoverHandlers, which cannot be taken off again.
type guardedServers struct {
	mu  sync.Mutex
	set map[weak.Pointer[mcp.Server]]bool
}

func (g *guardedServers) add(server *mcp.Server) {
	g.mu.Lock()
	defer g.mu.Unlock()
	key := weak.Make(server)
	if g.set[key] {
		return
	}
	if g.set == nil {
		g.set = map[weak.Pointer[mcp.Server]]bool{}
	}
	maps.DeleteFunc(g.set, func(old weak.Pointer[mcp.Server], _ bool) bool { return old.Value() == nil })
	g.set[key] = true
	server.AddReceivingMiddleware(recoverHandlers)
}
