//go:build unix

package cluster

import (
	"errors"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/hermes-mcp/hermes-mcp/cluster"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
)

// shortLease keeps a test quick, and still outlasts the stalls of a loaded machine.
const shortLease = 8 * time.Second

// loaded returns a fleet under load, and the servers that node a owns.
func loaded(t *testing.T, lease time.Duration) (*fleet, []string) {
	t.Helper()
	if testing.Short() {
		t.Skip("it waits for leases")
	}
	t.Parallel()
	f := newFleet(t, lease)
	f.load()
	return f, ownedBy(f.awaitSpread("a", "b", "c"), "a")
}

func never(call) bool { return false }

// touches accepts the calls that were made to node a, or to one of its servers.
func touches(servers []string) func(call) bool {
	return func(c call) bool { return c.node == "a" || slices.Contains(servers, c.server) }
}

func without(servers, these []string) []string {
	return slices.DeleteFunc(slices.Clone(servers), func(s string) bool { return slices.Contains(these, s) })
}

func TestKilledOwner(t *testing.T) {
	f, lost := loaded(t, shortLease)
	a, others := f.nodes["a"], without(exclusive, lost)
	untouched := f.processes(others)
	a.kill()
	a.url.Store(nil)
	killed := time.Now()
	f.awaitSpread("b", "c")
	f.awaitTraffic()

	// A starved machine is allowed a few times what it took over a call with no owner.
	var starved time.Duration
	for _, c := range f.callsWhere(func(c call) bool { return c.server == "every" && c.began.After(killed) }) {
		starved = max(starved, 4*c.ended.Sub(c.began))
	}
	for _, server := range lost {
		ledger := f.ledger(server)
		i := slices.IndexFunc(ledger, func(e faults.Entry) bool { return e.Event == faults.Started && e.Time.After(killed) })
		took := ledger[i:].Of(faults.Replied)[0].Time.Sub(killed)
		t.Logf("%s answered %v after the kill, with a lease of %v", server, took.Round(time.Millisecond), f.lease)
		if took > f.lease+3*time.Second+starved {
			t.Errorf("%s was away for longer than the lease and 3s", server)
		}
	}
	if now := f.processes(others); !slices.Equal(now, untouched) {
		t.Errorf("the other nodes' servers were restarted: %v, and before %v", now, untouched)
	}

	f.start(a)
	f.awaitSpread("a", "b", "c")
	// Calls that began once the connection was known to be dead waited for the new owner.
	f.audit(func(c call) bool { return touches(lost)(c) && c.began.Before(killed.Add(f.lease/2)) })
}

func TestFrozenOwner(t *testing.T) {
	f, lost := loaded(t, shortLease)
	a, children := f.nodes["a"], f.processes(lost)
	// It freezes with a call running, and none between the fence and the write, where
	// nothing can stop one. Its clients go on sending, so that it wakes to calls for
	// servers it has lost.
	f.lull.Lock()
	resume := sync.OnceFunc(f.lull.Unlock)
	defer resume()
	slow := f.beginSlow(f.nodes["b"], lost[1])
	a.signal(syscall.SIGSTOP)
	resume()
	if _, err := f.call(t.Context(), f.nodes["b"], lost[0]+"__peek", `{}`, ""); err != nil {
		t.Errorf("a read-only call was not sent again to the new owner: %v", err)
	}
	f.awaitSpread("b", "c")
	var late sync.WaitGroup
	for _, server := range lost {
		late.Go(func() { f.effect(a, server) })
	}
	f.awaitSpread("b", "c")
	if !slices.ContainsFunc(children, alive) {
		t.Fatal("the frozen node's servers have gone, so the fence is not put to the test")
	}
	a.signal(syscall.SIGCONT)
	late.Wait()
	<-slow

	eventually(t, "its old servers have stopped", func() bool { return !slices.ContainsFunc(children, alive) })
	f.awaitSpread("a", "b", "c")
	f.audit(touches(lost))
}

func TestNodeCutOffFromEtcd(t *testing.T) {
	f, lost := loaded(t, shortLease)
	a, children := f.nodes["a"], f.processes(lost)
	a.wire.cut.Lock()
	mend := sync.OnceFunc(a.wire.cut.Unlock)
	defer mend()

	eventually(t, "its servers have started elsewhere", func() bool {
		now := f.processes(lost)
		for i := range now {
			if now[i] != children[i] && alive(children[i]) {
				t.Fatalf("%s runs twice", lost[i])
			}
		}
		return !slices.ContainsFunc(now, func(pid int) bool { return slices.Contains(children, pid) })
	})
	f.awaitSpread("b", "c")
	f.awaitTraffic() // through node a too

	mend()
	f.awaitSpread("a", "b", "c")
	f.audit(func(c call) bool { return slices.Contains(lost, c.server) })
}

func TestShortEtcdOutagesDisturbNothing(t *testing.T) {
	const outage = 8 * time.Second
	for name, fault := range map[string]func(*etcd){
		"pause": func(e *etcd) {
			e.signal(syscall.SIGSTOP)
			time.Sleep(outage)
			e.signal(syscall.SIGCONT)
		},
		"restart": func(e *etcd) {
			e.kill()
			over := time.After(outage)
			address := e.launch() // However long that takes, it is part of the outage.
			<-over
			e.address.Store(&address)
		},
	} {
		t.Run(name, func(t *testing.T) {
			f, _ := loaded(t, cluster.DefaultLease)
			before, began := f.processes(exclusive), time.Now()
			fault(f.etcd)
			// A node that had not renewed its lease since would have stopped by now.
			time.Sleep(time.Until(began.Add(cluster.DefaultLease * 4 / 5)))
			f.audit(never)
			if now := f.processes(exclusive); !slices.Equal(now, before) || slices.ContainsFunc(now, func(pid int) bool { return !alive(pid) }) {
				t.Errorf("servers were disturbed: %v, and before %v", now, before)
			}
		})
	}
}

func TestLongEtcdOutagesMend(t *testing.T) {
	f, _ := loaded(t, shortLease)
	for _, outage := range []struct{ begin, end func() }{
		{func() { f.etcd.signal(syscall.SIGSTOP) }, func() { f.etcd.signal(syscall.SIGCONT) }},
		{func() { f.etcd.kill() }, f.etcd.start},
	} {
		children := f.processes(exclusive)
		outage.begin()
		eventually(t, "every exclusive server has stopped", func() bool { return !slices.ContainsFunc(children, alive) })
		f.awaitTraffic(unowned...)
		outage.end()
		f.awaitSpread("a", "b", "c")
	}
	f.audit(func(c call) bool { return slices.Contains(exclusive, c.server) })
}

func TestRollingRestartFailsNoCall(t *testing.T) {
	f, _ := loaded(t, cluster.DefaultLease)
	for _, name := range []string{"a", "b", "c"} {
		g := f.nodes[name]
		owned := ownedBy(f.awaitSpread("a", "b", "c"), name)
		rest := without([]string{"a", "b", "c"}, []string{name})
		untouched := f.processes(without(exclusive, owned))

		slow := f.beginSlow(f.nodes[rest[0]], owned[0])
		g.url.Store(nil)
		g.signal(syscall.SIGTERM)
		eventually(t, "the node has stopped", g.gone)
		if err := <-slow; err != nil || !g.cmd.ProcessState.Success() {
			t.Errorf("node %s ended with %v, and the call that it was running with %v", name, g.cmd.ProcessState, err)
		}
		f.awaitSpread(rest...)
		if now := f.processes(without(exclusive, owned)); !slices.Equal(now, untouched) {
			t.Errorf("servers of other nodes were restarted: %v, and before %v", now, untouched)
		}
		f.start(g)
	}
	f.awaitSpread("a", "b", "c")
	f.audit(never)
}

func TestBadFlags(t *testing.T) {
	t.Parallel()
	ours, theirs := newCredentials(t), newCredentials(t)
	etcd := loopback()
	defer etcd.Close()
	url := "http://" + etcd.Addr().String()
	good := []string{
		"--http", "0", "--cluster", url, "--node", "a", "--node-listen", "127.0.0.1:0",
		"--node-ca", ours.certFile, "--node-cert", ours.certFile, "--node-key", ours.keyFile,
	}
	with := func(args ...string) []string { return slices.Concat(good, args) }
	for want, args := range map[string][]string{
		"--node-label needs --cluster":      {"--http", "0", "--node-label", "gpu"},
		"--cluster needs --http":            good[2:],
		"--cluster needs --node-listen":     good[:4],
		"mutual TLS":                        good[:8],
		"go together":                       good[:12],
		"holds no PEM certificate":          with("--node-ca", ours.keyFile),
		"must be valid for 127.0.0.1":       with("--node-ca", theirs.certFile),
		"other nodes cannot dial":           with("--node-advertise", ":1"),
		"whole number of seconds":           with("--lease", "1s"),
		"cannot name a node":                with("--node", "a/b"),
		"must be http://HOST:PORT":          with("--cluster", etcd.Addr().String()),
		"cannot hold a user or a password":  with("--cluster", "http://root:hunter22@"+etcd.Addr().String()),
		"certificates for etcd need https ": with("--etcd-ca", ours.certFile),
	} {
		cmd := exec.CommandContext(t.Context(), command(t), append([]string{"serve"}, args...)...)
		cmd.Env = []string{"HERMES_HOME=" + t.TempDir(), "HOME=" + t.TempDir()}
		out, err := cmd.CombinedOutput()
		exit, _ := errors.AsType[*exec.ExitError](err)
		if exit == nil || exit.ExitCode() != 2 || !strings.Contains(string(out), want) || strings.Contains(string(out), "hunter22") {
			t.Errorf("want exit status 2 and %q, got %v:\n%s", want, err, out)
		}
	}
}
