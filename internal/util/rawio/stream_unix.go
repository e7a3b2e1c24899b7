//go:build unix

package rawio

import (
	"errors"
	"io"
	"os"
	"sync"
	"syscall"
)

// brief is the most that one call moves, since the runtime cannot interrupt it.
const brief = 64 << 10

// A Stream reads and writes a [File].
type Stream struct {
	file    File
	conn    syscall.RawConn
	in, out transfer
	// The callbacks are made once, so that a transfer does not allocate.
	read, write func(fd uintptr) (done bool)
}

// A transfer holds the argument and the results of one direction's system calls.
type transfer struct {
	sync.Mutex // held for the whole of a Read or a Write
	kernel
	p   []byte
	n   int
	err error
}

// New returns a Stream on f, which stays the caller's to close.
func New(f File) *Stream {
	s := &Stream{file: f}
	s.conn, _ = f.SyscallConn() // fails only for a nil file
	s.read = func(fd uintptr) bool {
		in := &s.in
		in.n, in.err = in.read(fd, in.p)
		return !errors.Is(in.err, syscall.EAGAIN)
	}
	s.write = func(fd uintptr) bool {
		out := &s.out
		out.n, out.err = out.write(fd, out.p)
		return true
	}
	return s
}

func (s *Stream) Read(p []byte) (int, error) {
	s.in.Lock()
	defer s.in.Unlock()
	s.in.p = p[:min(len(p), brief)]
	err := s.conn.Read(s.read)
	s.in.p = nil
	switch {
	case err != nil:
		return 0, err
	case errors.Is(s.in.err, syscall.EINTR):
		return s.file.Read(p)
	case s.in.err != nil:
		return 0, os.NewSyscallError("read", s.in.err)
	case s.in.n == 0 && len(p) > 0:
		return 0, io.EOF
	}
	return s.in.n, nil
}

func (s *Stream) Write(p []byte) (int, error) {
	s.out.Lock()
	defer s.out.Unlock()
	if len(p) > brief {
		return s.file.Write(p)
	}
	n, err := s.attempt(p)
	if err != nil || n == len(p) {
		return n, err
	}
	more, err := s.file.Write(p[n:])
	return n + more, err
}

// TryWrite writes as much of p as fits without waiting, which may be nothing.
func (s *Stream) TryWrite(p []byte) (int, error) {
	if !s.out.TryLock() {
		return 0, nil
	}
	defer s.out.Unlock()
	return s.attempt(p[:min(len(p), brief)])
}

func (s *Stream) attempt(p []byte) (int, error) {
	s.out.p = p
	err := s.conn.Write(s.write)
	s.out.p = nil
	switch {
	case err != nil:
		return 0, err
	case s.out.err == nil:
		return s.out.n, nil
	case errors.Is(s.out.err, syscall.EAGAIN), errors.Is(s.out.err, syscall.EINTR):
		return 0, nil
	}
	return 0, os.NewSyscallError("write", s.out.err)
}
