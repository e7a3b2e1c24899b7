package proc

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// A Sweeper finds marked processes on Linux. Here nothing leaves its job.
type Sweeper struct{}

// A process is a child in a job object of its own. The system kills the job's
// members when our handle closes, however we end.
type process struct {
	pid    int
	leader *os.Process
	job    windows.Handle
}

func spawn(cmd Command, stdio pipes, _ Options) (*process, error) {
	job, err := newJob()
	if err != nil {
		return nil, fmt.Errorf("creating a job object: %w", err)
	}
	leader, err := startSuspended(cmd, stdio)
	if err != nil {
		return nil, errors.Join(err, windows.CloseHandle(job))
	}
	if err := resumeIn(job, leader.Pid); err != nil {
		return nil, errors.Join(err, leader.Kill(), leader.Release(), windows.CloseHandle(job))
	}
	return &process{pid: leader.Pid, leader: leader, job: job}, nil
}

func newJob() (windows.Handle, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return 0, err
	}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	err = withAddress(&limits, func(address uintptr, size uint32) error {
		_, err := windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation, address, size)
		return err
	})
	if err != nil {
		return 0, errors.Join(err, windows.CloseHandle(job))
	}
	return job, nil
}

// withAddress lends value to a system call that takes its address as an integer.
func withAddress[T any](value *T, call func(address uintptr, size uint32) error) error {
	var pinner runtime.Pinner
	pinner.Pin(value)
	defer pinner.Unpin()
	return call(uintptr(unsafe.Pointer(value)), uint32(unsafe.Sizeof(*value)))
}

// ownSession keeps a process off our console, and away from its Ctrl-C.
func ownSession() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP | windows.CREATE_NO_WINDOW}
}

// startSuspended keeps the child from starting anything before it is in its job.
func startSuspended(cmd Command, stdio pipes) (*os.Process, error) {
	sys := ownSession()
	sys.CreationFlags |= windows.CREATE_SUSPENDED
	program := cmd.Path
	if isBatch(program) {
		system, err := windows.GetSystemDirectory()
		if err != nil {
			return nil, err
		}
		sys.CmdLine, err = batchCommandLine(cmd.Path, cmd.Args)
		if err != nil {
			return nil, err
		}
		program = filepath.Join(system, "cmd.exe")
	}
	return os.StartProcess(program, append([]string{cmd.Path}, cmd.Args...), &os.ProcAttr{
		Dir:   cmd.Dir,
		Env:   append([]string{}, cmd.Env...), // nil would pass on all of ours
		Files: []*os.File{stdio.stdin, stdio.stdout, stdio.stderr},
		Sys:   sys,
	})
}

func resumeIn(job windows.Handle, pid int) error {
	const access = windows.PROCESS_SET_QUOTA | windows.PROCESS_TERMINATE | windows.PROCESS_SUSPEND_RESUME
	handle, err := windows.OpenProcess(access, false, uint32(pid))
	if err != nil {
		return fmt.Errorf("opening the new process: %w", err)
	}
	defer windows.CloseHandle(handle) //nolint:errcheck // the handle is valid
	if err := windows.AssignProcessToJobObject(job, handle); err != nil {
		return fmt.Errorf("putting the process in its job: %w", err)
	}
	// Package os has closed the thread handle that ResumeThread would need.
	resume := windows.NewLazySystemDLL("ntdll.dll").NewProc("NtResumeProcess")
	if err := resume.Find(); err != nil {
		return err
	}
	if status, _, _ := resume.Call(uintptr(handle)); status != 0 {
		return fmt.Errorf("resuming the process: %w", windows.NTStatus(status))
	}
	return nil
}

// wait waits for the leader to exit, and says how it ended. It then ends the job,
// whose other members would hold the pipes open.
func (p *process) wait() string {
	state, err := p.leader.Wait()
	p.kill(survivors{})
	if err != nil {
		return "exited"
	}
	return "ended with " + state.String()
}

// exiting cannot be told here.
func (*process) exiting() bool { return false }

// jobAccounting is JOBOBJECT_BASIC_ACCOUNTING_INFORMATION.
type jobAccounting struct {
	_      [4]int64
	_      [2]uint32
	active uint32
	_      uint32
}

func (p *process) survivors() survivors {
	var info jobAccounting
	err := withAddress(&info, func(address uintptr, size uint32) error {
		return windows.QueryInformationJobObject(p.job, windows.JobObjectBasicAccountingInformation, address, size, nil)
	})
	return survivors{group: err == nil && info.active > 0}
}

// terminate kills, since Windows has no signal that asks a process to end.
func (p *process) terminate(left survivors) { p.kill(left) }

func (p *process) kill(survivors) {
	_ = windows.TerminateJobObject(p.job, 1) // the next look shows whether it worked
}

func (p *process) release() {
	_ = windows.CloseHandle(p.job) // the handle is valid
}

// childrenOf knows of none to wait for, since the system ends a host's jobs with it.
func childrenOf(int) []int { return nil }

func isRunning(pid int) bool {
	handle, err := windows.OpenProcess(windows.SYNCHRONIZE, false, uint32(pid))
	if err != nil {
		return false
	}
	defer windows.CloseHandle(handle) //nolint:errcheck // the handle is valid
	event, err := windows.WaitForSingleObject(handle, 0)
	return err == nil && event != windows.WAIT_OBJECT_0
}
