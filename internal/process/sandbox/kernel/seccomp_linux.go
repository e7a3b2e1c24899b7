//go:build amd64 || arm64

package kernel

import (
	"runtime"
	"unsafe"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// What the filter does with a system call.
const (
	allow  = unix.SECCOMP_RET_ALLOW
	ask    = unix.SECCOMP_RET_USER_NOTIF
	refuse = unix.SECCOMP_RET_ERRNO | uint32(unix.EACCES)
	// absent makes a program fall back as it would on an older kernel.
	absent = unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)
)

// A rule applies to a call whose arguments meet all of its conditions. The first that applies decides.
type rule struct {
	action uint32
	call   uint32
	when   []condition
}

// A condition compares some of the low 32 bits of an argument.
type condition struct{ arg, mask, value uint32 }

func is(arg, value uint32) condition                 { return condition{arg, ^uint32(0), value} }
func has(arg, flag uint32) condition                 { return condition{arg, flag, flag} }
func ofType(socket uint32) condition                 { return condition{1, 0xf, socket} }
func on(call, action uint32, when ...condition) rule { return rule{action, call, when} }

// filterRules closes what Landlock leaves open. If asking, TCP sockets can be made, and we are
// asked about their use.
func (s System) filterRules(network Network, asking bool) []rule {
	rules := []rule{
		// Another process's limits can be set so that it is killed.
		on(unix.SYS_PRLIMIT64, allow, is(0, 0)),
		on(unix.SYS_PRLIMIT64, refuse),
		// Listing the interfaces needs this one.
		on(unix.SYS_SOCKET, allow, is(0, unix.AF_NETLINK), is(2, unix.NETLINK_ROUTE)),
	}
	for _, call := range []uint32{
		// A ring makes and connects sockets where no filter sees it.
		unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER,
		// The kernel's keyrings and System V's objects belong to the user, and have no path.
		unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY,
		unix.SYS_SHMGET, unix.SYS_SHMAT, unix.SYS_SHMCTL, unix.SYS_SEMGET, unix.SYS_SEMOP, unix.SYS_SEMTIMEDOP, unix.SYS_SEMCTL,
		unix.SYS_MSGGET, unix.SYS_MSGSND, unix.SYS_MSGRCV, unix.SYS_MSGCTL,
	} {
		rules = append(rules, on(call, absent))
	}
	if s.abi >= abiUnixSockets {
		rules = append(rules, on(unix.SYS_SOCKET, allow, is(0, unix.AF_UNIX)), on(unix.SYS_SOCKETPAIR, allow, is(0, unix.AF_UNIX)))
	} else {
		// One of a pair of datagram sockets could send to any path.
		rules = append(rules,
			on(unix.SYS_SOCKETPAIR, allow, is(0, unix.AF_UNIX), ofType(unix.SOCK_STREAM)),
			on(unix.SYS_SOCKETPAIR, allow, is(0, unix.AF_UNIX), ofType(unix.SOCK_SEQPACKET)))
	}
	for _, family := range []uint32{unix.AF_INET, unix.AF_INET6} {
		if network == Open {
			rules = append(rules, on(unix.SYS_SOCKET, allow, is(0, family)))
		} else if asking {
			// Landlock does not cover other streams, such as Multipath TCP and SCTP.
			rules = append(rules,
				on(unix.SYS_SOCKET, allow, is(0, family), ofType(unix.SOCK_STREAM), is(2, 0)),
				on(unix.SYS_SOCKET, allow, is(0, family), ofType(unix.SOCK_STREAM), is(2, unix.IPPROTO_TCP)))
		}
	}
	if asking {
		rules = append(rules,
			on(unix.SYS_CONNECT, ask),
			// Listening binds a socket without a call that Landlock sees.
			on(unix.SYS_LISTEN, ask),
			// Fast Open connects without one.
			on(unix.SYS_SENDTO, refuse, has(3, unix.MSG_FASTOPEN)),
			on(unix.SYS_SENDMSG, refuse, has(2, unix.MSG_FASTOPEN)),
			on(unix.SYS_SENDMMSG, refuse, has(3, unix.MSG_FASTOPEN)),
			// A routing header sends packets to another address first.
			on(unix.SYS_SETSOCKOPT, refuse, is(1, unix.IPPROTO_IPV6), is(2, unix.IPV6_RTHDR)),
			on(unix.SYS_SETSOCKOPT, refuse, is(1, unix.IPPROTO_IPV6), is(2, unix.IPV6_2292PKTOPTIONS)))
	}
	return append(rules, on(unix.SYS_SOCKET, refuse), on(unix.SYS_SOCKETPAIR, refuse))
}

// compile returns the program of a filter that allows whatever no rule applies to.
func compile(rules []rule) []bpf.Instruction {
	const (
		// The offsets in struct seccomp_data.
		callAt, archAt, argsAt = 0, 4, 16
		x32Calls               = 0x40000000
	)
	arch := uint32(unix.AUDIT_ARCH_X86_64)
	if runtime.GOARCH == "arm64" {
		arch = unix.AUDIT_ARCH_AARCH64
	}
	load := func(offset uint32) bpf.Instruction { return bpf.LoadAbsolute{Off: offset, Size: 4} }
	// The calls of another instruction set have other numbers.
	program := []bpf.Instruction{
		load(archAt), bpf.JumpIf{Cond: bpf.JumpEqual, Val: arch, SkipTrue: 1}, bpf.RetConstant{Val: absent},
		load(callAt), bpf.JumpIf{Cond: bpf.JumpGreaterOrEqual, Val: x32Calls, SkipFalse: 1}, bpf.RetConstant{Val: absent},
	}
	for _, r := range rules {
		rest := uint8(3*len(r.when) + 1)
		program = append(program, load(callAt), bpf.JumpIf{Cond: bpf.JumpEqual, Val: r.call, SkipFalse: rest})
		for _, c := range r.when {
			rest -= 3
			program = append(program, load(argsAt+8*c.arg), bpf.ALUOpConstant{Op: bpf.ALUOpAnd, Val: c.mask},
				bpf.JumpIf{Cond: bpf.JumpEqual, Val: c.value, SkipFalse: rest})
		}
		program = append(program, bpf.RetConstant{Val: r.action})
	}
	return append(program, bpf.RetConstant{Val: allow})
}

// installFilter filters the calling thread. If asking, it returns the descriptor on which we are asked.
func (s System) installFilter(network Network, asking bool) (listener int, err error) {
	raw, err := bpf.Assemble(compile(s.filterRules(network, asking)))
	if err != nil {
		return -1, err
	}
	var flags uintptr
	if asking {
		// With the second, a signal cannot repeat a call that we are already making.
		flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	}
	program := unix.SockFprog{Len: uint16(len(raw)), Filter: (*unix.SockFilter)(unsafe.Pointer(&raw[0]))}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	switch {
	case errno != 0:
		return -1, errno
	case !asking:
		return -1, nil
	}
	return int(fd), nil
}
