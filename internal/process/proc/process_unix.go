//go:build unix

package proc

import (
	"errors"
	"fmt"
	"syscall"

	"golang.org/x/sys/unix"
)

// startSession starts cmd as the leader of a new session, and so of a process
// group that is out of reach of the terminal's signals. It goes around package
// os, which would hold a descriptor for the child and a thread to wait for it.
func startSession(cmd Command, stdio pipes, confinement Confinement) (pid int, err error) {
	forkExec := syscall.ForkExec
	if confinement != nil {
		forkExec = confinement.ForkExec
	}
	return forkExec(cmd.Path, append([]string{cmd.Path}, cmd.Args...), &syscall.ProcAttr{
		Dir:   cmd.Dir,
		Env:   cmd.Env,
		Files: []uintptr{stdio.stdin.Fd(), stdio.stdout.Fd(), stdio.stderr.Fd()},
		Sys:   ownSession(),
	})
}

func ownSession() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// terminate follows TERM with CONT, since a stopped process cannot act on it.
func (p *process) terminate(left survivors) { p.signal(left, unix.SIGTERM, unix.SIGCONT) }

func (p *process) kill(left survivors) { p.signal(left, unix.SIGKILL) }

func signalGroup(pgid int, signals []unix.Signal) {
	for _, signal := range signals {
		_ = unix.Kill(-pgid, signal) // the next look shows whether it worked
	}
}

// reap waits for a child to exit and frees its ID. status may be nil.
func reap(pid int, status *unix.WaitStatus) error {
	return retryEINTR(func() error {
		_, err := unix.Wait4(pid, status, 0, nil)
		return err
	})
}

// exitedUnknown describes a child that other code in the host has reaped.
const exitedUnknown = "exited"

func killedBy(signal unix.Signal) string {
	if name := unix.SignalName(signal); name != "" {
		return "was killed by " + name
	}
	return fmt.Sprintf("was killed by signal %d", int(signal))
}

func retryEINTR(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
