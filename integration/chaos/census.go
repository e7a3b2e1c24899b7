package chaos

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"
)

// hasCensus reports whether /proc tells us about processes and descriptors.
const hasCensus = runtime.GOOS == "linux"

// zombie is a state in /proc.
const zombie = "Z"

type process struct {
	pid, parent int
	name        string
	// server and front come from its marks.
	server string
	front  int
}

func (p process) String() string {
	return fmt.Sprintf("%s: process %d (%s)", p.server, p.pid, p.name)
}

// processes returns the living processes that carry the stage's mark.
func (st *stage) processes() (marked []process) {
	all, _ := procfs.AllProcs() // There are none without /proc.
	for _, each := range all {
		environ, _ := each.Environ() // That of another user's process is closed to us.
		p := process{pid: each.PID, front: each.PID}
		for _, variable := range environ {
			if name, ok := strings.CutPrefix(variable, serverMark+"="+st.id+"/"); ok {
				p.server = name
			} else if number, ok := strings.CutPrefix(variable, frontMark+"="); ok {
				p.front, _ = strconv.Atoi(number)
			}
		}
		if p.server == "" {
			continue
		}
		if stat, err := each.Stat(); err == nil && stat.State != zombie {
			p.parent, p.name = stat.PPID, stat.Comm
			marked = append(marked, p)
		}
	}
	return marked
}

// zombies returns our own children that have ended and were not waited for.
func zombies() (pids []int) {
	all, _ := procfs.AllProcs()
	for _, each := range all {
		if stat, err := each.Stat(); err == nil && stat.State == zombie && stat.PPID == os.Getpid() {
			pids = append(pids, each.PID)
		}
	}
	return pids
}

func (st *stage) killStragglers() {
	poll(context.Background(), 5*time.Second, func() bool {
		left := st.processes()
		for _, p := range left {
			if found, err := os.FindProcess(p.pid); err == nil {
				_ = found.Kill() // It may just have ended.
				_ = found.Release()
			}
		}
		return len(left) == 0
	})
}

// Usage is what this process holds at one moment.
type Usage struct {
	// HeapBytes is the live heap, just after a collection.
	HeapBytes  int `json:"heapBytes"`
	Goroutines int `json:"goroutines"`
	// Descriptors is zero where they cannot be counted.
	Descriptors int `json:"descriptors"`
}

func measure() Usage {
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	open, _ := os.ReadDir("/proc/self/fd")
	return Usage{HeapBytes: int(memory.HeapAlloc), Goroutines: runtime.NumGoroutine(), Descriptors: len(open)}
}
