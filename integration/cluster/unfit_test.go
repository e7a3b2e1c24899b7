//go:build unix

package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A pair is the servers s0 and s1 as one node has them. They exit at once while it is broken.
type pair struct{ dir string }

func newPair(t *testing.T) pair { return pair{t.TempDir()} }

func (p pair) broken(t *testing.T) pair {
	write(t, filepath.Join(p.dir, "broken"), nil)
	return p
}

func (p pair) starts() int {
	log, _ := os.ReadFile(filepath.Join(p.dir, "starts"))
	return len(log)
}

func (p pair) config(edit func(*config.Server)) *config.Config {
	const script = `echo >>starts; if [ -e broken ]; then echo no driver >&2; exit 3; fi; exec "$@"`
	cfg := &config.Config{}
	for i := range 2 {
		cfg.Servers = append(cfg.Servers, entry(fmt.Sprint("s", i), faults.Script{}, func(s *config.Server) {
			s.Command, s.Args, s.Dir = "sh", append([]string{"-c", script, "sh", s.Command}, s.Args...), p.dir
			s.Policy.ConnectRetries, s.Policy.ReconnectRetries = -1, -1
			if edit != nil {
				edit(s)
			}
		}))
	}
	return cfg
}

// awaitOwners waits until the servers are in a state on these nodes, in any order.
func (m member) awaitOwners(t *testing.T, state messages.State, want ...string) {
	t.Helper()
	eventually(t, fmt.Sprint("the servers are ", state, " on ", want), func() bool {
		var owners []string
		for _, s := range m.Status() {
			if s.State == state {
				owners = append(owners, s.Owner)
			}
		}
		slices.Sort(owners)
		return slices.Equal(owners, want)
	})
}

// awaitUnfit waits until a node is known to be unable to start so many servers, for a cause.
func (m member) awaitUnfit(t *testing.T, node string, servers int, cause string) {
	t.Helper()
	eventually(t, fmt.Sprint(node, " cannot start ", servers), func() bool {
		return slices.ContainsFunc(m.Nodes(), func(n messages.Node) bool {
			return n.Name == node && n.State == messages.NodeReady && len(n.CannotStart) == servers && strings.Count(fmt.Sprint(n.CannotStart), cause) == servers
		})
	})
}

func TestANodeWithoutTheCommandTakesNothingUntilItIsAlone(t *testing.T) {
	t.Parallel()
	e, creds, good := startEtcd(t), newCredentials(t), newPair(t)
	a := join(t, e, creds, "a", far, good.config(nil))
	a.awaitOwners(t, messages.Ready, "a", "a")
	b := join(t, e, creds, "b", far, newPair(t).config(func(s *config.Server) { s.Command = "not-installed" }))
	a.awaitUnfit(t, "b", 2, `"not-installed" was not found`)
	b.awaitOwners(t, messages.Ready, "a", "a")
	b.text(t, "s0__pid", `{}`, messages.Caller{})
	b.text(t, "s1__pid", `{}`, messages.Caller{})
	if good.starts() != 2 {
		t.Errorf("the servers were started %d times", good.starts())
	}

	a.node.Leave()
	b.awaitOwners(t, messages.Parked, "b", "b")
	if got := b.status("s0").Error; !strings.Contains(got, "not-installed") {
		t.Errorf("its error is %q", got)
	}
	join(t, e, creds, "c", far, good.config(nil))
	b.awaitOwners(t, messages.Ready, "c", "c")
}

func TestANodeThatFailsGivesBackUntilItsConfigChanges(t *testing.T) {
	t.Parallel()
	e, creds, bad := startEtcd(t), newCredentials(t), newPair(t).broken(t)
	a := join(t, e, creds, "a", far, newPair(t).config(nil))
	a.awaitOwners(t, messages.Ready, "a", "a")
	b := join(t, e, creds, "b", far, bad.config(nil))
	a.awaitUnfit(t, "b", 2, "no driver")
	b.awaitOwners(t, messages.Ready, "a", "a")
	b.text(t, "s0__pid", `{}`, messages.Caller{})

	if err := b.Apply(t.Context(), newPair(t).config(nil)); err != nil {
		t.Fatal(err)
	}
	a.awaitUnfit(t, "b", 0, "no driver")
	a.awaitOwners(t, messages.Ready, "a", "b")
}

func TestServersThatNoNodeCanStartStayParked(t *testing.T) {
	t.Parallel()
	e, creds, bad := startEtcd(t), newCredentials(t), newPair(t).broken(t)
	a := join(t, e, creds, "a", far, bad.config(nil))
	a.awaitUnfit(t, "a", 2, "no driver")
	b := join(t, e, creds, "b", far, bad.config(nil))
	a.awaitUnfit(t, "b", 2, "no driver")
	a.awaitOwners(t, messages.Parked, "b", "b")
	if got := a.status("s0").Error; !strings.Contains(got, "no driver") {
		t.Errorf("its error is %q", got)
	}

	// The owner's own retry brings them back.
	if err := os.Remove(filepath.Join(bad.dir, "broken")); err != nil {
		t.Fatal(err)
	}
	for _, server := range []string{"s0", "s1"} {
		if err := b.Restart(t.Context(), server); err != nil {
			t.Fatal(err)
		}
	}
	a.awaitUnfit(t, "b", 0, "no driver")
	a.awaitOwners(t, messages.Ready, "b", "b")
}
