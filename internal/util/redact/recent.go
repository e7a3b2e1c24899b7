package redact

import (
	"slices"
	"sync"
)

const maxRecent = 64

// Recent remembers the latest secrets of a kind that changes, such as tokens. The zero value
// is ready to use, and is safe for concurrent use.
type Recent struct {
	mu      sync.Mutex
	secrets []string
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
}

// All returns a copy of the secrets.
func (r *Recent) All() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.secrets)
}
