//go:build linux

package bench

import (
	"bytes"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/hermes-mcp/hermes-mcp/internal/testenv"
)

// BenchmarkEditors starts three editors' sessions with three npm servers each, under
// run --lazy with a warm cache and directly, and then calls one server of the nine.
// The targets are 0.15 for the time to all lists, and 0.35 for the memory.
// Both sides start the installed programs, since npx would add to the baseline alone.
func BenchmarkEditors(b *testing.B) {
	h := newHome(b)
	servers := [][]string{
		{testenv.NPMBin(b, "mcp-server-everything")},
		{testenv.NPMBin(b, "mcp-server-filesystem"), b.TempDir()},
		{testenv.NPMBin(b, "mcp-server-memory")},
	}
	supervised := func(argv []string) *exec.Cmd { return h.command(append([]string{"run", "--lazy", "--"}, argv...)...) }
	direct := func(argv []string) *exec.Cmd { return h.with(argv[0]).command(argv[1:]...) }
	editorSessions(b, servers, supervised) // fills the cache

	var times, sizes [2]series
	for range 5 {
		for side, command := range []func([]string) *exec.Cmd{supervised, direct} {
			took, size := editorSessions(b, servers, command)
			times[side], sizes[side] = append(times[side], millis(took)), append(sizes[side], size)
		}
	}
	report(b, times[0].over(times[1]), "x-direct")
	report(b, times[0].median(), "ms")
	report(b, sizes[0].over(sizes[1]), "x-direct-memory")
	report(b, sizes[0].median(), "MiB")
}

// editorSessions returns the time until every server has listed its tools, and the
// memory of all the processes after a call to the first.
func editorSessions(b *testing.B, servers [][]string, command func(argv []string) *exec.Cmd) (took time.Duration, sizeMiB float64) {
	const sessions = 3
	processes, clients := make([]*process, sessions*len(servers)), make([]*client, sessions*len(servers))
	took = timed(func() {
		var all sync.WaitGroup
		for i := range processes {
			processes[i] = start(b, command(servers[i%len(servers)]))
			all.Go(func() {
				clients[i] = overStdio(processes[i])
				if list := clients[i].ask("tools/list", "{}"); !bytes.Contains(list, []byte(`"inputSchema"`)) {
					b.Errorf("%s listed %.500s", filepath.Base(servers[i%len(servers)][0]), list)
				}
			})
		}
		all.Wait()
	})
	if reply := clients[0].ask("tools/call", callParams("echo", `{"message":"hello"}`)); !bytes.Contains(reply, []byte("Echo: hello")) {
		b.Fatalf("echo answered %.500s", reply)
	}
	time.Sleep(3 * time.Second) // for the heaps to settle
	sizeMiB = descendantsMiB(b)
	for _, p := range processes {
		p.stop()
	}
	return took, sizeMiB
}

// descendantsMiB returns the proportional set size of every process below this one,
// which counts a page that several share only once.
func descendantsMiB(b *testing.B) float64 {
	all, err := procfs.AllProcs()
	check(b, err)
	children := map[int][]procfs.Proc{}
	for _, p := range all {
		if stat, err := p.Stat(); err == nil {
			children[stat.PPID] = append(children[stat.PPID], p)
		}
	}
	self, err := procfs.Self()
	check(b, err)
	var total uint64
	for queue := children[self.PID]; len(queue) > 0; queue = append(queue[1:], children[queue[0].PID]...) {
		memory, err := queue[0].ProcSMapsRollup()
		check(b, err)
		total += memory.Pss
	}
	return float64(total) / mib
}
