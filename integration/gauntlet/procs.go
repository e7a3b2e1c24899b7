//go:build linux

package main

import "github.com/prometheus/procfs"

// process is one row of Linux's process table.
type process struct {
	procfs.ProcStat
	command []string
}

// readProcess reports false for a process that is gone or a zombie.
func readProcess(pid int) (process, bool) {
	p, err := procfs.NewProc(pid)
	if err != nil {
		return process{}, false
	}
	stat, err := p.Stat()
	command, _ := p.CmdLine()
	return process{stat, command}, err == nil && stat.State != "Z"
}

// family returns a process and all its living descendants.
func family(root int) []process {
	children := map[int][]process{}
	table, _ := procfs.AllProcs()
	for _, each := range table {
		if p, alive := readProcess(each.PID); alive {
			children[p.PPID] = append(children[p.PPID], p)
		}
	}
	first, alive := readProcess(root)
	if !alive {
		return nil
	}
	all := []process{first}
	for i := 0; i < len(all); i++ {
		all = append(all, children[all[i].PID]...)
	}
	return all
}
