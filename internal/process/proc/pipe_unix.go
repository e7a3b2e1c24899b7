//go:build unix

package proc

import (
	"errors"
	"io"
	"os"
	"syscall"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/util/rawio"
)

// pipeCapacity is the most that an unprivileged process can make a pipe hold.
const pipeCapacity = 1 << 20

// An output is our end of a child's stdout or stderr.
type output struct {
	file   *os.File
	stream *rawio.Stream
	// readAfterFinish counts what was read after finish, which a descendant that keeps
	// writing must not make endless.
	readAfterFinish int
}

func newOutput(file *os.File) *output { return &output{file: file, stream: rawio.New(file)} }

// finish makes Read return what the pipe holds, and then io.EOF.
func (o *output) finish() {
	_ = o.file.SetReadDeadline(time.Unix(1, 0)) // fails only once closed
}

// resume undoes finish. Only the reader may call it.
func (o *output) resume() {
	o.readAfterFinish = 0
	_ = o.file.SetReadDeadline(time.Time{}) // fails only once closed
}

func (o *output) Read(p []byte) (int, error) {
	n, err := o.stream.Read(p)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return o.readBuffered(p)
	}
	return n, err
}

func (o *output) readBuffered(p []byte) (int, error) {
	raw, err := o.file.SyscallConn()
	if err != nil || o.readAfterFinish >= pipeCapacity {
		return 0, io.EOF
	}
	var n int
	// The descriptor does not block, so any error means that it is empty.
	err = raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), p) })
	if err != nil || n <= 0 {
		o.readAfterFinish = pipeCapacity
		return 0, io.EOF
	}
	o.readAfterFinish += n
	return n, nil
}
