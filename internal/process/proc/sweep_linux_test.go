package proc

import (
	"fmt"
	"io"
	"os"
	"runtime/pprof"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// detached returns a script that starts a daemon, which runs setup and prints its ID.
func detached(t *testing.T, setup string) string {
	return need(t, "setsid") + ` sh -c "` + setup + ` echo \$\$; ` + idle + `" & `
}

func TestTeardownEndsOnlyItsOwnDaemons(t *testing.T) {
	prefix, sweeper := NewMarkerPrefix(), new(Sweeper)
	spawn := func(marker, setup string) (*Child, int) {
		opts := Options{Marker: marker, Sweeper: sweeper, StdinGrace: forever, TermGrace: -1}
		child := start(t, shell(detached(t, setup)+"exec cat"), opts)
		return child, readPIDs(t, child)[0]
	}
	first, stubborn := spawn(prefix+".1", "trap '' TERM;")
	_, neighbour := spawn(prefix+".11", "")
	unmarked, kept := spawn("", "")
	defer send(t, kept, syscall.SIGKILL)

	closeChild(t, first)
	closeChild(t, unmarked)
	awaitGone(t, stubborn)
	if !alive(neighbour) || !alive(kept) {
		t.Errorf("alive: another's daemon %v, an unmarked one %v", alive(neighbour), alive(kept))
	}
}

// The daemon is forking, leaving the group or in exec just as the teardown looks.
func TestADaemonIsFoundWhileItStarts(t *testing.T) {
	script := "(" + need(t, "setsid") + " env env sleep 120 & echo $!) & wait"
	for i := range 50 {
		child := start(t, shell(script), Options{Marker: fmt.Sprint(NewMarkerPrefix(), ".", i), TermGrace: -1})
		pid := readPIDs(t, child)[0]
		closeChild(t, child)
		awaitGone(t, pid)
	}
}

func TestOnlyAProcessThatIsEndingIsExiting(t *testing.T) {
	child := start(t, shell("echo $$; "+idle), Options{})
	pid := readPIDs(t, child)[0]
	before := child.process.exiting()
	send(t, pid, syscall.SIGKILL)
	<-child.exited
	if after := child.process.exiting(); before || !after {
		t.Errorf("exiting: %v before the kill, and %v after", before, after)
	}
}

func TestTheServersOfANestedHostAreSwept(t *testing.T) {
	cmd := Command{Path: os.Args[0], Env: []string{"PATH=" + os.Getenv("PATH"), "PROC_TEST_HOST=echo $$; " + idle}}
	child := start(t, cmd, Options{Marker: NewMarkerPrefix() + ".1", StdinGrace: -1, TermGrace: forever})
	inner := readPIDs(t, child)
	closeChild(t, child)
	awaitGone(t, inner...)
}

// adoptOrphans makes us an init that never reaps, as a container's often is.
func adoptOrphans(t *testing.T) {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0) })
}

func TestZombiesDoNotDelayTeardown(t *testing.T) {
	adoptOrphans(t)
	child := start(t, shell(idle+" & echo $!"), Options{Marker: NewMarkerPrefix() + ".1", StdinGrace: forever, TermGrace: forever})
	orphan := readPIDs(t, child)[0]
	closeChild(t, child)
	if s := state(orphan); s != "Z" {
		t.Fatalf("the orphan's state is %q, want a zombie", s)
	}
	if err := reap(orphan, nil); err != nil {
		t.Error(err)
	}
}

func TestTheGroupIDIsHeldUntilClose(t *testing.T) {
	child := start(t, shell("exit"), Options{})
	_, _ = io.ReadAll(child)
	if s := state(child.PID()); s != "Z" {
		t.Errorf("the leader's state is %q, want it unreaped", s)
	}
}

func TestWaitingWithoutAPidfd(t *testing.T) {
	child := start(t, shell("read _; exit 6"), Options{})
	go func() { _, _ = child.Write([]byte("\n")) }()
	if status, exited := peekExit(child.PID(), 0); !exited || status != exitedWith(6) {
		t.Errorf("got %q, %v", status, exited)
	}
}

func descriptors(t *testing.T, pid int) int {
	entries, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	if err != nil {
		t.Fatal(err)
	}
	return len(entries)
}

func startMany(t testing.TB, n int) []*Child {
	prefix, sweeper := NewMarkerPrefix(), new(Sweeper)
	children := make([]*Child, n)
	for i := range children {
		opts := Options{Marker: fmt.Sprint(prefix, ".", i), Sweeper: sweeper, StdinGrace: forever}
		children[i] = start(t, shell("echo $$; read _"), opts)
	}
	return children
}

func closeAll(t testing.TB, children []*Child) {
	var wg sync.WaitGroup
	for _, child := range children {
		wg.Go(func() { closeChild(t, child) })
	}
	wg.Wait()
}

func TestManyChildrenLeakNothingAndTakeNoThreads(t *testing.T) {
	const n = 200
	closeAll(t, startMany(t, 1)) // opens the runtime's poller
	ours, threads := descriptors(t, os.Getpid()), pprof.Lookup("threadcreate").Count()
	children := startMany(t, n)
	readPIDs(t, children[0])
	readPIDs(t, children[n-1])
	if first, last := descriptors(t, children[0].PID()), descriptors(t, children[n-1].PID()); first != last {
		t.Errorf("the first child has %d descriptors and the last %d", first, last)
	}
	if fd, err := unix.PidfdOpen(os.Getpid(), 0); err == nil {
		unix.Close(fd)
		if added := pprof.Lookup("threadcreate").Count() - threads; added > n*3/4 {
			t.Errorf("%d children took %d threads", n, added)
		}
	}
	closeAll(t, children)
	if now := descriptors(t, os.Getpid()); now > ours {
		t.Errorf("we had %d descriptors, and have %d", ours, now)
	}
}

func BenchmarkTeardown(b *testing.B) {
	for _, n := range []int{1, 10, 100, 1000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				children := startMany(b, n)
				for _, child := range children {
					readPIDs(b, child)
				}
				b.StartTimer()
				closeAll(b, children)
			}
		})
	}
}

func statLine(name, state string, threads, startCode int) string {
	return fmt.Sprintf("7 (%s) %s 0 42 0 0 -1 4194560%s %d 0 0 1 0 1 %d%s 17 0\n",
		name, state, strings.Repeat(" 0", 10), threads, startCode, strings.Repeat(" 1", 11))
}

func TestParseStat(t *testing.T) {
	for line, want := range map[string]procStat{
		statLine("node", "S", 1, 99):      {alive: true, pgid: 42},
		statLine("a) Z 1 (b", "R", 1, 99): {alive: true, runnable: true, pgid: 42},
		statLine("node", "Z", 1, 99):      {pgid: 42},
		statLine("node", "Z", 3, 99):      {alive: true, pgid: 42},
		statLine("node", "R", 1, 0):       {alive: true, inExec: true, runnable: true, pgid: 42},
		"":                                {},
	} {
		if got := parseStat([]byte(line)); got != want {
			t.Errorf("parseStat(%q) = %+v, want %+v", line, got, want)
		}
	}
}

func FuzzParseStat(f *testing.F) {
	f.Add("a) Z 1 (b")
	f.Fuzz(func(t *testing.T, name string) {
		parseStat([]byte(name))
		if got := parseStat([]byte(statLine(name, "S", 1, 99))); got != (procStat{alive: true, pgid: 42}) {
			t.Errorf("the name changed the result to %+v", got)
		}
	})
}
