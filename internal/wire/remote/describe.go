package remote

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
)

// PathDescribe is where a gateway answers a [Wanted] with a slice of [Described], for
// those of the servers that it knows.
const PathDescribe = "/v1/describe"

// Wanted is the servers that a command would use.
type Wanted struct {
	// Fingerprints has the [Fingerprint] of each entry, by name.
	Fingerprints map[string]string `json:"fingerprints"`
	// Fresh names those whose lists may not come from the cache.
	Fresh []string `json:"fresh,omitempty"`
	// StartNone asks how the servers and their instances are, and for none to be started.
	StartNone bool `json:"startNone,omitempty"`
	// Wait bounds the wait for those that are starting.
	Wait time.Duration `json:"wait"`
	// CacheAfter, if positive, ends that wait sooner for those whose lists are cached.
	CacheAfter time.Duration `json:"cacheAfter,omitempty"`
}

// Described is a server of a gateway. Its Status has that of the server, and then those of its instances.
type Described struct {
	Entry
	// Differs says that the gateway's entry has another fingerprint. It was not waited for.
	Differs bool `json:"differs,omitempty"`
}

// Fingerprint is the same for two resolved entries that give a caller in dir the same
// server, under the same filters and trust.
func Fingerprint(entry *config.Server, dir string) string {
	s := entry.In(dir)
	if s.Err != nil {
		return "unusable"
	}
	s.Source, s.Secrets, s.Lazy, s.Policy = "", nil, false, config.Policy{}
	encoded, _ := json.Marshal(s) // Strings and numbers always encode.
	return fmt.Sprintf("%x", sha256.Sum256(encoded))
}
