package gateway

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A modern client cannot be sent a request. When a legacy server or the trust
// gate has a question for one, its request is answered with input_required while
// the call stays open upstream, parked until the client comes back.

// A parked is a call that can outlive the request that made it.
type parked struct {
	binding binding
	cancel  context.CancelFunc
	asked   chan *question
	done    chan struct{} // closed once result and err are set
	result  messages.Result
	err     error

	// These belong to the request that attends the call.
	open   []*question
	serial int

	// These belong to the parking.
	state  string
	expiry *time.Timer

	mu        sync.Mutex
	attendant *request // nil between requests
}

type question struct {
	messages.Question
	ctx    context.Context
	key    string
	answer chan json.RawMessage
}

// relayModern carries out, or takes up, the request of a modern client.
func (r *request) relayModern(req *messages.Request) (messages.Result, error) {
	req.Caller.TakesInputRequired = true
	if raw := jsonrpc.Get(req.Extra, "requestState"); !jsonrpc.IsNull(raw) {
		if state, _ := jsonrpc.String(raw); r.g.parking.issued(state) {
			return r.resume(req, state)
		}
		// Only a modern server issues state. Another would run the tool anew.
		offer := r.client.endpoint.listing().target(req)
		if offer.Starting && !offer.Listed {
			offer = r.settled().target(req)
		}
		if !isModern(offer) {
			return messages.Result{}, badState()
		}
	}
	if !canBeAsked(r.terms.capabilities) {
		return r.do(r.ctx, req)
	}
	return r.attend(r.start(*req))
}

func canBeAsked(capabilities json.RawMessage) bool {
	for key := range jsonrpc.Members(capabilities) {
		if key == "elicitation" || key == "sampling" || key == "roots" {
			return true
		}
	}
	return false
}

func badState() error {
	return &messages.RPCError{
		Code:    jsonrpc.CodeInvalidParams,
		Message: "the requestState has expired, has been used, or belongs to another request",
	}
}

func (r *request) binding(req *messages.Request) binding {
	return binding{r.client.endpoint, r.identity(), req.Server, req.Name, req.Method, req.Arguments}
}

// start runs a call on a goroutine of its own, and returns once it is under way.
func (r *request) start(req messages.Request) *parked {
	life := r.client.ctx
	if r.out.header() != nil {
		life = r.g.running
	}
	ctx, cancel := context.WithCancel(life)
	p := &parked{binding: r.binding(&req), cancel: cancel, attendant: r, asked: make(chan *question), done: make(chan struct{})}
	underway := make(chan struct{})
	c := &req.Caller
	c.Waiting = sync.OnceFunc(func() { close(underway) })
	c.Progress = func(progress messages.Progress) { p.tell(func(r *request) { r.progress(progress) }) }
	if c.Log != nil {
		c.Log = func(params json.RawMessage) { p.tell(func(r *request) { r.log(params) }) }
	}
	capabilities := c.Capabilities
	c.Ask = func(ctx context.Context, q messages.Question) (json.RawMessage, error) {
		if err := undeclared(capabilities, q); err != nil {
			return nil, err
		}
		return p.ask(ctx, q)
	}
	if c.Approve != nil {
		c.Approve = r.client.endpoint.approver(c.Ask)
	}

	g := r.g
	g.work.add(1)
	go func() {
		defer g.work.add(-1)
		defer cancel()
		p.result, p.err = r.do(ctx, &req)
		close(p.done)
		c.Waiting()
		g.parking.ended(p)
	}()
	<-underway
	return p
}

// tell passes news of the call to the request that attends it, if one does.
func (p *parked) tell(news func(*request)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.attendant != nil {
		news(p.attendant)
	}
}

func (p *parked) attendedBy(r *request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.attendant = r
}

func (p *parked) ask(ctx context.Context, q messages.Question) (json.RawMessage, error) {
	asked := &question{Question: q, ctx: ctx, answer: make(chan json.RawMessage, 1)}
	for queue := p.asked; ; queue = nil {
		select {
		case queue <- asked:
		case answer := <-asked.answer:
			return answer, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// resume hands a retry's answers to the call that state stands for.
func (r *request) resume(req *messages.Request, state string) (messages.Result, error) {
	p := r.g.parking.take(state, r.binding(req))
	if p == nil {
		return messages.Result{}, badState()
	}
	r.out.yield()
	p.attendedBy(r)
	responses := jsonrpc.Get(req.Extra, "inputResponses")
	p.open = slices.DeleteFunc(p.open, func(q *question) bool {
		answer := jsonrpc.Get(responses, q.key)
		if !jsonrpc.IsObject(answer) {
			return q.ctx.Err() != nil // if it still stands, it is asked again
		}
		q.answer <- answer
		return true
	})
	return r.attend(p)
}

// attend waits for the call's outcome or its next question.
func (r *request) attend(p *parked) (messages.Result, error) {
	r.out.yield()
	defer p.attendedBy(nil)
	if len(p.open) == 0 {
		select {
		case q := <-p.asked:
			p.serial++
			q.key = "question-" + strconv.Itoa(p.serial)
			p.open = append(p.open, q)
		case <-r.ctx.Done():
			p.cancel()
			<-p.done
			return p.result, p.err
		case <-p.done:
			return p.result, p.err
		}
	}
	requests := []byte("{")
	for _, q := range p.open {
		requests = appendInputRequest(requests, q.key, q.Question)
	}
	state, ok := r.g.parking.put(p)
	if !ok {
		p.cancel()
		return messages.Result{}, &messages.Error{
			Kind:  messages.OutcomeUnknown,
			Name:  p.binding.name,
			Cause: "it needs input, and was cancelled because too many calls are waiting for theirs",
		}
	}
	result := fmt.Appendf(nil, `{"resultType":"input_required","inputRequests":%s},"requestState":%q}`, requests, state)
	return messages.Result{Raw: result, InputRequired: true, Modern: true}, nil
}
