package gateway

import (
	"fmt"
	"io"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/budget"
)

// maxCopied is how much is gathered to save writes.
const maxCopied = 32 << 10

// A lineSink is the [budget.Sink] of a stream.
type lineSink struct {
	w       io.Writer
	timeout time.Duration
	stall   *time.Timer // runs during a write
	buf     []byte

	failed chan struct{} // closed once err is set
	err    error
}

// newLineSink becomes the sink of out, and fails it if a write takes longer than timeout.
func newLineSink(out *budget.Outbox, w io.Writer, timeout time.Duration) *lineSink {
	s := &lineSink{w: w, timeout: timeout, failed: make(chan struct{})}
	out.Init(s)
	s.stall = time.AfterFunc(timeout, func() { out.Fail(fmt.Errorf("it has read nothing for %v", timeout)) })
	s.stall.Stop()
	return s
}

func (s *lineSink) Write(p []byte) (int, error) {
	if len(s.buf)+len(p) > maxCopied {
		if err := s.Flush(); err != nil {
			return 0, err
		}
	}
	if len(p) > maxCopied {
		return s.write(p)
	}
	s.buf = append(s.buf, p...)
	return len(p), nil
}

func (s *lineSink) WriteString(tail string) (int, error) {
	s.buf = append(s.buf, tail...)
	return len(tail), nil
}

func (s *lineSink) Flush() (err error) {
	if len(s.buf) > 0 {
		_, err = s.write(s.buf)
		s.buf = s.buf[:0]
	}
	return err
}

func (s *lineSink) write(p []byte) (int, error) {
	s.stall.Reset(s.timeout)
	defer s.stall.Stop()
	return s.w.Write(p)
}

func (s *lineSink) Failed(err error) {
	s.err = err
	close(s.failed)
}
