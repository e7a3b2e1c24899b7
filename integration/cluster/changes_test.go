//go:build unix

package cluster

import (
	"encoding/json"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	etcdclient "go.etcd.io/etcd/client/v3"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

func TestASubscriptionOutlivesAChangeOfPlacement(t *testing.T) {
	t.Parallel()
	one := &config.Config{Servers: []config.Server{entry("s", faults.Script{}, nil)}}
	every := &config.Config{Servers: []config.Server{entry("s", faults.Script{}, func(s *config.Server) { s.Labels, s.Placement = nil, config.EveryNode })}}
	e, creds := startEtcd(t), newCredentials(t)
	nodes := []member{join(t, e, creds, "owner", far, one), join(t, e, creds, "near", nil, one)}
	var touches [2]atomic.Int32
	for i, m := range nodes {
		if err := m.Watch(t.Context(), "s", "faults://note", messages.Caller{}, func(json.RawMessage) { touches[i].Add(1) }); err != nil {
			t.Fatal(err)
		}
	}
	for _, cfg := range []*config.Config{every, one} {
		for _, m := range nodes {
			if err := m.Apply(t.Context(), cfg); err != nil {
				t.Fatal(err)
			}
		}
		for i, m := range nodes {
			// The change itself counts as an update, though never as this many.
			enough := touches[i].Load() + 10
			eventually(t, "the watcher hears the new server", func() bool {
				m.text(t, "s__touch", `{}`, messages.Caller{})
				return touches[i].Load() >= enough
			})
		}
	}
}

// meddle returns a client that writes to the cluster's keys as an operator might.
func (e *etcd) meddle() *etcdclient.Client {
	client := must(etcdclient.New(etcdclient.Config{Endpoints: []string{e.wire().url}}))
	e.t.Cleanup(func() { client.Close() })
	return client
}

const keys = "/hermes-mcp/default/"

func TestAnAddressThatPassesToAnotherNode(t *testing.T) {
	t.Parallel()
	cfg := &config.Config{Servers: []config.Server{entry("s", faults.Script{}, nil)}}
	e, creds := startEtcd(t), newCredentials(t)
	m, client := join(t, e, creds, "heir", far, cfg), e.meddle()
	m.text(t, "s__pid", `{}`, messages.Caller{})
	// A node that was killed leaves this behind until its lease expires.
	must(client.Put(t.Context(), keys+"nodes/killed", `{"address":"`+m.Nodes()[0].Address+`"}`))
	eventually(t, "it is not taken for the node that had its address", func() bool {
		return slices.ContainsFunc(m.Nodes(), func(n messages.Node) bool {
			return n.Name == "killed" && n.State == messages.NodeUnreachable && strings.Contains(n.Error, "default/heir")
		})
	})
	must(client.Delete(t.Context(), keys+"nodes/killed"))
	eventually(t, "the old node is forgotten", func() bool { return len(m.Nodes()) == 1 })
}

func TestALostClaimStopsItsServerThoughEtcdRefusesTheRecord(t *testing.T) {
	t.Parallel()
	cfg := &config.Config{Servers: []config.Server{entry("s", faults.Script{}, nil)}}
	e, creds := startEtcd(t), newCredentials(t)
	m, client := join(t, e, creds, "a", far, cfg), e.meddle()
	m.text(t, "s__pid", `{}`, messages.Caller{})
	pid := m.status("s").PID
	// A record that cannot be read is no membership, and still takes the name.
	must(client.Txn(t.Context()).Then(etcdclient.OpPut(keys+"nodes/a", "?"), etcdclient.OpDelete(keys+"owners/s")).Commit())
	eventually(t, "the server has stopped", func() bool { return !alive(pid) })
	must(client.Delete(t.Context(), keys+"nodes/a"))
	eventually(t, "the node has rejoined", func() bool { return m.Nodes()[0].State == messages.NodeReady })
	m.text(t, "s__pid", `{}`, messages.Caller{})
}
