package control

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

func peerPID(fd uintptr) (int, error) {
	credentials, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return 0, err
	}
	return int(credentials.Pid), nil
}

// isPeer reports whether a process that was opened by peerPID is the peer, and no later
// owner of its ID. It is if the peer has not closed its end yet.
func (*Conn) isPeer(fd uintptr, _ *os.Process) bool {
	for {
		closed, err := unix.Poll([]unix.PollFd{{Fd: int32(fd)}}, 0) // A hang-up is reported unasked.
		if !errors.Is(err, unix.EINTR) {
			return err == nil && closed == 0
		}
	}
}
