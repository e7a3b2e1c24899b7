package cluster

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func names(prefix string, n int) (all []string) {
	for i := range n {
		all = append(all, fmt.Sprint(prefix, i))
	}
	return all
}

// settle lets nodes act one step at a time, in any order and each on a fresh plan,
// as they do. It returns how many servers were taken from an owner.
func settle(t *rapid.T, able map[string][]string, owners map[string]string) (moves int) {
	for steps := 0; ; steps++ {
		targets := place(able, owners)
		var due []string
		for _, server := range slices.Sorted(maps.Keys(targets)) {
			if targets[server] != owners[server] {
				due = append(due, server)
			}
		}
		if len(due) == 0 {
			return moves
		}
		if steps > 10*len(targets) {
			t.Fatalf("it does not settle: %v", owners)
		}
		if server := rapid.SampledFrom(due).Draw(t, "next"); owners[server] == "" {
			owners[server] = targets[server]
		} else {
			delete(owners, server)
			moves++
		}
	}
}

func loads(able map[string][]string, owners map[string]string) map[string]int {
	load := map[string]int{}
	for node := range able {
		load[node] = 0
	}
	for _, node := range owners {
		load[node]++
	}
	return load
}

func TestJoinsAndLeavesMoveOnlyWhatTheyMust(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		servers := names("s", rapid.IntRange(0, 30).Draw(t, "servers"))
		able, owners := map[string][]string{}, map[string]string{}
		for _, node := range rapid.SliceOfN(rapid.SampledFrom(names("n", 5)), 1, 10).Draw(t, "comings and goings") {
			want := 0
			if _, present := able[node]; present {
				delete(able, node)
				maps.DeleteFunc(owners, func(_, owner string) bool { return owner == node })
			} else if able[node] = servers; len(able) > 1 {
				want = len(servers) / len(able)
			}
			if moves := settle(t, able, owners); moves != want {
				t.Fatalf("%d servers moved, where %d had to", moves, want)
			}
			if counts := slices.Collect(maps.Values(loads(able, owners))); len(able) > 0 &&
				(len(owners) != len(servers) || slices.Max(counts)-slices.Min(counts) > 1) {
				t.Fatalf("uneven: %v", owners)
			}
		}
	})
}

func TestLabelsHoldAndPlacementSettles(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		servers, nodes := names("s", 16), names("n", rapid.IntRange(1, 4).Draw(t, "nodes"))
		able, owners := map[string][]string{}, map[string]string{}
		for _, node := range nodes {
			able[node] = rapid.SliceOfDistinct(rapid.SampledFrom(servers), rapid.ID).Draw(t, node)
			for _, server := range able[node] {
				if rapid.Bool().Draw(t, "owns") {
					owners[server] = node
				}
			}
		}
		settle(t, able, owners)
		load := loads(able, owners)
		for node, runnable := range able {
			for _, server := range runnable {
				if owner := owners[server]; !slices.Contains(able[owner], server) || load[owner] > load[node]+1 {
					t.Fatalf("%s is on %q, and could be on %s: %v", server, owner, node, load)
				}
			}
		}
	})
}
