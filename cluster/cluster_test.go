package cluster

import (
	"slices"
	"testing"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
)

func TestEveryCaseOfOwnership(t *testing.T) {
	// By holder (nobody, us, another), and then unwanted and wanted.
	for p, want := range map[phase][3][2]action{
		absent:    {{stay, claim}, {release, claim}, {stay, stay}},
		running:   {{kill, kill}, {drain, stay}, {kill, kill}},
		stopping:  {{kill, kill}, {stay, stay}, {kill, kill}},
		releasing: {{release, release}, {release, release}, {release, release}},
	} {
		for h, want := range want {
			if got := [2]action{decide(p, holder(h), false), decide(p, holder(h), true)}; got != want {
				t.Errorf("phase %d, holder %d: got %v, want %v", p, h, got, want)
			}
		}
	}
}

func TestTheDefaultScheduleHasItsMargins(t *testing.T) {
	const outage, election = 8 * time.Second, 2 * time.Second
	s, policy := schedule(DefaultLease), new(config.Config).WithDefaults().Policy
	// The outage starts just before a renewal, and is followed by a reconnect and the wait for the next.
	if worst := outage + election + 3*s.renewal(); worst >= s.fence() {
		t.Errorf("a renewal may take %v, and the fence is at %v", worst, s.fence())
	}
	if s.teardown() < policy.StdinGrace+policy.TermGrace || s.abandon()+s.teardown() >= s.lease() {
		t.Error("the default teardown does not fit in the lease")
	}
	if s.quiet()+s.unanswered() >= s.lease() {
		t.Error("calls on a frozen node outlast its lease")
	}
}

func TestTheFenceReadsTheClock(t *testing.T) {
	n := &Node{times: schedule(DefaultLease)}
	if n.leased() {
		t.Error("leased with no lease")
	}
	for ago, want := range map[time.Duration]bool{0: true, n.times.fence(): false} {
		n.renewed.Store(new(time.Now().Add(-ago)))
		if n.leased() != want {
			t.Errorf("%v after a renewal, leased is not %v", ago, want)
		}
	}
}

func inventoryOf(labels []string, servers ...config.Server) *inventory {
	return takeInventory([]*config.Config{(&config.Config{Servers: servers}).WithDefaults()}, labels)
}

func TestWhatANodeCanRun(t *testing.T) {
	inv := inventoryOf([]string{"gpu", "eu"},
		config.Server{Name: "plain", Command: "x"},
		config.Server{Name: "fits", Command: "x", Labels: []string{"gpu"}},
		config.Server{Name: "lacks", Command: "x", Labels: []string{"gpu", "us"}},
		config.Server{Name: "every", Command: "x", Placement: config.EveryNode},
		config.Server{Name: "remote", URL: "https://example.com"},
		config.Server{Name: "off", Command: "x", Disabled: true},
		config.Server{Name: "broken"},
	)
	if !slices.Equal(inv.runnable, []string{"fits", "plain"}) || len(inv.exclusive) != 3 {
		t.Errorf("it can run %v, of %v", inv.runnable, inv.exclusive)
	}
}

func TestDigestsSeeAllButSecrets(t *testing.T) {
	with := func(name, arg, token string) config.Server {
		return config.Server{Name: name, Source: token, Command: "x", Args: []string{arg}, Env: map[string]string{"API_TOKEN": token}}
	}
	ours := inventoryOf(nil, with("same", "a", "hunter22"), with("changed", "a", "hunter22"), with("ours", "a", ""))
	theirs := inventoryOf(nil, with("same", "a", "swordfish-9"), with("changed", "b", "hunter22"), with("theirs", "a", ""))
	if got := differences(ours.digests, theirs.digests); !slices.Equal(got, []string{"changed", "ours", "theirs"}) {
		t.Errorf("got %v", got)
	}
}
