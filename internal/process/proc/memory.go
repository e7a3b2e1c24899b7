package proc

import "os"

// Resident returns the resident bytes of the child and its descendants, summed, so
// a page that two of them share counts twice. It fails with [os.ErrProcessDone] once
// the child has exited, and with [errors.ErrUnsupported] where the system does not tell.
//
// Any goroutine may call it, but not one that must never block. On Linux it is cheap
// enough for every second; elsewhere it reads the table of all processes.
func (c *Child) Resident() (bytes int64, err error) {
	bytes, err = c.process.resident()
	if c.hasExited() { // Its ID may have passed to another process.
		return 0, os.ErrProcessDone
	}
	return bytes, err
}

// Memory returns what [Child.Resident] does, for a caller that has only the PIDs of
// children. It reads the table of all processes, once. One that has ended is left out.
func Memory(leaders []int) map[int]int64 {
	wanted := make(map[int]bool, len(leaders))
	for _, pid := range leaders {
		if pid > 0 { // A server that has no process has the PID zero.
			wanted[pid] = true
		}
	}
	if len(wanted) == 0 {
		return nil
	}
	sizes, _ := measure(wanted) // A size that is not known is left out too.
	return sizes
}
