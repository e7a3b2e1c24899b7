package actors

import (
	"context"
	"encoding/json"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/lifecycle"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/notification"
	"github.com/hermes-mcp/hermes-mcp/messages"
	"github.com/hermes-mcp/hermes-mcp/transports"
)

// noteBuffer is how far a caller's callbacks may fall behind its server.
const noteBuffer = 1024

// A call is one request on its way from a caller, through a server's mailbox, to
// a connection and back. It is its own message, so that a call allocates little.
type call struct {
	quiet

	// The caller sets these.
	ctx context.Context
	// began is when the request began to use up its timeout.
	began   time.Time
	to      *handle
	profile string
	entry   *config.Server
	caller  messages.Caller
	request transports.Request
	work    lifecycle.Work
	// harmless requests have no effect that could happen twice.
	harmless bool
	// vetted is the definition that an untrusted tool was let through with.
	vetted   *messages.Tool
	vettedIn *catalog.Listing
	// chore, when set, runs on a goroutine in place of sending the request, and
	// then runs in the actor once the chore has its outcome.
	chore func(context.Context, *transports.Conn) error
	then  func(error)
	// uri is the resource that a chore subscribes to, or unsubscribes from.
	uri string

	// The connection's reader sets these.
	reply      messages.Result
	replyErr   error
	progressed atomic.Int64 // as time since began
	notes      notes

	// The server's actor owns these. Closing done hands over result and err.
	passage
	result messages.Result
	err    error
	done   chan struct{}
}

// passage is how far a call has come.
type passage struct {
	// place is the call's number in the order of arrival.
	place  uint64
	clock  lifecycle.Clock
	sentAt time.Time
	// link is nil while the call is in the queue.
	link     *link
	id       transports.ID
	endChore context.CancelFunc
	resent   bool
	over     bool
	// forgetAt is when an abandoned call can no longer own a question.
	forgetAt time.Time
	// questions is the context of the call's questions, once it has had one.
	questions    context.Context
	endQuestions context.CancelFunc
}

// The messages that a call becomes.
type (
	replied   call
	abandoned call
	answered  call
)

// A note is a notification for the caller.
type note struct {
	log    bool
	params json.RawMessage
}

// notes are those that a caller has yet to be given. Most calls get none, so the
// queue takes no room until one comes.
type notes struct {
	ready chan struct{} // nil if the caller wants none
	mu    sync.Mutex
	queue []note
}

func (n *notes) take() []note {
	n.mu.Lock()
	defer n.mu.Unlock()
	taken := n.queue
	n.queue = nil
	return taken
}

// run sends the call to its server, and waits on the caller's goroutine.
func (c *call) run() (messages.Result, error) {
	c.done = make(chan struct{})
	if c.caller.Progress != nil || c.caller.Log != nil {
		c.notes.ready = make(chan struct{}, 1)
	}
	c.to.send(c)
	waiting(&c.caller)
	for left := c.ctx.Done(); ; {
		select {
		case <-c.done:
			return c.outcome()
		case <-c.notes.ready:
			c.deliverNotes()
		case <-left:
			// Only the actor knows whether the request was sent, so it answers this too.
			left = nil
			c.to.send((*abandoned)(c))
		case <-c.to.stopped:
			select {
			case <-c.done:
				return c.outcome()
			default:
				return messages.Result{}, errMoved // It was still in the mailbox.
			}
		}
	}
}

func waiting(caller *messages.Caller) {
	if caller.Waiting != nil {
		caller.Waiting()
	}
}

func (c *call) outcome() (messages.Result, error) {
	c.deliverNotes()
	return c.result, c.err
}

func (c *call) deliverNotes() {
	for _, n := range c.notes.take() {
		if c.ctx.Err() == nil {
			c.deliver(n)
		}
	}
}

func (c *call) deliver(n note) {
	if n.log {
		c.caller.Log(n.params)
		return
	}
	c.caller.Progress(notification.Progress(n.params))
}

// tell queues a note, and drops the oldest if the caller is far behind: the last
// progress is the one that matters.
func (c *call) tell(n note) {
	c.notes.mu.Lock()
	defer c.notes.mu.Unlock()
	if len(c.notes.queue) == noteBuffer {
		c.notes.queue = c.notes.queue[1:]
	}
	c.notes.queue = append(c.notes.queue, n)
	select {
	case c.notes.ready <- struct{}{}:
	default:
	}
}

// Progress implements [transports.Exchange]. It bypasses the mailbox, so a flood
// of it costs the actor nothing.
func (c *call) Progress(params json.RawMessage) {
	c.progressed.Store(int64(time.Since(c.began)))
	if c.caller.Progress != nil {
		c.tell(note{params: params})
	}
}

// Reply implements [transports.Exchange].
func (c *call) Reply(result json.RawMessage, err error) {
	c.reply, c.replyErr = messages.Result{Server: c.to.name, Raw: result}, err
	for key, value := range jsonrpc.Members(result) {
		switch key {
		case "isError":
			c.reply.IsError = string(value) == "true"
		case "resultType":
			c.reply.InputRequired = string(value) == `"input_required"`
		}
	}
	c.to.send((*replied)(c))
}

// finish gives the call its one answer.
func (c *call) finish(result messages.Result, err error) {
	if c.over {
		return
	}
	c.over, c.result, c.err = true, result, err
	if c.endQuestions != nil {
		c.endQuestions()
	}
	if c.done != nil {
		close(c.done)
	}
	if c.then != nil {
		c.then(err)
	}
}

// abort answers a call that its actor panicked on. One that it had already put in
// a list is failed again from there, to no effect.
func (c *call) abort() { c.finish(messages.Result{}, crashedWith(c.to.name, c.link != nil)) }
