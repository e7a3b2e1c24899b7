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

// A link is the faulty stretch between a server and one wire. It knows nothing of the
// server, so a scripted one and a real one suffer alike.
type link struct {
	*life
	wire
	ctx     context.Context // ends with the wire
	delayed *sync.WaitGroup // the replies that a fault holds back

	mu      sync.Mutex
	waiting map[string]*exchange // the requests that are tagged or that a fault fired on, by id
}

func newLink(ctx context.Context, l *life, w wire) *link {
	return &link{life: l, wire: w, ctx: ctx, delayed: new(sync.WaitGroup), waiting: map[string]*exchange{}}
}

// An exchange is one message from the client and the way back for its reply.
// A fault works by replacing or wrapping deliver and reply.
type exchange struct {
	*link
	message *message
	http    *response // the answer to the HTTP request that brought the message, if one did

	deliver func()             // hands the message to the server
	reply   func(frame []byte) // hands the server's reply to the client
}

// fromClient takes a message through the faults that it sets off, and then to deliver.
func (k *link) fromClient(m *message, via *response, deliver func()) {
	if fresh := k.board.follow(k.injector); len(fresh) > 0 {
		if k.actAtStart(fresh); !k.awake(k.ctx) {
			return
		}
	}
	due, tag := k.dueOn(k.life, m, via != nil), m.params.Meta.Tag
	if len(due) == 0 && tag == "" {
		k.ledger.arrival(m)
		deliver()
		return
	}
	x := &exchange{link: k, message: m, http: via, reply: k.send}
	x.deliver = func() {
		k.ledger.arrival(m)
		if m.isRequest() {
			k.mu.Lock()
			k.waiting[idKey(m.ID)] = x
			k.mu.Unlock()
		}
		deliver()
	}
	for _, a := range due {
		k.recordFiring(a)
	}
	for _, a := range slices.Backward(due) { // the last to wrap is the first to act
		a.onMessage(a.Fault, x)
	}
	x.deliver()
}

// claim passes a frame from the server to the faults that wait for it, if any do.
func (k *link) claim(frame []byte) bool {
	k.mu.Lock()
	idle := len(k.waiting) == 0
	k.mu.Unlock()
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
	k.mu.Lock()
	x := k.waiting[key]
	delete(k.waiting, key)
	k.mu.Unlock()
	if x != nil {
		k.ledger.departure(x.message, frame)
		if x.message.Method == methodListTools {
			k.noteTools(frame)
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
