package gateway

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/budget"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A modern client cannot be sent a request. When a legacy server or the trust
// gate has a question for one, its request is answered with input_required while
// the call stays open upstream, suspended until the client comes back.

// A resumableCall is a call that can outlive the request that made it.
type resumableCall struct {
	binding binding
	cancel  context.CancelFunc
	asked   chan *question
	done    chan struct{} // closed once result and err are set
	result  messages.Result
	err     error
	// store is set once the call has asked. Its result may then have to wait for a retry.
	store atomic.Pointer[budget.Store]
	size  int // of the request, which it keeps

	// These belong to the current request.
	open    []*question
	lastKey int

	// These belong to suspendedCalls.
	state  string
	number uint64
	expiry *time.Timer

	mu      sync.Mutex
	current *request // the one that waits for the call; nil while it is suspended
}

type question struct {
	messages.Question
	ctx    context.Context
	key    string
	answer chan json.RawMessage
}

// relayModern carries out, or resumes, the request of a modern client.
func relayModern(r *request, req *messages.Request) (messages.Result, error) {
	req.Caller.TakesInputRequired = true
	if raw := jsonrpc.Get(req.Extra, "requestState"); !jsonrpc.IsNull(raw) {
		if state, _ := jsonrpc.String(raw); r.g.suspended.issued(state) {
			return resume(r, req, state)
		}
		// Only a modern server issues state. Another would run the tool anew.
		offer := r.client.listing().target(req)
		if offer.Starting && !offer.Listed {
			offer = r.awaitListing().target(req)
		}
		if !isModern(offer) {
			return messages.Result{}, badState()
		}
	}
	if !canBeAsked(r.state.capabilities) {
		return r.do(r.ctx, req)
	}
	return startResumable(r, *req).await(r)
}

func canBeAsked(capabilities json.RawMessage) bool {
	return slices.ContainsFunc([]string{"elicitation", "sampling", "roots"}, func(key string) bool { return jsonrpc.Get(capabilities, key) != nil })
}

func badState() error {
	return &messages.RPCError{
		Code:    jsonrpc.CodeInvalidParams,
		Message: "the requestState has expired, has given way to others, has been used, or belongs to another request",
	}
}

func bindingOf(r *request, req *messages.Request) binding {
	return binding{r.client.endpoint, r.client.key, req.Server, req.Name, req.Method, req.Arguments}
}

// startResumable runs a call on a goroutine of its own, and returns once it is under way.
func startResumable(r *request, req messages.Request) *resumableCall {
	parent, noRetry := r.client.ctx, r.out.disconnected()
	if r.out.header() != nil {
		parent, noRetry = r.g.running, nil // the retry comes in another HTTP request
	}
	ctx, cancel := context.WithCancel(parent)
	call := &resumableCall{binding: bindingOf(r, &req), cancel: cancel, size: len(r.params), current: r, asked: make(chan *question), done: make(chan struct{})}
	underway := make(chan struct{})
	c := &req.Caller
	c.Waiting = sync.OnceFunc(func() { close(underway) })
	c.Progress = func(progress messages.Progress) { call.withCurrent(func(r *request) { r.progress(progress) }) }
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
		call.store.CompareAndSwap(nil, r.client.account.NewStore())
		return call.ask(ctx, q, noRetry)
	}
	if c.Approve != nil {
		c.Approve = approver(r.client.endpoint, c.Ask)
	}

	call.err = errPanicked // unless do returns
	r.g.work.Go(func() {
		defer cancel()
		defer r.g.suspended.ended(call)
		defer c.Waiting()
		defer close(call.done)
		call.keep(r.do(ctx, &req))
	})
	<-underway
	return call
}

// keep sets the outcome. A result that may have to wait goes to a file if memory has no room.
func (call *resumableCall) keep(result messages.Result, err error) {
	if store := call.store.Load(); store != nil && len(result.Raw) > smallMessage && !store.Hold(len(result.Raw)) {
		if failure := store.Append(result.Raw); failure != nil {
			err = dropped(failure).err
		}
		result.Raw = nil
	}
	call.result, call.err = result, err
}

// outcome waits for the call to end, and hands over its result.
func (call *resumableCall) outcome() (messages.Result, error) {
	<-call.done
	result, store := call.result, call.store.Load()
	defer store.Close()
	call.result.Raw = nil
	if size := store.Size(); size > 0 {
		result.Raw = make([]byte, size)
		if _, err := io.ReadFull(store.Reader(), result.Raw); err != nil {
			return messages.Result{}, dropped(err).err
		}
	}
	return result, call.err
}

// abandon ends a call that nobody will come back for.
func (call *resumableCall) abandon() {
	call.cancel()
	<-call.done
	call.store.Load().Close()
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

// ask waits for the answer that a retry brings, until noRetry says that none can come.
func (call *resumableCall) ask(ctx context.Context, q messages.Question, noRetry <-chan struct{}) (json.RawMessage, error) {
	asked := &question{Question: q, ctx: ctx, answer: make(chan json.RawMessage, 1)}
	for queue := call.asked; ; queue = nil {
		select {
		case queue <- asked:
		case answer := <-asked.answer:
			return answer, nil
		case <-noRetry:
			if len(asked.answer) == 0 { // The retry may have been the last line.
				return nil, cannotAnswer("its input has ended")
			}
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// resume hands a retry's answers to the call that state stands for.
func resume(r *request, req *messages.Request, state string) (messages.Result, error) {
	call := r.g.suspended.take(state, bindingOf(r, req))
	if call == nil {
		return messages.Result{}, badState()
	}
	call.setCurrent(r)
	responses := jsonrpc.Get(req.Extra, "inputResponses")
	call.open = slices.DeleteFunc(call.open, func(q *question) bool {
		answer := jsonrpc.Get(responses, q.key)
		if !jsonrpc.IsObject(answer) {
			return q.ctx.Err() != nil // one that is still open is asked again
		}
		q.answer <- answer
		return true
	})
	return call.await(r)
}

// await has r wait for the call's outcome or its next question.
func (call *resumableCall) await(r *request) (messages.Result, error) {
	r.out.yield()
	defer call.setCurrent(nil)
	if len(call.open) == 0 {
		select {
		case q := <-call.asked:
			call.lastKey++
			q.key = "question-" + strconv.Itoa(call.lastKey)
			call.open = append(call.open, q)
		case <-r.ctx.Done():
			call.cancel()
			return call.outcome()
		case <-call.done:
			return call.outcome()
		}
	}
	requests := []byte("{")
	for _, q := range call.open {
		requests = appendInputRequest(requests, q.key, q.Question)
	}
	state := r.g.suspended.put(call)
	result := fmt.Appendf(nil, `{"resultType":"input_required","inputRequests":%s},"requestState":%q}`, requests, state)
	return messages.Result{Raw: result, InputRequired: true, Modern: true}, nil
}
