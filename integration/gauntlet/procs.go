//go:build linux

package main

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

// process is one row of Linux's process table.
type process struct {
	pid, parent int
	cpu         time.Duration
	rssMiB      float64
	cmdline     string
}

// readProcess reports false for a process that is gone or a zombie.
func readProcess(pid int) (process, bool) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return process{}, false
	}
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	number := func(i int) int {
		n, _ := strconv.Atoi(fields[i])
		return n
	}
	cmdline, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return process{
		pid:     pid,
		parent:  number(1),
		cpu:     time.Duration(number(11)+number(12)) * 10 * time.Millisecond,
		rssMiB:  float64(number(21)*os.Getpagesize()) / (1 << 20),
		cmdline: strings.ReplaceAll(string(cmdline), "\x00", " "),
	}, fields[0] != "Z"
}

// family returns a process and all its living descendants.
func family(root int) []process {
	children := map[int][]process{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if p, alive := readProcess(pid); alive {
				children[p.parent] = append(children[p.parent], p)
			}
		}
	}
	first, alive := readProcess(root)
	if !alive {
		return nil
	}
	all := []process{first}
	for i := 0; i < len(all); i++ {
		all = append(all, children[all[i].pid]...)
	}
	return all
}

func self() string {
	path, _ := os.Executable()
	return path
}
