package gateway

import "sync"

// maxListened lets a client open a full listen before it closes the one that this replaces.
const maxListened = 2 * maxSubscriptions

// listens counts each client's open listens, by its key, since they may come on any connection.
type listens struct {
	mu    sync.Mutex
	byKey map[string]listenCount
}

type listenCount struct{ open, resources int }

// add counts a listen, unless its client would have too many resources.
func (l *listens) add(key string, resources int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	n := l.byKey[key]
	if n.resources+resources > maxListened {
		return false
	}
	l.byKey[key] = listenCount{n.open + 1, n.resources + resources}
	return true
}

func (l *listens) remove(key string, resources int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if n := l.byKey[key]; n.open > 1 {
		l.byKey[key] = listenCount{n.open - 1, n.resources - resources}
	} else {
		delete(l.byKey, key)
	}
}

// A listenPresence is the [backend.Presence] of a client without a session, which is known to
// be there only while it listens.
type listenPresence struct {
	all *listens
	key string
}

func (p listenPresence) Connected() bool { return p.Streaming() }

func (p listenPresence) Streaming() bool {
	p.all.mu.Lock()
	defer p.all.mu.Unlock()
	return p.all.byKey[p.key].open > 0
}
