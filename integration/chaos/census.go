package chaos

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"
)

// hasCensus reports whether /proc tells us about processes and descriptors.
const hasCensus = runtime.GOOS == "linux"

type process struct {
	pid, parent int
	name        string
	zombie      bool
	// server and front come from its marks.
	server string
	front  int
}

func (p process) String() string {
	return fmt.Sprintf("%s: process %d (%s)", p.server, p.pid, p.name)
}

// processIDs lists every process of the machine.
func processIDs() (pids []int) {
	if !hasCensus {
		return nil
	}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

// readProcess reports false for a process that has gone.
func readProcess(pid int) (process, bool) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	open, end := bytes.IndexByte(stat, '('), bytes.LastIndexByte(stat, ')')
	if open < 0 || end < open {
		return process{}, false
	}
	p, state := process{pid: pid, name: string(stat[open+1 : end])}, ""
	_, err := fmt.Sscan(string(stat[end+1:]), &state, &p.parent)
	p.zombie = state == "Z"
	return p, err == nil
}

// processes returns the living processes that carry the stage's mark.
func (st *stage) processes() (marked []process) {
	for _, pid := range processIDs() {
		environ, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
		var server string
		var front int
		for variable := range strings.SplitSeq(string(environ), "\x00") {
			if name, ok := strings.CutPrefix(variable, serverMark+"="+st.id+"/"); ok {
				server = name
			} else if number, ok := strings.CutPrefix(variable, frontMark+"="); ok {
				front, _ = strconv.Atoi(number)
			}
		}
		if server == "" {
			continue
		}
		if p, ok := readProcess(pid); ok && !p.zombie {
			p.server, p.front = server, cmp.Or(front, pid)
			marked = append(marked, p)
		}
	}
	return marked
}

// zombies returns our own children that have ended and were not waited for.
func zombies() (pids []int) {
	return slices.DeleteFunc(processIDs(), func(pid int) bool {
		p, ok := readProcess(pid)
		return !ok || !p.zombie || p.parent != os.Getpid()
	})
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
