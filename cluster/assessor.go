package cluster

import (
	"cmp"
	"maps"
	"os"
	"reflect"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/process/proc"
	"github.com/hermes-mcp/hermes-mcp/internal/process/sandbox"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/util/redact"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// lookupPace is how often a node looks for the commands of its servers.
const lookupPace = 10 * time.Second

// An assessment has the servers for which this node is not fit, and why. It is immutable.
type assessment struct {
	unfit map[string]fitness
	why   map[string]string
}

// An assessor keeps the history of each server. One goroutine uses it.
type assessor struct {
	node      *Node
	inv       *inventory
	histories map[string]history
	// missing says why each server's command was not found at lookedUp.
	missing  map[string]string
	lookedUp time.Time
}

// assess looks at each server of an inventory.
func (a *assessor) assess(now time.Time, inv *inventory) assessment {
	if inv != a.inv {
		a.forgetChanged(inv)
		a.inv, a.lookedUp = inv, time.Time{}
	}
	if now.Sub(a.lookedUp) >= lookupPace && !a.node.dials {
		a.missing, a.lookedUp = missingCommands(inv), now
	}
	seen := a.observe()
	next := assessment{unfit: map[string]fitness{}, why: map[string]string{}}
	for _, server := range inv.runnable {
		a.histories[server] = a.histories[server].after(now, seen[server])
		if f, why := a.histories[server].fitness(now); f != fit {
			next.unfit[server], next.why[server] = f, why
		}
	}
	return next
}

// forgetChanged gives a fresh start to the servers whose entries have changed, in a secret too.
func (a *assessor) forgetChanged(next *inventory) {
	for _, inv := range []*inventory{a.inv, next} {
		for k := range inv.exclusive {
			if !sameEntry(a.inv.exclusive[k], next.exclusive[k]) {
				delete(a.histories, k.Server)
			}
		}
	}
}

func sameEntry(a, b *config.Server) bool {
	if a == nil || b == nil {
		return false
	}
	moved := *a
	moved.Source = b.Source
	return reflect.DeepEqual(&moved, b)
}

func missingCommands(inv *inventory) map[string]string {
	missing, environ := map[string]string{}, os.Environ()
	for _, cfg := range inv.configs {
		for _, s := range cfg.Servers {
			if entry := inv.exclusive[backend.Key{Profile: cfg.Profile, Server: s.Name}]; entry != nil {
				_, err := proc.Resolve(entry, environ, cfg.Home)
				if err := cmp.Or(err, sandbox.Check(entry)); err != nil {
					missing[s.Name] = redact.New(entry.Secrets).String(err.Error())
				}
			}
		}
	}
	return missing
}

func (a *assessor) observe() map[string]observation {
	claims := a.node.dir.claims()
	status := map[string][]messages.Status{}
	for k, all := range a.node.ownStatus(a.inv, claims) {
		status[k.Server] = append(status[k.Server], all...)
	}
	seen := map[string]observation{}
	for k, entry := range a.inv.exclusive {
		perProject := seen[k.Server].perProject || entry.Share == config.ShareProject
		seen[k.Server] = observation{claim: claims[k.Server], status: status[k.Server], missing: a.missing[k.Server], perProject: perProject}
	}
	return seen
}

// ownStatus returns the status of the entries of the servers that we have claims on.
func (n *Node) ownStatus(inv *inventory, claims map[string]int64) map[backend.Key][]messages.Status {
	status := map[backend.Key][]messages.Status{}
	for _, cfg := range inv.configs {
		for _, s := range n.sys.Profile(cfg.Profile).Status() {
			if k := (backend.Key{Profile: cfg.Profile, Server: s.Server}); claims[k.Server] != 0 && inv.exclusive[k] != nil {
				status[k] = append(status[k], s)
			}
		}
	}
	return status
}

// check assesses the servers, and tells the directory what has changed.
func (a *assessor) check(inv *inventory) {
	n := a.node
	was := n.dir.assessed()
	changed := inv != a.inv
	now := a.assess(time.Now(), inv)
	for server, why := range now.why {
		if was.unfit[server] == fit {
			n.log.Warn().Str("server", server).Str("cause", why).Msg("this node cannot start it, and leaves it to any that can")
		}
	}
	// The two are set together, so that a new entry is never offered before it is assessed.
	if changed {
		n.dir.setInventory(inv, now)
	} else if !maps.Equal(was.unfit, now.unfit) || !maps.Equal(was.why, now.why) {
		n.dir.update(func() { n.dir.assessment = now })
	}
}

// run checks at each change of config, and every statusPace, until the node is closed.
func (a *assessor) run() {
	n, tick := a.node, time.NewTicker(statusPace)
	defer tick.Stop()
	for {
		changed := n.sys.Changed()
		if inv := n.inventory(); inv != a.inv {
			a.check(inv)
		}
		select {
		case <-changed:
		case <-tick.C:
			a.check(n.inventory())
		case <-n.ctx.Done():
			return
		}
	}
}
