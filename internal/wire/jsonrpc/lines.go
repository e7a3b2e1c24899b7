package jsonrpc

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"sync"
)

const (
	idleSize  = 4 << 10  // all that a reader holds between long lines
	chunkSize = 64 << 10 // what a pipe holds
	edgeSize  = 1 << 10  // kept of each end of a line that is too long
	// maxSkipped bytes of such a line are discarded before the stream is given up.
	maxSkipped = 256 << 20
)

var errEndlessLine = errors.New("a line over the size limit shows no sign of ending")

// A TooLargeError reports a message over the limit.
type TooLargeError struct {
	Limit int
	// Head is how the message starts.
	Head []byte
}

func (e *TooLargeError) Error() string {
	return fmt.Sprintf("the message is over the limit of %d bytes", e.Limit)
}

// A LineReader splits a stream at LF. A long line is gathered in reused chunks
// and copied once, so it costs at most twice its size.
type LineReader struct {
	// Exact makes a line wait for its LF even if it is a whole JSON object.
	Exact bool

	r   io.Reader
	max int
	err error

	idle       []byte
	buf        []byte // idle, or a chunk
	start, end int    // the unread part of buf
	// chunks is used from the second long line on. A pool outlives its reader by two
	// collections, so readers that live for one large response would make the heap grow.
	chunks   sync.Pool
	hadLong  bool
	skipping bool // inside a line that was refused
	beforeLF bool // the last line was returned before its LF
}

// NewLineReader reads lines of at most maxBytes. Zero or less means no limit.
func NewLineReader(r io.Reader, maxBytes int) *LineReader {
	if maxBytes <= 0 {
		maxBytes = math.MaxInt
	}
	idle := make([]byte, idleSize)
	return &LineReader{r: r, max: maxBytes, idle: idle, buf: idle}
}

// Next returns the next line, which may be empty, without its LF or CRLF. The
// caller owns it. A last line without LF comes before the stream's error. Nor
// does a whole JSON object wait for its LF, which some peers never send.
//
// A line gives a [*TooLargeError] as soon as it passes the limit. The reader
// stays usable, and goes on after that line.
func (l *LineReader) Next() ([]byte, error) {
	beforeLF := l.beforeLF
	line, err := l.next()
	if beforeLF && err == nil && len(line) == 0 {
		return l.next() // that LF came after all
	}
	return line, err
}

func (l *LineReader) next() ([]byte, error) {
	l.Skip()
	var closure Closure
	var room [20][]byte
	parts, size, searched := room[:0], 0, 0
	for {
		unread := l.buf[l.start:l.end]
		n := bytes.IndexByte(unread[searched:], '\n')
		if n >= 0 {
			unread = unread[:searched+n]
		}
		l.beforeLF = n < 0 && !l.Exact && closure.Reached(append(parts, unread)...)
		switch {
		case size+len(bytes.TrimSuffix(unread, []byte("\r"))) > l.max:
			return nil, l.tooLarge(parts, unread)
		case n < 0 && l.err != nil && size+len(unread) == 0:
			return nil, l.err
		case n >= 0 || l.err != nil || l.beforeLF:
			line := bytes.Join(append(parts, unread), nil)
			l.start = min(l.start+len(unread)+1, l.end)
			if l.hadLong {
				l.release(parts...)
			}
			l.hadLong = l.hadLong || len(parts) > 0
			return bytes.TrimSuffix(line, []byte("\r")), nil
		}

		searched = len(unread)
		switch {
		case len(unread) == len(l.buf):
			parts, size, searched = append(parts, l.buf), size+len(l.buf), 0
			l.buf, l.start, l.end = l.chunk(), 0, 0
		case len(unread) == 0 && size == 0:
			l.release(l.buf)
			l.buf, l.start, l.end = l.idle, 0, 0
		case l.start > 0:
			l.start, l.end = 0, copy(l.buf, unread)
		}
		l.fill()
	}
}

// Skip discards the rest of a line that was too large, and returns its last bytes.
// It does nothing at any other time. A line that goes on and on ends the stream.
func (l *LineReader) Skip() (tail []byte) {
	for skipped := 0; l.skipping; {
		unread, _, found := bytes.Cut(l.buf[l.start:l.end], []byte("\n"))
		skipped += len(unread)
		if skipped > maxSkipped && !found {
			l.err = errEndlessLine
		}
		tail = append(tail, unread[max(0, len(unread)-edgeSize):]...)
		tail = tail[:copy(tail, tail[max(0, len(tail)-edgeSize):])]
		if found || l.err != nil {
			l.start = min(l.start+len(unread)+1, l.end)
			l.skipping = false
			break
		}
		if len(l.buf) != chunkSize {
			l.buf = l.chunk()
		}
		l.start, l.end = 0, 0
		l.fill()
	}
	return tail
}

func (l *LineReader) tooLarge(parts [][]byte, unread []byte) error {
	head := unread
	if len(parts) > 0 {
		head = parts[0]
	}
	l.skipping, l.beforeLF = true, false
	return &TooLargeError{Limit: l.max, Head: bytes.Clone(head[:min(len(head), edgeSize)])}
}

func (l *LineReader) fill() {
	var n int
	n, l.err = l.r.Read(l.buf[l.end:])
	l.end += n
}

func (l *LineReader) chunk() []byte {
	if chunk, ok := l.chunks.Get().(*[chunkSize]byte); ok {
		return chunk[:]
	}
	return make([]byte, chunkSize)
}

func (l *LineReader) release(buffers ...[]byte) {
	for _, buf := range buffers {
		if len(buf) == chunkSize {
			l.chunks.Put((*[chunkSize]byte)(buf))
		}
	}
}
