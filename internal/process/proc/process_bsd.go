//go:build unix && !linux

package proc

import (
	"errors"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// A Sweeper finds marked processes on Linux. Here it does nothing.
type Sweeper struct{}

// A process leads a child's process group. Its status cannot be read without
// reaping it, after which only the other members hold the group's ID.
type process struct {
	pid    int
	reaped atomic.Bool
	// emptied is set once the group is seen gone: its ID may then be reused.
	emptied atomic.Bool
}

func spawn(cmd Command, stdio pipes, opts Options) (*process, error) {
	pid, err := startSession(cmd, stdio, opts.Confinement)
	if err != nil {
		return nil, err
	}
	return &process{pid: pid}, nil
}

// wait waits for the leader to exit, and says how it ended.
func (p *process) wait() string {
	var status unix.WaitStatus
	err := reap(p.pid, &status)
	p.reaped.Store(true)
	p.survivors() // notes an empty group before its ID can be reused
	switch {
	case err != nil:
		return exitedUnknown
	case status.Signaled():
		return killedBy(status.Signal())
	}
	return exitedWith(status.ExitStatus())
}

// exiting cannot be told here.
func (*process) exiting() bool { return false }

func (p *process) survivors() survivors {
	if !p.reaped.Load() {
		return survivors{group: true}
	}
	// An ID is not given out while a group has it, so a process with the reaped
	// leader's ID also proves that the group is gone.
	if unix.Kill(-p.pid, 0) != nil || !errors.Is(unix.Kill(p.pid, 0), unix.ESRCH) {
		p.emptied.Store(true)
	}
	return survivors{group: !p.emptied.Load()}
}

func (p *process) signal(_ survivors, signals ...unix.Signal) {
	if p.survivors().group {
		signalGroup(p.pid, signals)
	}
}

func (*process) release() {}
