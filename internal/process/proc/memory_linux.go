package proc

import "os"

// Memory returns the resident bytes of each process group, by the PID of its
// leader. One call reads them all. A group that has ended is left out.
func Memory(leaders []int) map[int]int64 {
	wanted, sizes := setOf(leaders), map[int]int64{}
	if len(wanted) == 0 {
		return sizes
	}
	pids, _ := listProcesses() // without /proc nothing is known
	var files procReader
	for _, pid := range pids {
		if stat := files.stat(pid); stat.alive && wanted[stat.pgid] {
			sizes[stat.pgid] += stat.pages * int64(os.Getpagesize())
		}
	}
	return sizes
}
