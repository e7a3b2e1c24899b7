package rawio

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A kernel makes the system calls on one descriptor.
type kernel struct {
	// ordinary is set once RWF_NOWAIT has been refused. O_NONBLOCK cannot stand in
	// for it, since any process that shares the descriptor can clear that.
	ordinary bool
}

func (k *kernel) read(fd uintptr, p []byte) (int, error) {
	return k.call(unix.SYS_PREADV2, syscall.Read, fd, p)
}

func (k *kernel) write(fd uintptr, p []byte) (int, error) {
	return k.call(unix.SYS_PWRITEV2, syscall.Write, fd, p)
}

func (k *kernel) call(trap uintptr, ordinary func(int, []byte) (int, error), fd uintptr, p []byte) (int, error) {
	if k.ordinary {
		return ordinary(int(fd), p)
	}
	const noOffset = ^uintptr(0)
	vector := unix.Iovec{Base: unsafe.SliceData(p)}
	vector.SetLen(len(p))
	n, _, errno := syscall.RawSyscall6(trap, fd, uintptr(unsafe.Pointer(&vector)), 1, noOffset, noOffset, unix.RWF_NOWAIT)
	switch errno {
	case 0:
		return int(n), nil
	case unix.EOPNOTSUPP, unix.EINVAL, unix.ENOSYS, unix.EPERM: // the last two from a sandbox
		k.ordinary = true
		return ordinary(int(fd), p)
	default:
		return 0, errno
	}
}
