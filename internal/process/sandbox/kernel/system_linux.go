//go:build amd64 || arm64

package kernel

import (
	"errors"
	"fmt"
	"os"
	"strings"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// The versions of Landlock that first cover signals, Unix sockets by path, and UDP.
const (
	abiSignals     = 6
	abiUnixSockets = 9
	abiUDP         = 10
)

// A System is what the running kernel can enforce.
type System struct {
	abi int
	// missing is why nothing can be confined, or nil.
	missing error
}

// Probe returns the running system.
func Probe() System {
	const signalsFixed = 1 << 1 // go-landlock takes a kernel without this fix for version 5.
	abi, err := ll.LandlockGetABIVersion()
	errata, _ := ll.LandlockGetErrata() // A kernel that cannot say has none of the fixes.
	_, noSeccomp := unix.PrctlRetInt(unix.PR_GET_SECCOMP, 0, 0, 0, 0)
	s := System{abi: abi}
	switch {
	case errors.Is(err, unix.EOPNOTSUPP):
		s.missing = errors.New("the kernel has Landlock turned off; add landlock to its lsm= parameter")
	case err != nil:
		s.missing = fmt.Errorf("it needs Landlock, which the kernel lacks or a container forbids (%w)", err)
	case abi < abiSignals:
		s.missing = fmt.Errorf("it needs Landlock ABI %d (Linux 6.12) to keep signals inside, and the kernel has ABI %d", abiSignals, abi)
	case errata&signalsFixed == 0:
		s.missing = errors.New("it needs the kernel's fix for Landlock's signal scope (erratum 2); install the kernel's updates")
	case noSeccomp != nil:
		s.missing = fmt.Errorf("it needs seccomp, which the kernel lacks (%w)", noSeccomp)
	}
	return s
}

// String names the mechanisms.
func (s System) String() string { return fmt.Sprintf("Landlock ABI %d and seccomp", s.abi) }

// Check says what the system lacks to confine a process with that network.
func (s System) Check(network Network) error {
	if s.missing != nil || network != Filtered {
		return s.missing
	}
	if err := checkInspection(); err != nil {
		return fmt.Errorf("a list of hosts needs %w", err)
	}
	return nil
}

// checkInspection says what keeps us from reading a child's memory and taking its sockets.
func checkInspection() error {
	scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope") // Without Yama there is no limit.
	if level := strings.TrimSpace(string(scope)); level == "3" || level == "2" && os.Geteuid() != 0 {
		return fmt.Errorf("kernel.yama.ptrace_scope to be 0 or 1, and it is %s", level)
	}
	self, err := unix.PidfdOpen(os.Getpid(), 0)
	if err != nil {
		return fmt.Errorf("pidfd_open, which is forbidden here (%w)", err)
	}
	defer unix.Close(self)
	fd, err := unix.PidfdGetfd(self, self, 0)
	if err != nil {
		return fmt.Errorf("pidfd_getfd, which is forbidden here, as in a container without CAP_SYS_PTRACE (%w)", err)
	}
	return unix.Close(fd)
}
