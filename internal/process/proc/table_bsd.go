//go:build unix && !linux

package proc

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// A row is one process in the output of ps.
type row struct {
	parent, group int
	kib           int64
}

func readTable() (map[int]row, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	// The system's own interface for this needs cgo.
	table, err := exec.CommandContext(ctx, "/bin/ps", "-ax", "-o", "pid=", "-o", "ppid=", "-o", "pgid=", "-o", "rss=").Output()
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: %w", errors.ErrUnsupported, err)
	} else if err != nil {
		return nil, fmt.Errorf("running ps: %w", err)
	}
	rows := map[int]row{}
	for line := range strings.Lines(string(table)) {
		var pid int
		var r row
		if _, err := fmt.Sscan(line, &pid, &r.parent, &r.group, &r.kib); err == nil && pid > 1 {
			rows[pid] = r
		}
	}
	return rows, nil
}

func childrenOf(parent int) []int {
	rows, _ := readTable() // Without ps none is known.
	maps.DeleteFunc(rows, func(_ int, r row) bool { return r.parent != parent })
	return slices.Collect(maps.Keys(rows))
}

// isRunning goes by the size, since a zombie has none.
func isRunning(pid int) bool {
	rows, _ := readTable()
	return rows[pid].kib > 0
}

// measure counts the members of each leader's group, and their descendants.
func measure(leaders map[int]bool) (map[int]int64, error) {
	rows, err := readTable()
	sizes := map[int]int64{}
	for _, r := range rows {
		// The table is not read in one instant, so its parents could form a cycle.
		for ancestor, steps := r, 0; ancestor.group != 0 && steps < len(rows); ancestor, steps = rows[ancestor.parent], steps+1 {
			if leaders[ancestor.group] {
				sizes[ancestor.group] += r.kib << 10
				break
			}
		}
	}
	return sizes, err
}

func (p *process) resident() (int64, error) {
	sizes, err := measure(map[int]bool{p.pid: true})
	return sizes[p.pid], err
}
