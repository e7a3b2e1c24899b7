package cluster

import (
	"slices"

	etcd "go.etcd.io/etcd/client/v3"
)

// A record is all that a node tells etcd about itself.
type record struct {
	Address string   `json:"address"`
	Labels  []string `json:"labels,omitempty"`
	// Servers are the exclusive servers that it offers to own.
	Servers []string `json:"servers,omitempty"`
	// Unfit are those that it may not get started, whether it offers to own them or not.
	Unfit   map[string]fitness `json:"unfit,omitempty"`
	Leaving bool               `json:"leaving,omitempty"`
}

func (r record) fitness(server string) fitness {
	switch f := r.Unfit[server]; {
	case r.Leaving, f == fit && !slices.Contains(r.Servers, server):
		return ineligible
	default:
		return f
	}
}

// A claimRecord is a node's claim on a server. A later claim has a higher revision.
type claimRecord struct {
	node     string
	lease    etcd.LeaseID
	revision int64
}

// A view is the cluster at one revision of etcd. It is immutable once shared.
type view struct {
	revision int64
	nodes    map[string]record
	claims   map[string]claimRecord
}

// targets returns where each server should be.
func (v *view) targets() map[string]string {
	able, owners := map[string][]string{}, map[string]string{}
	for name, r := range v.nodes {
		if !r.Leaving {
			able[name] = r.Servers
		}
	}
	for server, t := range v.claims {
		owners[server] = t.node
	}
	return place(able, owners)
}

// runnable reports whether any node could own the server.
func (v *view) runnable(server string) bool {
	for _, r := range v.nodes {
		if r.Unfit[server] != fit || slices.Contains(r.Servers, server) {
			return true
		}
	}
	return false
}
