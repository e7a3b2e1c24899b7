package main

import (
	"os"
	"runtime"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// lacking runs the command on a system that seems not to have a system call.
func (u *ordinaryUser) lacking(call uint32, args ...string) (output string, err error) {
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ, K: call, Jf: 1},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW},
	}
	program := &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	var out []byte
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // It stays locked, so that nothing else runs under the filter.
		if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
			done <- err
		} else if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(program))); errno != 0 {
			done <- errno
		} else {
			out, err = u.command(args...).CombinedOutput()
			done <- err
		}
	}()
	err = <-done
	return string(out), err
}

func TestSandboxFailsClosedOnASystemThatLacksSomething(t *testing.T) {
	t.Parallel()
	u, address := newOrdinaryUser(t), site(t)
	u.output("add", "hosts", "--no-probe", "--set", "sandbox={write: [~/notes], network: [a.test]}", "--", "sh", "-c", "echo >notes/ran")
	for call, missing := range map[uint32]string{unix.SYS_LANDLOCK_CREATE_RULESET: "it needs Landlock", unix.SYS_PIDFD_GETFD: "a list of hosts needs pidfd_getfd"} {
		out, err := u.lacking(call, "doctor", "hosts")
		if err == nil || !strings.Contains(out, "the sandbox cannot be enforced: "+missing) || strings.Contains(out, "enforced by") {
			t.Errorf("without call %d: got %v:\n%s", call, err, out)
		}
	}
	if _, err := os.Stat(u.path("notes/ran")); err == nil {
		t.Error("the server was started")
	}

	// With no list of hosts it starts, and still has no network.
	u.output("add", "none", "--no-probe", "--set", "sandbox=true", "--", "prober")
	if out, err := u.lacking(unix.SYS_PIDFD_GETFD, "call", "none", "try", "action=tcp", "target="+address); err == nil || !strings.Contains(out, "socket: permission denied") {
		t.Errorf("got %v:\n%s", err, out)
	}
}
