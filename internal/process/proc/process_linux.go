package proc

import (
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A process leads a child's process group. It stays unreaped until release, so
// that the group's ID cannot pass to another process while we may still signal it.
type process struct {
	pid             int
	marker          string // as an environment entry, or empty
	sweeper         *Sweeper
	reapedElsewhere bool // other code in the host reaped it
	sampler         sampler
}

func spawn(cmd Command, stdio pipes, opts Options) (*process, error) {
	pid, err := startSession(cmd, stdio, opts.Confinement)
	if err != nil {
		return nil, err
	}
	p := &process{pid: pid, sweeper: opts.Sweeper, sampler: sampler{first: pid, last: pid - 1, sampled: time.Now()}}
	if opts.Marker != "" {
		p.marker = markerEntry(opts.Marker)
	}
	p.sweeper.leaders.Store(pid, p)
	return p, nil
}

// wait waits for the leader to exit, and says how it ended.
func (p *process) wait() string {
	awaitPidfd(p.pid)
	// This blocks, and takes a thread, only where there is no pidfd.
	status, _ := peekExit(p.pid, 0)
	if status == exitedUnknown {
		p.reapedElsewhere = true
		p.sweeper.leaders.CompareAndDelete(p.pid, p)
	}
	return status
}

// exiting reports whether the leader has begun to exit, or has done so.
func (p *process) exiting() bool {
	return new(procReader).stat(p.pid).exiting
}

// awaitPidfd parks in the runtime's poller until a child exits. It returns at
// once before Linux 5.3, or where a sandbox forbids pidfds.
func awaitPidfd(pid int) {
	fd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return
	}
	// Package os polls only what does not block. Any failure from here on leaves
	// the waiting to the caller.
	_ = unix.SetNonblock(fd, true)
	file := os.NewFile(uintptr(fd), "pidfd")
	defer file.Close()
	if raw, err := file.SyscallConn(); err == nil {
		_ = raw.Read(func(uintptr) bool {
			_, exited := peekExit(pid, unix.WNOHANG)
			return exited
		})
	}
}

// childInfo is the start of siginfo_t as waitid fills it in. Package unix keeps
// these fields opaque.
type childInfo struct {
	_      [3]int32
	_      [0]uintptr // the union is aligned like a pointer
	pid    int32
	_      uint32
	status int32
}

// peekExit says how a child ended without reaping it.
func peekExit(pid, flags int) (status string, exited bool) {
	const cldExited = 1
	var info unix.Siginfo
	err := retryEINTR(func() error {
		return unix.Waitid(unix.P_PID, pid, &info, unix.WEXITED|unix.WNOWAIT|flags, nil)
	})
	child := (*childInfo)(unsafe.Pointer(&info))
	switch {
	case err != nil:
		return exitedUnknown, true
	case child.pid == 0:
		return "", false
	case info.Code == cldExited:
		return exitedWith(int(child.status)), true
	}
	return killedBy(unix.Signal(child.status)), true
}

func (p *process) survivors() survivors {
	found := p.sweeper.scan()
	if found.err != nil {
		// Without /proc the unreaped leader hides whether its group is empty.
		// Killing it without knowing is better than leaving orphans.
		if status, exited := peekExit(p.pid, unix.WNOHANG); exited && status != exitedUnknown {
			signalGroup(p.pid, []unix.Signal{unix.SIGKILL})
		}
		return survivors{}
	}
	return survivors{group: found.groups[p.pid], detached: found.marked[p.marker]}
}

func (p *process) signal(left survivors, signals ...unix.Signal) {
	if left.group {
		signalGroup(p.pid, signals)
	}
	for _, pid := range left.detached {
		signalMarked(pid, p.marker, signals)
	}
}

// release reaps the leader, after wait has returned.
func (p *process) release() {
	if !p.reapedElsewhere {
		p.sweeper.leaders.Delete(p.pid)
		_ = reap(p.pid, nil) // wait has reported how it ended
	}
}
