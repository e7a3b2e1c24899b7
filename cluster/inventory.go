package cluster

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/util/redact"
)

// An inventory is what the cluster needs to know of a node's configs. It is immutable.
type inventory struct {
	configs []*config.Config
	// exclusive are the entries that need an owner, and runnable the names of
	// those that this node could be the owner of.
	exclusive map[backend.Key]*config.Server
	runnable  []string
	// drain is each exclusive server's longest drain_timeout.
	drain map[string]time.Duration
	// digests stand for all the entries, by name. They go to other nodes, and
	// never to etcd.
	digests map[string]string
}

// takeInventory treats entries of one name as one server, so that profiles which
// share a process on one machine still do in a cluster.
func takeInventory(configs []*config.Config, labels []string) *inventory {
	inv := &inventory{configs: configs, exclusive: map[backend.Key]*config.Server{}, drain: map[string]time.Duration{}, digests: map[string]string{}}
	lacking := map[string]bool{}
	for _, cfg := range configs {
		for i := range cfg.Servers {
			s := &cfg.Servers[i]
			k := backend.Key{Profile: cfg.Profile, Server: s.Name}
			inv.digests[k.String()] = digest(s)
			if s.Disabled || s.Err != nil || !s.Exclusive() {
				continue
			}
			inv.exclusive[k] = s
			inv.drain[s.Name] = max(inv.drain[s.Name], s.Policy.DrainTimeout)
			lacking[s.Name] = lacking[s.Name] || slices.ContainsFunc(s.Labels, func(label string) bool { return !slices.Contains(labels, label) })
		}
	}
	maps.DeleteFunc(lacking, func(_ string, lacks bool) bool { return lacks })
	inv.runnable = slices.Sorted(maps.Keys(lacking))
	return inv
}

// digest stands for an entry, less its secrets and where it was read from: nodes
// may have credentials of their own.
func digest(entry *config.Server) string {
	s := *entry
	s.Source, s.Secrets, s.Err = "", nil, nil
	encoded, _ := json.Marshal(struct { // Strings and numbers always encode.
		Entry  config.Server
		Broken bool
	}{s, entry.Err != nil})
	sum := sha256.Sum256(redact.New(entry.Secrets).JSON(encoded))
	return hex.EncodeToString(sum[:8])
}

// differences returns the entries that two nodes disagree on, or only one has.
func differences(ours, theirs map[string]string) []string {
	var names []string
	for name, sum := range ours {
		if theirs[name] != sum {
			names = append(names, name)
		}
	}
	for name := range theirs {
		if _, ok := ours[name]; !ok {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
