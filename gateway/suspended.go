package gateway

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// lateRetry is how long the outcome of a call that ended while suspended is kept.
const lateRetry = time.Minute

// suspendedCalls holds the calls that wait for a retry. A requestState is random, and good for
// one use by the caller and request that it was issued to.
type suspendedCalls struct {
	limits config.Gateway
	// prefix tells our states from those of servers, which pass through.
	prefix string

	mu      sync.Mutex
	byState map[string]*resumableCall
	bytes   int    // of their requests
	last    uint64 // the number of the newest
}

func (s *suspendedCalls) issued(state string) bool { return strings.HasPrefix(state, s.prefix) }

// put suspends a call. If the table is then over a limit, others give way.
func (s *suspendedCalls) put(call *resumableCall) (state string) {
	state = s.prefix + rand.Text()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.last++
	s.byState[state], call.stateKey, call.number = call, state, s.last
	s.bytes += call.size
	call.expiry = time.AfterFunc(s.limits.SessionTimeout, func() {
		if s.take(state, call.binding) != nil {
			call.abandon()
		}
	})
	for len(s.byState) > 1 {
		overBytes := s.bytes > s.limits.MaxTotalBytes/2
		if !overBytes && (s.limits.MaxSessions <= 0 || len(s.byState) <= s.limits.MaxSessions) {
			break
		}
		victim := s.victim(overBytes)
		s.remove(victim)
		go victim.abandon()
	}
	return state
}

// victim returns the oldest call of the client that has the most calls, or the most bytes.
func (s *suspendedCalls) victim(byBytes bool) (victim *resumableCall) {
	weights := map[string]int{}
	for _, call := range s.byState {
		if byBytes {
			weights[call.binding.caller] += call.size
		} else {
			weights[call.binding.caller]++
		}
	}
	for _, call := range s.byState {
		if victim == nil || cmp.Or(weights[call.binding.caller]-weights[victim.binding.caller], cmp.Compare(victim.number, call.number)) > 0 {
			victim = call
		}
	}
	return victim
}

// remove is called with s.mu held.
func (s *suspendedCalls) remove(call *resumableCall) {
	delete(s.byState, call.stateKey)
	s.bytes -= call.size
	call.expiry.Stop()
}

func (s *suspendedCalls) take(state string, b binding) *resumableCall {
	s.mu.Lock()
	call := s.byState[state]
	s.mu.Unlock()
	// Comparing arguments can be slow, and must hold up nobody else.
	if call == nil || !call.binding.matches(b) {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byState[state] == nil {
		return nil
	}
	s.remove(call)
	return call
}

// ended brings forward the expiry of a call that no longer needs its answer.
func (s *suspendedCalls) ended(call *resumableCall) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byState[call.stateKey] != nil {
		call.expiry.Reset(min(lateRetry, s.limits.SessionTimeout))
	}
}

// A binding is what a retry must repeat to resume a suspended call.
type binding struct {
	endpoint             *endpoint
	caller, server, name string
	method               messages.Method
	arguments            json.RawMessage
}

func bindingOf(r *request, req *messages.Request) binding {
	return binding{r.client.endpoint, r.client.key, req.Server, req.Name, req.Method, req.Arguments}
}

func (b binding) matches(o binding) bool {
	return b.endpoint == o.endpoint && b.caller == o.caller && b.method == o.method &&
		b.server == o.server && b.name == o.name && sameArguments(b.arguments, o.arguments)
}

// sameArguments allows for a client that encodes its retry afresh.
func sameArguments(a, b json.RawMessage) bool {
	decode := func(raw json.RawMessage) map[string]any {
		object := map[string]any{}
		d := json.NewDecoder(bytes.NewReader(raw))
		d.UseNumber()
		_ = d.Decode(&object) // it is a valid object, or absent
		return object
	}
	return bytes.Equal(a, b) || reflect.DeepEqual(decode(a), decode(b))
}
