package faults

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"
)

// A wire carries frames to the client.
type wire interface {
	// send writes a reply, and may use the frame's spare capacity.
	send(frame []byte)
	// sendAside writes something that comes before a reply.
	sendAside(frame []byte)
	// sendPart writes the start of a frame and hangs up.
	sendPart(part []byte)
	// stall notes that a reply will never come.
	stall()
}

// An interceptor applies faults between a server and one wire. It knows nothing of the
// server, so a scripted one and a real one suffer alike.
type interceptor struct {
	*incarnation
	wire
	ctx     context.Context // ends with the wire
	delayed *sync.WaitGroup // the replies that a fault holds back

	mu      sync.Mutex
	waiting map[string]*exchange // the requests that are tagged or that a fault fired on, by id
}

func newInterceptor(ctx context.Context, inc *incarnation, w wire) *interceptor {
	return &interceptor{incarnation: inc, wire: w, ctx: ctx, delayed: new(sync.WaitGroup), waiting: map[string]*exchange{}}
}

// An exchange is one message from the client and the way back for its reply.
// A fault works by replacing or wrapping deliver and reply.
type exchange struct {
	*interceptor
	message *message
	http    *response // the answer to the HTTP request that brought the message, if one did

	deliver func()             // hands the message to the server
	reply   func(frame []byte) // hands the server's reply to the client
}

// fromClient takes a message through the faults that it sets off, and then to deliver.
func (ic *interceptor) fromClient(m *message, via *response, deliver func()) {
	if fresh := ic.board.follow(ic.injector); len(fresh) > 0 {
		if ic.actAtStart(fresh); !ic.awake(ic.ctx) {
			return
		}
	}
	due, tag := ic.dueOn(ic.incarnation, m, via != nil), m.params.Meta.Tag
	if len(due) == 0 && tag == "" {
		ic.ledger.arrival(m)
		deliver()
		return
	}
	x := &exchange{interceptor: ic, message: m, http: via, reply: ic.send}
	x.deliver = func() {
		ic.ledger.arrival(m)
		if m.isRequest() {
			ic.mu.Lock()
			ic.waiting[idKey(m.ID)] = x
			ic.mu.Unlock()
		}
		deliver()
	}
	for _, a := range due {
		ic.recordFiring(a)
	}
	for _, a := range slices.Backward(due) { // the last to wrap is the first to act
		a.onMessage(a.Fault, x)
	}
	x.deliver()
}

// claim passes a frame from the server to the faults that wait for it, if any do.
func (ic *interceptor) claim(frame []byte) bool {
	ic.mu.Lock()
	idle := len(ic.waiting) == 0
	ic.mu.Unlock()
	if idle {
		return false
	}
	var head struct {
		ID     json.RawMessage
		Method string
	}
	if json.Unmarshal(frame, &head) != nil || head.Method != "" {
		return false
	}
	key := idKey(head.ID)
	ic.mu.Lock()
	x := ic.waiting[key]
	delete(ic.waiting, key)
	ic.mu.Unlock()
	if x != nil {
		ic.ledger.departure(x.message, frame)
		if x.message.Method == methodListTools {
			ic.noteTools(frame)
		}
		x.reply(frame)
	}
	return x != nil
}

// idKey gives one spelling to a string id, which a real server may escape in its own way.
func idKey(id json.RawMessage) string {
	var text string
	if json.Unmarshal(id, &text) == nil {
		return `"` + text
	}
	return string(id)
}

// beforeReply has f run just before the reply goes out.
func (x *exchange) beforeReply(f func()) {
	reply := x.reply
	x.reply = func(frame []byte) {
		f()
		reply(frame)
	}
}

// answer replies in the server's place, so that it never sees the message.
func (x *exchange) answer(frame []byte) {
	x.deliver = func() {
		if x.message.isRequest() {
			x.reply(frame)
		}
	}
}

// delay runs f later without holding up other messages, and keeps the wire open for it.
func (x *exchange) delay(length time.Duration, f func()) {
	x.delayed.Go(func() {
		if sleep(x.ctx, length) {
			f()
		}
	})
}
