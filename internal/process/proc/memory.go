package proc

// setOf leaves out the zero PID of a server that has no process.
func setOf(pids []int) map[int]bool {
	set := make(map[int]bool, len(pids))
	for _, pid := range pids {
		if pid > 0 {
			set[pid] = true
		}
	}
	return set
}
