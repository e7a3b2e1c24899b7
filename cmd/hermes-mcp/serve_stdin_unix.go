//go:build unix

package main

import (
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// polled returns stdin and stdout with stdin read through the runtime's poller,
// if it is a pipe or a socket, and a function that puts it back as it was. A
// blocking read keeps its thread, and each call then pays for waking another.
func polled(stdin io.Reader, stdout io.Writer) (in io.Reader, out io.Writer, restore func()) {
	in, out, restore = stdin, stdout, func() {}
	file, ok := stdin.(*os.File)
	if !ok {
		return in, out, restore
	}
	info, err := file.Stat()
	if err != nil || info.Mode()&(os.ModeNamedPipe|os.ModeSocket) == 0 {
		return in, out, restore
	}
	fd, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return in, out, restore
	}
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	if err == nil && unix.SetNonblock(fd, true) == nil {
		// The mode is shared with whoever reads the pipe after us.
		restore = func() { _, _ = unix.FcntlInt(file.Fd(), unix.F_SETFL, flags) }
	}
	duplicate := os.NewFile(uintptr(fd), file.Name())
	// One socket that is both stdin and stdout now blocks in neither direction.
	if other, err := os.Stdout.Stat(); err == nil && os.SameFile(info, other) {
		out = duplicate
	}
	return duplicate, out, restore
}
