//go:build unix && !linux

package proc

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"time"
)

// Memory returns the resident bytes of each process group, by the PID of its
// leader. One call reads them all. A group that has ended is left out.
func Memory(leaders []int) map[int]int64 {
	wanted, sizes := setOf(leaders), map[int]int64{}
	if len(wanted) == 0 {
		return sizes
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	// The system's own interface for this needs cgo.
	table, _ := exec.CommandContext(ctx, "/bin/ps", "-ax", "-o", "pgid=", "-o", "rss=").Output()
	for line := range strings.Lines(string(table)) {
		var group int
		var kib int64
		if _, err := fmt.Sscan(line, &group, &kib); err == nil && wanted[group] {
			sizes[group] += kib << 10
		}
	}
	return sizes
}
