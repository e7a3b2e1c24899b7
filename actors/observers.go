package actors

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// observers are those that hear of each call's end. The zero value has none.
type observers struct {
	// all is replaced as a whole, under mu, so that a call takes no lock to read it.
	mu  sync.Mutex
	all atomic.Pointer[[]*backend.Observer]
	// pending counts the calls that they have yet to hear of.
	pending task.Group
}

func (o *observers) list() []*backend.Observer {
	if all := o.all.Load(); all != nil {
		return *all
	}
	return nil
}

// Observe implements [backend.Tree].
func (p *pipeline) Observe(observer backend.Observer) (stop func()) {
	o := &p.observers
	o.mu.Lock()
	defer o.mu.Unlock()
	o.all.Store(new(append(slices.Clone(o.list()), &observer)))
	return func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.all.Store(new(slices.DeleteFunc(slices.Clone(o.list()), func(each *backend.Observer) bool { return each == &observer })))
	}
}

// Refused implements [backend.Tree].
func (p *pipeline) Refused(call *backend.Call, err error) {
	if p.observed(call) {
		p.notify(call, backend.Ending{Began: call.Began, Err: err})
	}
}

// observed reports whether anybody is to hear of a call. The rest of what a transparent session
// sends, such as lists and pings, is not a call.
func (p *pipeline) observed(call *backend.Call) bool {
	switch call.Request.Method {
	case messages.CallTool, messages.GetPrompt, messages.ReadResource, messages.Complete:
		return !call.Forwarded && len(p.observers.list()) > 0
	default:
		return false
	}
}

// notify completes an ending, and tells each observer.
func (p *pipeline) notify(call *backend.Call, end backend.Ending) {
	defer p.sys.Tasks.Recover()
	end.Took = time.Since(end.Began)
	if profile := p.registry.Snapshot().Profiles[call.Profile]; profile != nil {
		end.Config = profile.Config
	}
	for _, observe := range p.observers.list() {
		(*observe)(call, end)
	}
}
