//go:build unix

package proc

import (
	"errors"
	"io"
	"os"
	"sync"
	"syscall"
	"time"
)

// pipeCapacity is the most that an unprivileged process can make a pipe hold.
const pipeCapacity = 1 << 20

// An input is our end of a child's stdin.
type input struct {
	file *os.File
	raw  syscall.RawConn

	mu sync.Mutex // held for the whole of a write
	// attempt writes pending once. It is made ahead of time, with its argument
	// and results kept here, so that tryWrite does not allocate.
	attempt func(fd uintptr)
	pending []byte
	n       int
	err     error
}

func newInput(file *os.File) *input {
	raw, _ := file.SyscallConn() // fails only for a nil file
	in := &input{file: file, raw: raw}
	in.attempt = func(fd uintptr) { in.n, in.err = syscall.Write(int(fd), in.pending) }
	return in
}

func (in *input) write(p []byte) (int, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.file.Write(p)
}

func (in *input) tryWrite(p []byte) (int, error) {
	if !in.mu.TryLock() {
		return 0, nil
	}
	defer in.mu.Unlock()
	in.pending = p
	err := in.raw.Control(in.attempt)
	in.pending = nil
	switch {
	case err != nil:
		return 0, err
	case in.err == nil:
		return in.n, nil
	case errors.Is(in.err, syscall.EAGAIN), errors.Is(in.err, syscall.EINTR):
		return 0, nil
	}
	return 0, in.err
}

// An output is our end of a child's stdout or stderr.
type output struct {
	file *os.File
	// late counts what was read after finish, which a descendant that keeps
	// writing must not make endless.
	late int
}

// finish makes Read return what the pipe holds, and then io.EOF.
func (o *output) finish() {
	_ = o.file.SetReadDeadline(time.Unix(1, 0)) // fails only once closed
}

// resume undoes finish. Only the reader may call it.
func (o *output) resume() {
	o.late = 0
	_ = o.file.SetReadDeadline(time.Time{}) // fails only once closed
}

func (o *output) Read(p []byte) (int, error) {
	n, err := o.file.Read(p)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return o.readBuffered(p)
	}
	return n, err
}

func (o *output) readBuffered(p []byte) (int, error) {
	raw, err := o.file.SyscallConn()
	if err != nil || o.late >= pipeCapacity {
		return 0, io.EOF
	}
	var n int
	// The descriptor does not block, so any error means that it is empty.
	err = raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), p) })
	if err != nil || n <= 0 {
		o.late = pipeCapacity
		return 0, io.EOF
	}
	o.late += n
	return n, nil
}
