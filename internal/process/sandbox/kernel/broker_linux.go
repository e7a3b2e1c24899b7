//go:build amd64 || arm64

package kernel

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
)

// maxCalls bounds the threads that a process can hold up with blocking connects.
const maxCalls = 64

// A notification is struct seccomp_notif: a system call that waits for our response.
type notification struct {
	id     uint64
	thread uint32
	_      uint32
	call   int32
	_      uint32
	_      uint64
	args   [6]uint64
}

// A response is struct seccomp_notif_resp.
type response struct {
	id    uint64
	_     int64
	errno int32 // negative
	flags uint32
}

// errNotTCP leaves a connect to the kernel. The process may swap the socket for another before
// the call goes on, and Landlock then refuses it.
var errNotTCP = errors.New("not a TCP connection")

// A broker makes the connect and listen calls of a confined process. It works on its own copies of
// the socket and the address, which the process cannot change once they are checked.
type broker struct {
	listener *os.File
	connect  func(Socket, netip.AddrPort) error
}

// serve answers calls until stop can be read, or no process is left to make any.
func (b *broker) serve(stop int) {
	defer b.listener.Close()
	defer unix.Close(stop)
	// Go's poller would give up on this descriptor, which reports an error when a signal interrupts a look at it.
	ready := []unix.PollFd{{Fd: int32(b.listener.Fd()), Events: unix.POLLIN}, {Fd: int32(stop), Events: unix.POLLIN}}
	for slots := make(chan struct{}, maxCalls); ; {
		n := new(notification)
		switch _, err := unix.Poll(ready, -1); {
		case err != nil:
		case ready[1].Revents != 0, ready[0].Revents&unix.POLLHUP != 0:
			return
		case ready[0].Revents&unix.POLLIN != 0 && b.control(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(n)) == nil:
			slots <- struct{}{}
			go func() {
				b.respond(n, task.Try(func() error { return b.perform(n) }))
				<-slots
			}()
		}
	}
}

func (b *broker) respond(n *notification, err error) {
	r := response{id: n.id}
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		r.errno = -int32(errno)
	} else if errors.Is(err, errNotTCP) {
		r.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	} else if err != nil {
		r.errno = -int32(unix.EACCES)
	}
	_ = b.control(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&r)) // The caller may have been killed.
}

func (b *broker) perform(n *notification) error {
	s, err := takeSocket(int(n.thread), int(int32(n.args[0])))
	switch {
	case err != nil && n.call == unix.SYS_CONNECT:
		return errNotTCP
	case err != nil:
		return err
	}
	defer unix.Close(s.fd)
	var to netip.AddrPort
	if n.call == unix.SYS_CONNECT && s.family != unix.AF_UNIX {
		to = readAddress(int(n.thread), uintptr(n.args[1]), int(uint32(n.args[2])))
	}
	// While the call still waits, the thread's ID has not passed to another process.
	if err := b.control(unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&n.id)); err != nil {
		return err
	}
	switch {
	case n.call == unix.SYS_LISTEN && s.family == unix.AF_UNIX:
		return unix.Listen(s.fd, int(int32(n.args[1])))
	case n.call == unix.SYS_LISTEN:
		return unix.EACCES
	case !to.IsValid():
		return errNotTCP
	}
	return b.connect(s, to)
}

func (b *broker) control(request uintptr, arg unsafe.Pointer) error {
	raw, err := b.listener.SyscallConn()
	if err != nil {
		return err
	}
	closed := raw.Control(func(fd uintptr) { err = ioctl(fd, request, arg) })
	return errors.Join(closed, err)
}

func ioctl(fd, request uintptr, arg unsafe.Pointer) error {
	for {
		switch _, _, errno := unix.Syscall(unix.SYS_IOCTL, fd, request, uintptr(arg)); errno {
		case 0:
			return nil
		case unix.EINTR:
		default:
			return errno
		}
	}
}

// readAddress returns the IP address that a thread has passed to a call, or the zero one.
func readAddress(thread int, at uintptr, size int) netip.AddrPort {
	var buf [unix.SizeofSockaddrInet6]byte
	size = min(size, len(buf))
	n, _ := unix.ProcessVMReadv(thread, []unix.Iovec{{Base: &buf[0], Len: uint64(size)}}, []unix.RemoteIovec{{Base: at, Len: size}}, 0)
	switch family, port := binary.NativeEndian.Uint16(buf[:]), binary.BigEndian.Uint16(buf[2:]); {
	case family == unix.AF_INET && n >= unix.SizeofSockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte(buf[4:])), port)
	case family == unix.AF_INET6 && n >= 24:
		return netip.AddrPortFrom(netip.AddrFrom16([16]byte(buf[8:])).Unmap(), port)
	}
	return netip.AddrPort{}
}

// A socket is our descriptor for a socket of the process.
type socket struct{ fd, family int }

func takeSocket(thread, theirs int) (socket, error) {
	const pidfdThread = unix.O_EXCL
	pidfd, err := unix.PidfdOpen(thread, pidfdThread)
	if err != nil {
		return socket{}, err
	}
	defer unix.Close(pidfd)
	fd, err := unix.PidfdGetfd(pidfd, theirs, 0)
	if err != nil {
		return socket{}, err
	}
	family, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_DOMAIN)
	if err != nil {
		unix.Close(fd)
	}
	return socket{fd, family}, err
}

func (s socket) Connect(to netip.AddrPort) error {
	if s.family != unix.AF_INET6 && !to.Addr().Is4() {
		return unix.EAFNOSUPPORT
	}
	return unix.Connect(s.fd, s.address(to))
}

func (s socket) BindLoopback() (netip.AddrPort, error) {
	loopback := netip.AddrFrom4([4]byte{127, 0, 0, 1})
	if err := unix.Bind(s.fd, s.address(netip.AddrPortFrom(loopback, 0))); err != nil {
		return netip.AddrPort{}, err
	}
	bound, err := unix.Getsockname(s.fd)
	var port int
	switch bound := bound.(type) {
	case *unix.SockaddrInet4:
		port = bound.Port
	case *unix.SockaddrInet6:
		port = bound.Port
	}
	return netip.AddrPortFrom(loopback, uint16(port)), err
}

func (s socket) address(a netip.AddrPort) unix.Sockaddr {
	if s.family == unix.AF_INET6 {
		return &unix.SockaddrInet6{Addr: a.Addr().As16(), Port: int(a.Port())}
	}
	return &unix.SockaddrInet4{Addr: a.Addr().As4(), Port: int(a.Port())}
}
