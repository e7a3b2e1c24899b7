//go:build amd64 || arm64

package kernel

import (
	"errors"
	"fmt"
	"math"
	"os"
	"runtime"
	"sync"
	"syscall"
	"time"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"

	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
)

// ForkExec is [syscall.ForkExec] under the rules. After release, the process can connect to nothing more.
// An error that is not a bare [syscall.Errno] is the confinement's own.
func (s System) ForkExec(rules Rules, path string, argv []string, attr *syscall.ProcAttr) (pid int, release func(), err error) {
	if err := s.Check(rules.Network); err != nil {
		return 0, nil, err
	}
	ruleset, err := s.ruleset(rules)
	if err != nil {
		return 0, nil, err
	}
	defer unix.Close(ruleset)
	var stop [2]int
	if err := unix.Pipe2(stop[:], unix.O_CLOEXEC); err != nil {
		return 0, nil, err
	}
	listener := -1
	err = onDisposableThread(func() (err error) {
		listener, err = s.restrictThread(ruleset, rules.Network)
		if err != nil {
			return err
		}
		// Whoever started us may have left descriptors open, which no rule would cover.
		if err := unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_UNSHARE|unix.CLOSE_RANGE_CLOEXEC); err != nil {
			return fmt.Errorf("close_range: %w", err)
		}
		pid, err = forkExecHeld(path, argv, *attr)
		return err
	})
	release = sync.OnceFunc(func() { unix.Close(stop[1]) })
	if listener >= 0 {
		go (&broker{os.NewFile(uintptr(listener), "seccomp"), rules.Connect}).serve(stop[0])
	} else {
		unix.Close(stop[0])
	}
	if err != nil {
		release()
		return 0, nil, err
	}
	return pid, release, nil
}

// restrictThread confines the calling thread for good. listener is -1 unless we are asked about connections.
func (s System) restrictThread(ruleset int, network Network) (listener int, err error) {
	asking := network == Filtered || network == Closed && checkInspection() == nil
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return -1, fmt.Errorf("setting no_new_privs: %w", err)
	}
	if err := dropCapabilities(); err != nil {
		return -1, fmt.Errorf("dropping capabilities: %w", err)
	}
	if err := ll.LandlockRestrictSelf(ruleset, 0); err != nil {
		return -1, fmt.Errorf("applying Landlock: %w", err)
	}
	listener, err = s.installFilter(network, asking)
	if err != nil && asking && network == Closed {
		listener, err = s.installFilter(network, false)
	}
	if errors.Is(err, unix.EBUSY) {
		return -1, fmt.Errorf("a list of hosts needs seccomp's user notification, which a container or sandbox around us has taken (%w)", err)
	} else if err != nil {
		return -1, fmt.Errorf("applying a seccomp filter: %w", err)
	}
	return listener, nil
}

// dropCapabilities leaves root only its way past file modes, so that an allowed path works whoever
// owns it. Under no_new_privs, exec does not bring the others back.
func dropCapabilities() error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var sets [2]unix.CapUserData
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return err
	}
	kept := sets[0].Permitted & (1 << unix.CAP_DAC_OVERRIDE)
	sets = [2]unix.CapUserData{{Effective: kept, Permitted: kept}}
	return unix.Capset(&header, &sets[0])
}

// onDisposableThread runs f on a thread that ends with it.
func onDisposableThread(f func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		// The main thread never ends. One that has started a process must not, since that
		// process may have asked to be killed when it does.
		childless := errors.Is(unix.Waitid(unix.P_ALL, 0, new(unix.Siginfo), unix.WEXITED|unix.WNOHANG|unix.WNOWAIT|unix.WNOTHREAD, nil), unix.ECHILD)
		if childless && unix.Gettid() != unix.Getpid() {
			done <- task.Try(f)
			return
		}
		defer runtime.UnlockOSThread()
		done <- onDisposableThread(f)
	}()
	return <-done
}

// forkExecHeld starts a process that does not run until the calling thread has ended. That thread is
// inside the same Landlock domain, so the process could reach our memory through it.
//
// A traced process stops after exec, and goes on when its tracer ends.
func forkExecHeld(path string, argv []string, attr syscall.ProcAttr) (pid int, err error) {
	var sys syscall.SysProcAttr
	if attr.Sys != nil {
		sys = *attr.Sys
	}
	sys.Ptrace, attr.Sys = true, &sys
	pid, err = syscall.ForkExec(path, argv, &attr)
	if errors.Is(err, unix.EPERM) {
		sys.Ptrace = false // Tracing is forbidden, or a debugger has us.
		return syscall.ForkExec(path, argv, &attr)
	} else if err != nil {
		return 0, err
	}
	// This polls, because a host that waits for any child could take the news of the stop.
	for {
		_, notStopped := unix.PtraceGetEventMsg(pid)
		var info unix.Siginfo
		gone := unix.Waitid(unix.P_PID, pid, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil) != nil
		if notStopped == nil || gone || info.Signo != 0 && info.Code != cldTrapped {
			break
		}
		time.Sleep(20 * time.Microsecond)
	}
	// Taking that news cancels the SIGTRAP that would otherwise kill it.
	_ = unix.Waitid(unix.P_PID, pid, new(unix.Siginfo), unix.WSTOPPED|unix.WNOHANG, nil)
	return pid, nil
}

const cldTrapped = 4
