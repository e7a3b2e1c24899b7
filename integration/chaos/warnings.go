package chaos

import (
	"slices"
	"sync"
)

// A Warning is a fault of a server that the supervisor put up with. An injected fault may have caused it.
type Warning struct {
	Server string `json:"server"`
	Text   string `json:"text"`
	Advice string `json:"advice"`
}

// warnings keeps each server's first of each kind, which its advice tells from the others.
type warnings struct {
	mu   sync.Mutex
	list []Warning
}

func (w *warnings) add(server, text, advice string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !slices.ContainsFunc(w.list, func(old Warning) bool { return old.Server == server && old.Advice == advice }) {
		w.list = append(w.list, Warning{server, text, advice})
	}
}

func (w *warnings) all() []Warning {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.list)
}
