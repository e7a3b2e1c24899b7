package cluster

import (
	"maps"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

func owning(claim int64, states ...messages.State) observation {
	o := observation{claim: claim}
	for _, state := range states {
		o.status = append(o.status, messages.Status{State: state, Error: "it exited"})
	}
	return o
}

func (o observation) lacking() observation {
	o.missing = "not found"
	return o
}

func TestWhatMakesANodeUnfit(t *testing.T) {
	const ready, backoff, parked = messages.Ready, messages.Backoff, messages.Parked
	type step struct {
		after time.Duration
		seen  observation
		want  fitness
	}
	away := observation{}
	for name, steps := range map[string][]step{
		"it is retried at longer waits": {
			{0, owning(1, backoff), fit}, {0, owning(1, parked), failed},
			{firstRetry - 1, away, failed}, {1, away, retryable},
			{0, owning(2, parked), failed}, {2*firstRetry - 1, away, failed}, {1, away, retryable},
			{0, owning(3, ready), fit}, {0, away, fit},
		},
		"staying parked is one failure": {
			{0, owning(1, parked), failed}, {time.Hour, owning(1, parked), failed}, {0, owning(1, backoff), failed},
			{0, owning(1, parked), failed}, {firstRetry, away, retryable},
		},
		"a crash after it has worked": {{0, owning(1, ready), fit}, {0, owning(1, parked), fit}, {0, owning(2, parked), failed}},
		"an answer between two looks": {{0, observation{claim: 1, status: []messages.Status{{State: parked, Latency: 1}}}, fit}},
		"one profile of two":          {{0, owning(1, parked, messages.Idle), fit}},
		"a server for each project":   {{0, observation{claim: 1, status: owning(1, parked).status, perProject: true}, fit}},
		"a command that is installed": {{0, away.lacking(), lacking}, {0, owning(1, parked).lacking(), lacking}, {0, away, fit}},
		"a command that is removed": {
			{0, owning(1, ready).lacking(), fit}, {0, owning(1, backoff).lacking(), fit}, {0, owning(1, parked).lacking(), lacking},
		},
	} {
		var h history
		now := time.Now()
		for i, step := range steps {
			now = now.Add(step.after)
			h = h.after(now, step.seen)
			if got, why := h.fitness(now); got != step.want || (why == "") != (got == fit) {
				t.Errorf("%s, step %d: got %d (%q), want %d", name, i, got, why, step.want)
			}
		}
	}
}

func TestOnlyAChangedEntryIsForgotten(t *testing.T) {
	with := func(name, source, token string) config.Server {
		return config.Server{Name: name, Source: source, Command: "x", Env: map[string]string{"API_TOKEN": token}}
	}
	a := assessor{
		inv:       inventoryOf(nil, with("same", "one.yaml", "old"), with("secret", "", "old"), with("removed", "", "")),
		histories: map[string]history{"same": {}, "secret": {}, "removed": {}},
	}
	a.forgetChanged(inventoryOf(nil, with("same", "two.yaml", "old"), with("secret", "", "new")))
	if got := slices.Collect(maps.Keys(a.histories)); !slices.Equal(got, []string{"same"}) {
		t.Errorf("it remembers %v", got)
	}
}

// Nodes publish, claim, release and find out that they fail, in any order.
func TestServersSettleOnTheFittestNodes(t *testing.T) {
	type pair struct{ node, server string }
	rapid.Check(t, func(t *rapid.T) {
		servers, nodes := names("s", 5), names("n", rapid.IntRange(1, 4).Draw(t, "nodes"))
		v, unfit, broken := &view{nodes: map[string]record{}, claims: map[string]claimRecord{}}, map[string]map[string]fitness{}, map[pair]bool{}
		for _, node := range nodes {
			unfit[node] = map[string]fitness{}
			for _, server := range servers {
				unfit[node][server] = rapid.SampledFrom([]fitness{fit, fit, retryable, failed, lacking}).Draw(t, "fitness")
				broken[pair{node, server}] = unfit[node][server] >= failed || rapid.Bool().Draw(t, "broken")
			}
		}
		for steps := 0; ; steps++ {
			var due []func()
			for _, node := range nodes {
				r := record{Servers: volunteer(node, servers, unfit[node], v), Unfit: maps.Clone(unfit[node])}
				if old := v.nodes[node]; !slices.Equal(old.Servers, r.Servers) || !maps.Equal(old.Unfit, r.Unfit) {
					due = append(due, func() { v.nodes[node] = r })
				}
			}
			targets := v.targets()
			for _, server := range servers {
				switch owner := v.claims[server].node; {
				case owner == "" && targets[server] != "":
					due = append(due, func() { v.claims[server] = claimRecord{node: targets[server]} })
				case owner != targets[server]:
					due = append(due, func() { delete(v.claims, server) })
				case broken[pair{owner, server}] && unfit[owner][server] < failed:
					due = append(due, func() { unfit[owner][server] = failed })
				case owner != "" && !broken[pair{owner, server}] && unfit[owner][server] != fit:
					due = append(due, func() { unfit[owner][server] = fit })
				}
			}
			if len(due) == 0 {
				break
			}
			if steps > 50*len(servers)*len(nodes) {
				t.Fatalf("it does not settle: %+v", v)
			}
			due[rapid.IntRange(0, len(due)-1).Draw(t, "next")]()
		}
		for _, server := range servers {
			owner := v.claims[server].node
			for _, node := range nodes {
				if owner == "" || unfit[node][server] < unfit[owner][server] || broken[pair{owner, server}] && !broken[pair{node, server}] {
					t.Fatalf("%s is on %q, and would be better on %s: %+v", server, owner, node, v)
				}
			}
		}
	})
}

func TestWhoVolunteers(t *testing.T) {
	is := func(f fitness) record { return record{Unfit: map[string]fitness{"s": f}} }
	for name, c := range map[string]struct {
		own   fitness
		other record
		owner string
		want  bool
	}{
		"beside a node of an earlier release": {retryable, record{Servers: []string{"s"}}, "us", false},
		"beside one that is leaving":          {lacking, record{Servers: []string{"s"}, Leaving: true}, "other", true},
		"beside one without the entry":        {lacking, record{}, "", true},
		"when the owner failed too":           {failed, is(failed), "other", false},
		"as the owner, when all failed":       {failed, is(failed), "us", true},
		"after the wait":                      {retryable, is(failed), "other", true},
	} {
		v := &view{nodes: map[string]record{"us": is(fit), "other": c.other}, claims: map[string]claimRecord{"s": {node: c.owner}}}
		if got := volunteer("us", []string{"s"}, is(c.own).Unfit, v); (len(got) == 1) != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
