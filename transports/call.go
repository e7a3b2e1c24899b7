package transports

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/transparent"
)

// An ID names one request of one Conn. It is never zero.
type ID int64

// idBase keeps our ids apart from those of a server's questions, which count from
// zero: a server that logs what it reads to stdout would seem to answer us.
const idBase = 1000

func (id ID) append(dst []byte) []byte { return strconv.AppendInt(dst, int64(id), 10) }

// parseID reads one of our ids, also when it comes back as a string or a float.
// It returns zero for anything else.
func parseID(raw json.RawMessage) ID {
	if len(raw) > 2 && raw[0] == '"' {
		raw = raw[1 : len(raw)-1]
	}
	if len(raw) == 0 || len(raw) > 32 {
		return 0
	}
	n, err := strconv.ParseFloat(string(raw), 64)
	if err != nil || n != float64(ID(n)) {
		return 0
	}
	return ID(n)
}

// The stages of a call.
const (
	unwritten int32 = iota
	withdrawn       // it will never be written
	written         // in part at least, so the server may get it
)

// A call is one request, from when it is made until it has ended.
type call struct {
	id     ID
	method string
	ex     Exchange
	frame  []byte // owned by the transport once it is sent
	// relayed marks a call made by Send, whose Exchange the Handler knows.
	relayed bool
	// longLived marks a listen, which stays open and which Drain does not wait for.
	longLived bool
	// asTask and open are the Request's, and so are the capabilities of a tool call.
	asTask, open bool
	capabilities json.RawMessage
	// isTask marks the call that a follower has, and next leads to it from the one that it replaced.
	isTask bool
	next   atomic.Pointer[call]
	// verbatim is the request of a transparent session, and token the key of its progress.
	verbatim *transparent.Frame
	token    string

	stage     atomic.Int32
	cancelled atomic.Bool
	likelyErr atomic.Pointer[error] // what ends it, unless its reply comes within replyGrace
	done      atomic.Bool

	// Over HTTP only. values is the Request's Context.
	values context.Context
	header http.Header
	ctx    context.Context
	stop   context.CancelFunc
}

// claim marks the call as written, unless it was withdrawn.
func (cl *call) claim() bool { return cl.stage.CompareAndSwap(unwritten, written) }

// withdraw reports whether the server will never see the call, and makes sure of it.
func (cl *call) withdraw() bool {
	return cl.stage.CompareAndSwap(unwritten, withdrawn) || cl.stage.Load() == withdrawn
}

// exchange returns what the Handler knows the call by, or nil. The call may be nil.
func (cl *call) exchange() Exchange {
	if cl == nil || !cl.relayed {
		return nil
	}
	return cl.ex
}

// pendingCalls gives out the ids of a Conn, and holds the calls that have not ended.
type pendingCalls struct {
	base  ID
	count atomic.Int64 // of the ids given out
	// These tell whether a reply without an id may answer a notification: the id of the
	// last proper reply, and the last id given out when a notification was last sent.
	lastReplied, lastBeforeNotification atomic.Int64
	// unfinished counts the calls whose Reply has not returned, long-lived ones aside.
	unfinished task.Group

	mu        sync.Mutex
	byID      map[ID]*call
	longLived int // of those in byID
}

func (p *pendingCalls) newID() ID  { return p.base + ID(p.count.Add(1)) }
func (p *pendingCalls) lastID() ID { return p.base + ID(p.count.Load()) }

// issued reports whether id was ever ours, though its call may have ended.
func (p *pendingCalls) issued(id ID) bool { return id > p.base && id <= p.lastID() }

func (p *pendingCalls) add(cl *call) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.byID[cl.id] = cl
	if cl.longLived {
		p.longLived++
	} else {
		p.unfinished.Add()
	}
}

// remove reports true to the one caller that may end the call, which then calls finish.
func (p *pendingCalls) remove(cl *call) bool {
	if cl.done.Swap(true) {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.byID, cl.id)
	if cl.longLived {
		p.longLived--
	}
	return true
}

// replace puts next in the place of a call, and reports false if that has ended or been cancelled.
func (p *pendingCalls) replace(old, next *call) bool {
	if old.done.Swap(true) {
		next.done.Store(true)
		return false
	}
	p.mu.Lock()
	p.byID[old.id] = next
	p.mu.Unlock()
	old.next.Store(next)
	return !old.cancelled.Load()
}

func (p *pendingCalls) finish(cl *call) {
	if !cl.longLived {
		p.unfinished.Done()
	}
}

// many reports whether so many calls are under way that more are likely to follow.
func (p *pendingCalls) many() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.byID)-p.longLived > 3
}

func (p *pendingCalls) get(id ID) *call {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.byID[id]
}

// all returns the calls, oldest first.
func (p *pendingCalls) all() []*call {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.SortedFunc(maps.Values(p.byID), func(a, b *call) int { return cmp.Compare(a.id, b.id) })
}

// onlyWritten returns the only call that the server can be answering, or nil.
func (p *pendingCalls) onlyWritten() *call {
	p.mu.Lock()
	defer p.mu.Unlock()
	var only *call
	for _, cl := range p.byID {
		if cl.longLived || cl.isTask || cl.stage.Load() != written {
			continue
		}
		if only != nil {
			return nil
		}
		only = cl
	}
	return only
}

type outcome struct {
	result json.RawMessage
	err    error
}

// A waiter is the Exchange of a goroutine that waits. It has room for one outcome.
type waiter chan outcome

func (waiter) Progress(json.RawMessage)                  {}
func (w waiter) Reply(result json.RawMessage, err error) { w <- outcome{result, err} }
