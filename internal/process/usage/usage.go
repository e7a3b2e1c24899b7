// Package usage measures what a server's processes hold, and tells growth that goes on
// from growth that levels off. It reads /proc, and so finds no process but on Linux.
package usage

import (
	"fmt"
	"os"
	"slices"

	"github.com/prometheus/procfs"
)

// A Sample is what a server holds at one moment.
type Sample struct {
	// Memory is in resident bytes.
	Memory, Descriptors int64
	// Children counts the descendants, those that have ended and were not waited for too.
	Children int64
	// LateCollector reports a runtime that takes hundreds of MiB before it collects garbage.
	LateCollector bool
}

// A Table is every process at one moment.
type Table []procfs.ProcStat

// Scan reads the table of processes, and leaves out this one.
func Scan() Table {
	all, _ := procfs.AllProcs() // There are none without /proc.
	return read(all)
}

func read(all procfs.Procs) (t Table) {
	for _, p := range all {
		if stat, err := p.Stat(); err == nil && p.PID != os.Getpid() {
			t = append(t, stat)
		}
	}
	return t
}

// A Watcher measures some processes with their descendants, again and again. It reads every
// other process only once, since one that is not of the family never joins it.
type Watcher struct {
	Roots  []int
	others map[int]bool
}

// Sample reports false if none of the processes is there.
func (w *Watcher) Sample() (Sample, bool) {
	all, _ := procfs.AllProcs() // There are none without /proc.
	others := make(map[int]bool, len(all))
	for _, p := range all {
		others[p.PID] = true
	}
	family := read(slices.DeleteFunc(all, func(p procfs.Proc) bool { return w.others[p.PID] })).family(w.Roots)
	for _, p := range family {
		delete(others, p.PID)
	}
	w.others = others
	return measure(family, len(w.Roots))
}

// Behind measures a server, with its descendants, that runs behind a process which is not to
// be counted. It reports false if the server is not there.
func (t Table) Behind(front int) (Sample, bool) {
	return measure(slices.DeleteFunc(t.family([]int{front}), func(p procfs.ProcStat) bool { return p.PID == front }), 1)
}

// family goes by sessions too, which keep a process whose parent has exited.
func (t Table) family(roots []int) (family Table) {
	known := map[int]bool{}
	for grew := true; grew; {
		grew = false
		for _, p := range t {
			if !known[p.PID] && (known[p.PPID] || slices.Contains(roots, p.PID) || slices.Contains(roots, p.Session)) {
				known[p.PID], family, grew = true, append(family, p), true
			}
		}
	}
	return family
}

func measure(family Table, roots int) (Sample, bool) {
	s := Sample{Children: int64(max(len(family)-roots, 0))}
	for _, stat := range family {
		s.Memory += int64(stat.ResidentMemory())
		s.LateCollector = s.LateCollector || stat.Comm == "java" || stat.Comm == "dotnet"
		if p, err := procfs.NewProc(stat.PID); err == nil {
			open, _ := p.FileDescriptorsLen() // Those of another user's process are closed to us.
			s.Descriptors += int64(open)
		}
	}
	return s, len(family) > 0
}

// Listeners returns the processes, other than this one, that listen on a TCP port of
// loopback or of every address.
func Listeners(port uint64) (pids []int) {
	const listening = 0x0A
	fs, err := procfs.NewDefaultFS()
	if err != nil {
		return nil
	}
	v4, _ := fs.NetTCP()  //nolint:staticcheck // netlink would take another library, for one look
	v6, _ := fs.NetTCP6() //nolint:staticcheck // as above
	var sockets []string
	for _, s := range slices.Concat(v4, v6) {
		if s.St == listening && s.LocalPort == port && (s.LocalAddr.IsLoopback() || s.LocalAddr.IsUnspecified()) {
			sockets = append(sockets, fmt.Sprintf("socket:[%d]", s.Inode))
		}
	}
	all, _ := fs.AllProcs()
	for _, p := range all {
		open, _ := p.FileDescriptorTargets()
		if p.PID != os.Getpid() && slices.ContainsFunc(open, func(target string) bool { return slices.Contains(sockets, target) }) {
			pids = append(pids, p.PID)
		}
	}
	return pids
}
