package control

import (
	"os"
	"unsafe"

	"golang.org/x/sys/windows"
)

func peerPID(fd uintptr) (int, error) {
	const getPeerPID = 0x58000100 // SIO_AF_UNIX_GETPEERPID
	var pid, size uint32
	err := windows.WSAIoctl(windows.Handle(fd), getPeerPID, nil, 0, (*byte)(unsafe.Pointer(&pid)), uint32(unsafe.Sizeof(pid)), &size, nil, 0)
	return int(pid), err
}

// isPeer reports whether a process that was opened by peerPID is the peer, and no later
// owner of its ID. It is if it is older than the connection.
func (c *Conn) isPeer(_ uintptr, process *os.Process) (older bool) {
	_ = process.WithHandle(func(handle uintptr) {
		var created, unused windows.Filetime
		err := windows.GetProcessTimes(windows.Handle(handle), &created, &unused, &unused, &unused)
		older = err == nil && created.Nanoseconds() < c.opened.UnixNano()
	})
	return older
}
