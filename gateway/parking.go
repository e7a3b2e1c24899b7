package gateway

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// lateRetry is how long the outcome of a call that ended while parked is kept.
const lateRetry = time.Minute

// parking holds the calls that wait for a retry. A state is random, and good for
// one use by the caller and request that it was issued to.
type parking struct {
	limits config.Gateway
	// prefix tells our states from those of servers, which pass through.
	prefix string

	mu      sync.Mutex
	byState map[string]*parked
}

func (k *parking) issued(state string) bool { return strings.HasPrefix(state, k.prefix) }

func (k *parking) put(p *parked) (state string, ok bool) {
	state = k.prefix + rand.Text()
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.limits.MaxSessions > 0 && len(k.byState) >= k.limits.MaxSessions {
		return "", false
	}
	k.byState[state], p.state = p, state
	p.expiry = time.AfterFunc(k.limits.SessionTimeout, func() {
		if k.take(state, p.binding) != nil {
			p.cancel()
		}
	})
	return state, true
}

func (k *parking) take(state string, b binding) *parked {
	k.mu.Lock()
	p := k.byState[state]
	k.mu.Unlock()
	// Comparing arguments can be slow, and must hold up nobody else.
	if p == nil || !p.binding.matches(b) {
		return nil
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.byState[state] == nil {
		return nil
	}
	delete(k.byState, state)
	p.expiry.Stop()
	return p
}

// ended shortens the stay of a call that no longer needs its answer.
func (k *parking) ended(p *parked) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.byState[p.state] != nil {
		p.expiry.Reset(min(lateRetry, k.limits.SessionTimeout))
	}
}

// A binding is what a retry must repeat to take up a parked call.
type binding struct {
	endpoint             *endpoint
	caller, server, name string
	method               messages.Method
	arguments            json.RawMessage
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
