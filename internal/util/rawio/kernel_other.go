//go:build unix && !linux

package rawio

import "syscall"

// A kernel makes the system calls on one descriptor.
type kernel struct{}

func (kernel) read(fd uintptr, p []byte) (int, error)  { return syscall.Read(int(fd), p) }
func (kernel) write(fd uintptr, p []byte) (int, error) { return syscall.Write(int(fd), p) }
