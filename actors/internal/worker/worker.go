// Package worker runs one process or HTTP session of a server, and every goroutine that
// serves it. A worker fails and does not recover: it tells its [Supervisor], which decides
// what comes next. A panic on any of its goroutines is such a failure.
package worker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/hermes-mcp/hermes-mcp/actors/internal/actorsys"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog"
	"github.com/hermes-mcp/hermes-mcp/internal/process/proc"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
	"github.com/hermes-mcp/hermes-mcp/transports"
)

// ErrConnectTimeout is the failure of a worker that was not ready in time.
var ErrConnectTimeout = errors.New("it was not ready within connect_timeout")

// A Supervisor is the server that a worker belongs to. Its methods never block.
type Supervisor interface {
	actorsys.PanicReporter
	// Send takes the messages below.
	Send(actorsys.Message)
}

// A Report is the part that all of a worker's messages have.
type Report struct {
	actorsys.Quiet
	Worker *Worker
}

type (
	// Connected reports a finished handshake and first list.
	Connected struct {
		Report
		Conn *transports.Conn
		// Listing is nil in a transparent session.
		Listing *catalog.Listing
		PID     int
	}
	// Failed reports that the worker could not connect, or has ended. It may come twice.
	Failed struct {
		Report
		Err error
	}
	// Probed reports the outcome of [Worker.Probe].
	Probed struct {
		Report
		Probe int
		Err   error
	}
	// Measured reports the outcome of [Worker.Measure].
	Measured struct {
		Report
		Bytes int64
	}
	// Asked carries a question. Carrier is the request whose HTTP response held it, or nil.
	Asked struct {
		Report
		Carrier  transports.Exchange
		Question *transports.Question
	}
	// Logged carries a log message, and its carrier as for Asked.
	Logged struct {
		Report
		Carrier transports.Exchange
		Params  json.RawMessage
	}
	// Notified carries a notification of an extension, and its carrier as for Asked.
	Notified struct {
		Report
		Carrier transports.Exchange
		Method  string
		Params  json.RawMessage
	}
	// Updated carries the news that a resource has changed.
	Updated struct {
		Report
		Params json.RawMessage
	}
	// ListsChanged reports that [Lister.Stale] has become true.
	ListsChanged struct{ Report }
)

// Abort answers the question, which the supervisor panicked on.
func (m Asked) Abort() {
	m.Question.Answer(nil, &messages.RPCError{Code: jsonrpc.CodeInvalidRequest, Message: "the client failed"})
}

// Options describe one worker.
type Options struct {
	Env        *Env
	Spec       *Spec
	Supervisor Supervisor
	Log        zerolog.Logger
	Warnings   *Warnings
	// Memory is what worked for the last worker.
	Memory transports.Memory
	// First says that this is the server's first attempt, which waits at the start gate.
	First bool
	// After are the ends of the processes that must be gone before this one starts.
	After []<-chan struct{}
}

// A Worker is safe for concurrent use.
type Worker struct {
	Options
	Lists Lister

	// ctx ends when the worker is stopped, and done is closed after its teardown.
	ctx    context.Context
	cancel context.CancelFunc
	done   chan struct{}
	// rootsGiven is signalled when the server's request for roots has been answered.
	rootsGiven chan struct{}
	// child is the process, once there is one.
	child atomic.Pointer[proc.Child]
	// loginStamp stands for the stored login as the worker found it.
	loginStamp atomic.Pointer[string]
}

// Start starts a worker, which reports Connected or Failed.
func Start(opts Options) *Worker {
	w := &Worker{Options: opts, done: make(chan struct{}), rootsGiven: make(chan struct{}, 1)}
	w.Lists.worker = w
	w.ctx, w.cancel = context.WithCancel(context.Background())
	w.Go(w.run)
	return w
}

// Stop ends the worker. Its requests in flight fail.
func (w *Worker) Stop() { w.cancel() }

// Drain ends the worker once the requests in flight on its connection have their answers.
func (w *Worker) Drain(conn *transports.Conn) {
	w.Go(func() {
		defer w.Stop()
		conn.Drain(w.ctx)
	})
}

// Context ends when the worker is stopped.
func (w *Worker) Context() context.Context { return w.ctx }

// Done is closed when the worker's processes are gone.
func (w *Worker) Done() <-chan struct{} { return w.done }

// Go runs f on a goroutine of the worker's.
func (w *Worker) Go(f func()) {
	w.Env.Sys.Tasks.Go(func() {
		_ = w.Try(func() error { f(); return nil }) // Only a panic is an error, and Try reports it.
	})
}

// Try returns the error of f. A panic in f fails the worker too.
func (w *Worker) Try(f func() error) (err error) {
	if panicked := task.Try(func() error { err = f(); return nil }); panicked != nil {
		w.fail(panicked)
		return panicked
	}
	return err
}

func (w *Worker) fail(err error) {
	if p, ok := errors.AsType[*task.PanicError](err); ok {
		w.Supervisor.ReportPanic("a worker", p)
	}
	w.Supervisor.Send(Failed{w.report(), err})
}

func (w *Worker) report() Report { return Report{Worker: w} }

// run is the worker's main goroutine, from dialling to teardown.
func (w *Worker) run() {
	defer close(w.done)
	if !wait.All(w.ctx, w.After...) {
		return
	}
	d := dialer{worker: w, memory: w.Memory, closed: make(chan error, 1)}
	defer d.close()
	listing, err := w.connect(&d)
	if err != nil {
		w.fail(err)
		return
	}
	connected := Connected{Report: w.report(), Conn: d.conn, Listing: listing}
	if child := w.child.Load(); child != nil {
		connected.PID = child.PID()
	}
	if hook := w.Env.Inspect.Connected; hook != nil {
		hook(d.conn, w.child.Load())
	}
	w.Supervisor.Send(connected)
	if listing != nil {
		w.Lists.save(listing)
	}
	for {
		select {
		case err := <-d.closed:
			w.fail(err)
			return
		case <-w.Spec.Roots.changes():
			d.conn.RootsChanged()
		case <-w.ctx.Done():
			return
		}
	}
}

// connect dials and reads the lists, within connect_timeout.
func (w *Worker) connect(d *dialer) (*catalog.Listing, error) {
	if len(w.Spec.Entry.DependsOn) > 0 {
		if err := w.Env.AwaitDependencies(w.ctx, w.Spec.Profile, w.Spec.Entry); err != nil {
			return nil, err
		}
	}
	if w.First {
		leave, err := w.Env.StartGate.Enter(w.ctx)
		if err != nil {
			return nil, err
		}
		defer leave()
	}
	limit := w.Spec.Entry.Policy.ConnectTimeout
	ctx, cancel := context.WithTimeout(w.ctx, limit)
	defer cancel()
	listing, err := w.dialAndList(ctx, d)
	if err == nil {
		if memory, again := d.conn.Reconsider(ctx); again {
			d.close()
			*d = dialer{worker: w, memory: memory, closed: make(chan error, 1)}
			listing, err = w.dialAndList(ctx, d)
		}
	}
	if err == nil {
		w.awaitRoots(ctx, d.conn)
		err = w.checkMemoryAtStart()
	}
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() != nil {
		err = &failure.Error{
			Err:  fmt.Errorf("%w (%v)%s", ErrConnectTimeout, limit, w.Spec.StderrTail()),
			Next: "Check that it is an MCP server, or raise connect_timeout if it is slow to start.",
		}
	}
	return listing, err
}

func (w *Worker) dialAndList(ctx context.Context, d *dialer) (*catalog.Listing, error) {
	if err := d.dial(ctx); err != nil || w.Spec.Session != nil {
		return nil, err
	}
	info := d.conn.Info()
	raw := catalog.Raw{Revision: info.Revision, Info: info.ServerInfo, Capabilities: info.Capabilities, Instructions: info.Instructions}
	return w.Lists.read(ctx, d.conn, raw, allLists)
}

// Probe checks that the server still answers, and reports Probed with that number.
func (w *Worker) Probe(conn *transports.Conn, number int, timeout time.Duration) {
	w.Go(func() {
		ctx, cancel := context.WithTimeout(w.ctx, timeout)
		defer cancel()
		err := conn.Probe(ctx)
		if err != nil && ctx.Err() != nil {
			err = fmt.Errorf("it answered nothing for %v%s", timeout, w.Spec.StderrTail())
		}
		w.Supervisor.Send(Probed{w.report(), number, err})
	})
}

// AwaitLogin reports whether, before ctx ended, any process stored another login than
// the one that the worker tried, or the host came to have other credentials.
func (w *Worker) AwaitLogin(ctx context.Context) bool {
	for tried := w.loginStamp.Load(); tried == nil || *tried == w.Spec.Account.Stamp(); {
		if !wait.Sleep(ctx, time.Second) {
			return false
		}
		if w.Spec.Credentials.Renewed(ctx) {
			break
		}
	}
	return true
}
