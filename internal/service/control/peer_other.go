//go:build !linux && !darwin && !windows

package control

import (
	"errors"
	"os"
)

func peerPID(uintptr) (int, error) { return 0, errors.ErrUnsupported }

func (*Conn) isPeer(uintptr, *os.Process) bool { return false }
