//go:build unix

// Package stdio prepares stdin and stdout to carry MCP.
package stdio

import (
	"io"
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/hermes-mcp/hermes-mcp/internal/util/rawio"
)

// Polled returns stdin and stdout with stdin read through the runtime's poller,
// if it is a pipe or a socket, and a function that puts it back as it was. A
// blocking read keeps its thread, and each call then pays for waking another.
func Polled(stdin io.Reader, stdout io.Writer) (in io.Reader, out io.Writer, restore func()) {
	in, out, restore = stdin, stdout, func() {}
	file, ok := stdin.(*os.File)
	if !ok {
		return in, out, restore
	}
	info, err := file.Stat()
	if err != nil || !isStream(info) {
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
	stream := rawio.New(os.NewFile(uintptr(fd), file.Name()))
	switch other, err := os.Stdout.Stat(); {
	case err != nil || file != os.Stdin || !isStream(other):
	case os.SameFile(info, other):
		out = stream // One socket that is both now blocks in neither direction.
	default:
		out = rawio.New(os.Stdout)
	}
	return stream, out, restore
}

// SingleThread has the process run one goroutine at a time, if in is polled. That suits a relay
// for one client: its goroutines only ever take turns, and waking a second thread for each turn
// costs two fifths of its CPU time. A blocking read would hold up the only thread.
func SingleThread(in io.Reader) {
	if _, polled := in.(*rawio.Stream); polled {
		runtime.GOMAXPROCS(1)
	}
}

func isStream(info os.FileInfo) bool { return info.Mode()&(os.ModeNamedPipe|os.ModeSocket) != 0 }
