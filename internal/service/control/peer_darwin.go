package control

import (
	"os"

	"golang.org/x/sys/unix"
)

func peerPID(fd uintptr) (int, error) {
	return unix.GetsockoptInt(int(fd), unix.SOL_LOCAL, unix.LOCAL_PEERPID)
}

// isPeer reports whether a process that was opened by peerPID is the peer, and no later
// owner of its ID. A peer that has closed its end has no ID here.
func (*Conn) isPeer(fd uintptr, process *os.Process) bool {
	pid, err := peerPID(fd)
	return err == nil && pid == process.Pid
}
