package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/budget"
	"github.com/hermes-mcp/hermes-mcp/internal/util/ctxvalues"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/extension"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A resumableCall is a call that can outlive the request that made it: one that is suspended
// until a modern client answers its questions, or a task.
type resumableCall struct {
	binding binding
	// request has only the names.
	request messages.Request
	cancel  context.CancelFunc
	// unbind keeps the end of the client's connection from cancelling the call.
	unbind func() bool
	done   chan struct{} // closed once result and err are set
	result messages.Result
	err    error
	size   int // of the request, which it keeps
	// taskAt is when a client that takes tasks is given one, or zero.
	taskAt time.Time
	isTask atomic.Bool

	// These belong to suspendedCalls.
	stateKey string
	number   uint64
	expiry   *time.Timer

	mu      sync.Mutex
	current *request // the one that waits for the call; nil while it is suspended
	// progress takes the place of current's once the call is a task.
	progress func(messages.Progress)
	// store is set once the result may have to wait. stored says that it has been given it.
	store  *budget.Store
	stored bool
	// task is the server's own. Its Status is empty until there is one.
	task extension.Task
	// reported is its own last message. One from progress may have taken its place in task.
	reported string
	open     []*question
	lastKey  int
	changed  chan struct{}
}

type question struct {
	messages.Question
	ctx    context.Context
	key    string
	answer chan outcome
	// taken says that a legacy client is being asked.
	taken atomic.Bool
}

type outcome struct {
	result json.RawMessage
	err    error
}

func (q *question) settle(result json.RawMessage, err error) {
	select {
	case q.answer <- outcome{result, err}:
	default:
	}
}

// startResumable runs a call on a goroutine of its own, and returns once it is under way.
func startResumable(r *request, req messages.Request) *resumableCall {
	ctx, cancel := context.WithCancel(ctxvalues.With(r.g.running, r.values))
	call := &resumableCall{
		binding: bindingOf(r, &req), request: messages.Request{Method: req.Method, Server: req.Server, Name: req.Name},
		cancel: cancel, unbind: func() bool { return false }, size: len(r.params), current: r, done: make(chan struct{}), changed: make(chan struct{}),
	}
	var noRetry <-chan struct{}
	if r.out.header() == nil { // Over HTTP, the retry comes in another request.
		call.unbind, noRetry = context.AfterFunc(r.client.ctx, cancel), r.out.disconnected()
	}
	underway := make(chan struct{})
	c := &req.Caller
	c.Waiting, c.Progress = sync.OnceFunc(func() { close(underway) }), call.progressed
	if c.Log != nil {
		c.Log = func(params json.RawMessage) { call.withCurrent(func(r *request) { r.log(params) }) }
	}
	capabilities := c.Capabilities
	c.Ask = func(ctx context.Context, q messages.Question) (json.RawMessage, error) {
		if err := checkCapability(capabilities, q); err != nil {
			return nil, err
		}
		id, _ := r.client.questions.expect() // so that its stream is read on
		defer r.client.questions.forget(id)
		return call.ask(ctx, q, r.client.account, noRetry)
	}
	if c.Approve != nil {
		c.Approve = approver(r.client.endpoint, c.Ask)
	}
	call.err = errPanicked // unless do returns
	own := r.newCall(&req)
	if own.Notified != nil {
		own.Notified = func(method string, params json.RawMessage) {
			call.withCurrent(func(r *request) { r.notifyOfUnknown(method, params) })
		}
	}
	if r.tasks == backend.TasksIfOffered || r.tasks == backend.TasksIfSupported {
		own.TaskChanged = call.taskChanged
	}
	r.g.work.Go(func() {
		defer cancel()
		defer call.unbind()
		defer r.g.suspended.ended(call)
		defer c.Waiting()
		defer call.end()
		call.result, call.err = r.do(ctx, own)
	})
	<-underway
	return call
}

func (call *resumableCall) end() {
	call.mu.Lock()
	defer call.mu.Unlock()
	call.keep()
	close(call.done)
	call.signalLocked()
}

// keep moves a result that may have to wait to a file, if memory has no room. The caller holds call.mu.
func (call *resumableCall) keep() {
	if call.store == nil || call.stored {
		return
	}
	call.stored = true
	if rpc, ok := errors.AsType[*messages.RPCError](call.err); ok {
		if size := len(rpc.Message) + len(rpc.Data); size > smallMessage && !call.store.Hold(size) {
			call.err = &messages.RPCError{Code: rpc.Code, Message: extension.ShortMessage(rpc.Message) + " (there was no room to keep the rest of this error)"}
		}
	}
	if raw := call.result.Raw; len(raw) > smallMessage && !call.store.Hold(len(raw)) {
		if failure := call.store.Append(raw); failure != nil {
			call.err = dropped(failure).err
		}
		call.result.Raw = nil
	}
}

// kept returns the outcome of a call that has ended.
func (call *resumableCall) kept() (messages.Result, error) {
	call.mu.Lock()
	result, err, store := call.result, call.err, call.store
	call.mu.Unlock()
	if err == nil && result.Raw == nil {
		result.Raw = make([]byte, store.Size())
		if _, err := io.ReadFull(store.Reader(), result.Raw); err != nil || len(result.Raw) == 0 {
			return messages.Result{}, dropped(cmp.Or(err, io.ErrUnexpectedEOF)).err
		}
	}
	return result, err
}

// outcome waits for the call to end, and hands over its result.
func (call *resumableCall) outcome() (messages.Result, error) {
	<-call.done
	defer call.store.Close()
	return call.kept()
}

// abandon ends a call that nobody will come back for.
func (call *resumableCall) abandon() {
	call.cancel()
	<-call.done
	call.store.Close()
}

// detach makes the call a task, which keeps its result in store and outlives its client's connection.
func (call *resumableCall) detach(store *budget.Store, progress func(messages.Progress)) {
	call.unbind()
	call.isTask.Store(true)
	call.mu.Lock()
	defer call.mu.Unlock()
	call.current, call.progress, call.binding.arguments = nil, progress, nil
	if call.stored {
		return
	}
	call.store.Close()
	call.store = store
	if wait.IsClosed(call.done) {
		call.keep()
	}
}

// state returns the server's task, the open questions, and what is closed at the next change.
func (call *resumableCall) state() (extension.Task, []*question, <-chan struct{}) {
	call.mu.Lock()
	defer call.mu.Unlock()
	return call.task, slices.Clone(call.open), call.changed
}

func (call *resumableCall) signal() {
	call.mu.Lock()
	defer call.mu.Unlock()
	call.signalLocked()
}

func (call *resumableCall) signalLocked() {
	close(call.changed)
	call.changed, call.task.Updated = make(chan struct{}), time.Now()
}

func (call *resumableCall) taskChanged(task extension.Task) {
	call.mu.Lock()
	defer call.mu.Unlock()
	if call.task.Status == "" || task.Message != call.reported {
		call.reported, task.Message = task.Message, cmp.Or(task.Message, call.task.Message)
		call.task = task
		call.signalLocked()
	}
}

func (call *resumableCall) progressed(p messages.Progress) {
	call.withCurrent(func(r *request) { r.progress(p) })
	call.mu.Lock()
	progress := call.progress
	if message := extension.ShortMessage(p.Message); progress != nil && message != "" && message != call.task.Message {
		call.task.Message = message // The extension has no other way to show it.
		call.signalLocked()
	}
	call.mu.Unlock()
	if progress != nil {
		progress(p)
	}
}

// withCurrent calls f with the request that waits for the call, if one does.
func (call *resumableCall) withCurrent(f func(*request)) {
	call.mu.Lock()
	defer call.mu.Unlock()
	if call.current != nil {
		f(call.current)
	}
}

func (call *resumableCall) setCurrent(r *request) {
	call.mu.Lock()
	defer call.mu.Unlock()
	call.current = r
}

// ask waits for an answer, until noRetry says that none can come. A task's may come on another connection.
func (call *resumableCall) ask(ctx context.Context, q messages.Question, account *budget.Account, noRetry <-chan struct{}) (json.RawMessage, error) {
	asked := &question{Question: q, ctx: ctx, answer: make(chan outcome, 1)}
	call.mu.Lock()
	if call.store == nil {
		call.store = account.NewStore()
	}
	call.lastKey++
	asked.key, call.open = "question-"+strconv.Itoa(call.lastKey), append(call.open, asked)
	call.signalLocked()
	call.mu.Unlock()
	defer call.close(func(open *question) bool { return open == asked })
	for ; ; noRetry = nil {
		select {
		case answer := <-asked.answer:
			return answer.result, answer.err
		case <-noRetry:
			if len(asked.answer) == 0 && !call.isTask.Load() { // The retry may have been the last line.
				return nil, cannotAnswer("its input has ended")
			}
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// close takes those that match from the open questions.
func (call *resumableCall) close(match func(*question) bool) {
	call.mu.Lock()
	defer call.mu.Unlock()
	before := len(call.open)
	call.open = slices.DeleteFunc(call.open, match)
	if len(call.open) < before {
		call.signalLocked()
	}
}

// answer takes a modern client's responses. A question that has none stays open.
func (call *resumableCall) answer(responses json.RawMessage) {
	call.close(func(q *question) bool {
		answer := jsonrpc.Get(responses, q.key)
		if jsonrpc.IsObject(answer) {
			q.settle(answer, nil)
		}
		return jsonrpc.IsObject(answer)
	})
}
