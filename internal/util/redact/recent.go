package redact

import (
	"slices"
	"sync"
	"sync/atomic"
)

const maxRecent = 64

// Recent remembers the latest secrets of a kind that changes, such as tokens. The zero value
// is ready to use, and is safe for concurrent use.
type Recent struct {
	mu      sync.Mutex
	secrets []string
	// redactor knows the secrets, for those that follow r.
	redactor atomic.Pointer[Redactor]
}

// Add moves a secret that is seen again to the end, so that a lasting one is never dropped.
func (r *Recent) Add(secrets ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, secret := range secrets {
		if secret != "" {
			r.secrets = append(slices.DeleteFunc(r.secrets, func(s string) bool { return s == secret }), secret)
		}
	}
	r.secrets = slices.Delete(r.secrets, 0, max(0, len(r.secrets)-maxRecent))
	r.redactor.Store(nil)
}

// All returns a copy of the secrets.
func (r *Recent) All() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.secrets)
}

// known returns the secrets in all their encodings.
func (r *Recent) known() []string {
	if cached := r.redactor.Load(); cached != nil {
		return cached.values
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	fresh := New(r.secrets)
	r.redactor.Store(fresh)
	return fresh.values
}
