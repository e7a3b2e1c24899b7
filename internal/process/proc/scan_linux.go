package proc

import (
	"bytes"
	"os"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// maxListings bounds how often one scan lists /proc.
	maxListings = 4
	// These bound the milliseconds spent on a process that is in exec. One that is
	// blocked may stay so, on a dead mount say. One that waits for a core will get it.
	maxBlockedWaits, maxExecWaits = 100, 3000
)

// A processScan is the result of reading every process in /proc.
type processScan struct {
	// groups says which of our groups have a live member besides the leader.
	groups map[int]bool
	// marked lists, by marker entry, the live processes outside our groups.
	marked map[string][]int
	err    error
}

func scanProcesses(isLeader func(pid int) bool) *processScan {
	c := &processScan{groups: map[int]bool{}, marked: map[string][]int{}}
	seen := map[int]bool{}
	var files procReader
	// A daemon forks and exits. If it does so between the listing and our reading
	// it, only another listing shows its child.
	for range maxListings {
		var pids []int
		pids, c.err = listProcesses()
		if c.err != nil {
			break
		}
		settled := true
		for _, pid := range pids {
			if !seen[pid] && !isLeader(pid) {
				seen[pid] = true
				settled = c.add(pid, isLeader, &files) && settled
			}
		}
		if settled {
			break
		}
	}
	return c
}

// add records a process. It returns false if the process has ended, and may so
// have left a successor that is not listed.
func (c *processScan) add(pid int, isLeader func(int) bool, files *procReader) bool {
	pgid, err := unix.Getpgid(pid)
	if err != nil {
		return false
	}
	if pgid == 0 {
		return true // a kernel thread, or started from outside our namespace
	}
	if isLeader(pgid) {
		stat := files.stat(pid)
		// It may have left the group since we asked; then its marker finds it.
		if !stat.alive || stat.pgid == pgid {
			c.groups[pgid] = c.groups[pgid] || stat.alive
			return stat.alive
		}
	}
	markers, alive := files.markers(pid)
	for _, marker := range markers {
		c.marked[marker] = append(c.marked[marker], pid)
	}
	return alive
}

func listProcesses() ([]int, error) {
	dir, err := os.Open("/proc/self/..") // fails where /proc is only an empty directory
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	pids := make([]int, 0, len(names))
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids, err
}

func childrenOf(parent int) []int {
	var files procReader
	pids, _ := listProcesses() // Without /proc none is known.
	return slices.DeleteFunc(pids, func(pid int) bool { return files.stat(pid).parent != parent })
}

func isRunning(pid int) bool { return new(procReader).stat(pid).alive }

// signalMarked signals a process if it still carries marker. The handle is taken
// before the check, so the signals cannot reach a later owner of the ID.
func signalMarked(pid int, marker string, signals []unix.Signal) {
	handle, err := os.FindProcess(pid)
	if err != nil {
		return
	}
	defer handle.Release() //nolint:errcheck // it cannot fail on Linux
	if markers, _ := new(procReader).markers(pid); slices.Contains(markers, marker) {
		for _, signal := range signals {
			_ = handle.Signal(signal) // the next scan shows whether it worked
		}
	}
}

// A procReader reads the files of /proc into one buffer.
type procReader struct{ buf []byte }

// read returns a file's contents, which are valid until the next read.
func (r *procReader) read(pid int, name string) ([]byte, error) {
	fd, err := unix.Open("/proc/"+strconv.Itoa(pid)+"/"+name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	// One read that has room for everything, because a process that calls exec
	// between two would seem to have a shorter environment.
	for r.buf = slices.Grow(r.buf[:0], 32<<10); ; r.buf = make([]byte, 4*cap(r.buf)) {
		r.buf = r.buf[:cap(r.buf)]
		n, err := unix.Pread(fd, r.buf, 0)
		if err != nil {
			return nil, err
		}
		if n < len(r.buf) {
			return r.buf[:n], nil
		}
	}
}

// markers returns the marker entries in a process's environment.
func (r *procReader) markers(pid int) (markers []string, alive bool) {
	environ, err := r.read(pid, "environ")
	// A process shows no environment while it is in exec, and a daemon's exec
	// comes just when its parent exits and we start to look.
	for waits, blocked := 0, 0; len(environ) == 0; waits++ {
		stat := r.stat(pid)
		if !stat.alive || os.IsPermission(err) {
			return nil, stat.alive
		}
		environ, err = r.read(pid, "environ")
		if !stat.runnable {
			blocked++
		}
		if !stat.inExec || blocked > maxBlockedWaits || waits == maxExecWaits {
			break
		}
		time.Sleep(time.Millisecond)
	}
	return markersIn(environ), true
}

func markersIn(environ []byte) (markers []string) {
	for entry := range bytes.SplitSeq(environ, []byte{0}) {
		if bytes.HasPrefix(entry, []byte(markerStem)) {
			markers = append(markers, string(entry))
		}
	}
	return markers
}

func (r *procReader) stat(pid int) procStat {
	data, _ := r.read(pid, "stat") // nothing parses as not alive
	return parseStat(data)
}

// procStat is what we use of /proc/PID/stat.
type procStat struct {
	alive, exiting bool
	inExec         bool
	// runnable is true of a process that needs nothing but a core.
	runnable bool
	// forked is true of a process that has not called exec, and thread of what is no process.
	forked, thread        bool
	parent, pgid, session int
	started               time.Duration // after the boot
	pages                 int64         // resident
}

func parseStat(data []byte) procStat {
	// Positions after the program's name, which may itself hold a parenthesis.
	const state, ppid, pgrp, session, flags, threads, startTime, rss, startCode, exitSignal = 0, 1, 2, 3, 6, 17, 19, 21, 23, 35
	const exiting, forkNoExec = 0x4, 0x40 // PF_EXITING, PF_FORKNOEXEC
	fields := bytes.Fields(data[bytes.LastIndexByte(data, ')')+1:])
	if len(fields) <= exitSignal {
		return procStat{}
	}
	number := func(i int) uint64 {
		n, _ := strconv.ParseUint(string(fields[i]), 10, 64)
		return n
	}
	dead := fields[state][0] == 'Z' || fields[state][0] == 'X'
	return procStat{
		// A main thread that has exited is a zombie while the others still run.
		alive:    !dead || number(threads) > 1,
		exiting:  number(flags)&exiting != 0,
		runnable: fields[state][0] == 'R',
		inExec:   number(startCode) == 0 && number(flags)&exiting == 0,
		forked:   number(flags)&forkNoExec != 0,
		thread:   string(fields[exitSignal]) == "-1",
		parent:   int(number(ppid)),
		pgid:     int(number(pgrp)),
		session:  int(number(session)),
		started:  time.Duration(number(startTime)) * clockTick,
		pages:    int64(number(rss)),
	}
}
