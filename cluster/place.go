package cluster

import (
	"cmp"
	"maps"
	"slices"
)

// place returns the node that should own each server that some node can run. It
// is given what each node can run, and who owns what now. Every node works it out
// from the same revision of etcd, so they agree without a leader.
//
// A server stays where it is unless moving it makes the spread more even.
func place(able map[string][]string, owners map[string]string) map[string]string {
	p := plan{candidates: map[string][]string{}, load: map[string]int{}, target: map[string]string{}}
	for _, node := range slices.Sorted(maps.Keys(able)) {
		for _, server := range able[node] {
			p.candidates[server] = append(p.candidates[server], node)
		}
	}
	// Those with the least choice go first.
	servers := slices.SortedFunc(maps.Keys(p.candidates), func(a, b string) int {
		return cmp.Or(cmp.Compare(len(p.candidates[a]), len(p.candidates[b])), cmp.Compare(a, b))
	})
	var kept, homeless []string
	for _, server := range servers {
		if owner := owners[server]; slices.Contains(p.candidates[server], owner) {
			p.put(server, owner)
			kept = append(kept, server)
		} else {
			homeless = append(homeless, server)
		}
	}
	for _, server := range homeless {
		p.put(server, p.emptiest(server))
	}
	// A server that has to start anyway costs nothing to move.
	for p.improve(homeless) || p.improve(kept) {
		continue
	}
	return p.target
}

type plan struct {
	candidates map[string][]string // by server
	load       map[string]int      // by node
	target     map[string]string
}

func (p *plan) put(server, node string) {
	if from, placed := p.target[server]; placed {
		p.load[from]--
	}
	p.target[server] = node
	p.load[node]++
}

func (p *plan) emptiest(server string) string {
	return slices.MinFunc(p.candidates[server], func(a, b string) int { return cmp.Compare(p.load[a], p.load[b]) })
}

// improve makes the one move that closes the widest gap, if any closes one.
func (p *plan) improve(servers []string) bool {
	var best, to string
	widest := 1
	for _, server := range servers {
		node := p.emptiest(server)
		if gap := p.load[p.target[server]] - p.load[node]; gap > widest {
			best, to, widest = server, node, gap
		}
	}
	if widest > 1 {
		p.put(best, to)
	}
	return widest > 1
}
