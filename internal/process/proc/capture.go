package proc

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
)

const (
	// An error quotes a child's last quotedLines, each up to quotedBytes.
	quotedLines, quotedBytes = 20, 400

	// A child may log burstBytes at once, and then bytesPerSecond. Beyond that it
	// is flooding, and only its latest floodBytes are logged each floodInterval:
	// redacting everything would cost more than serving its calls.
	burstBytes     = 1 << 20
	bytesPerSecond = 128 << 10
	floodBytes     = 2 * maxRawBytes
	floodInterval  = 250 * time.Millisecond
	// floodPause follows each read of a flood, so that it cannot take our core and the child's.
	floodPause = 2 * time.Millisecond

	// The read buffer starts small, since most servers say little.
	minReadBytes, maxReadBytes = 1 << 10, 64 << 10
)

// A capture drains one child's stderr into its server's log.
type capture struct {
	pipe *output
	echo io.Writer // or nil
	*recorder
	// caughtUp is closed when all that the child itself wrote is recorded.
	caughtUp chan struct{}
	done     chan struct{}
}

func startCapture(file *os.File, banner string, opts Options) *capture {
	c := &capture{
		pipe:     newOutput(file),
		recorder: newRecorder(opts.Stderr, opts.Warn),
		echo:     opts.Echo,
		caughtUp: make(chan struct{}),
		done:     make(chan struct{}),
	}
	go func() {
		defer close(c.done)
		c.save([]string{opts.Stderr.clean(banner)})
		c.drain()
		// Descendants may go on writing until the teardown ends them.
		c.pipe.resume()
		close(c.caughtUp)
		c.drain()
	}()
	return c
}

func (c *capture) drain() {
	defer c.flush()
	for buf := make([]byte, minReadBytes); ; {
		n, err := c.pipe.Read(buf)
		if c.echo != nil && n > 0 {
			_, _ = c.echo.Write(buf[:n]) // If nobody reads it any more, the log still does.
		}
		flooding := c.record(buf[:n])
		if err != nil {
			return
		}
		if flooding {
			time.Sleep(floodPause)
		}
		if n == len(buf) && n < maxReadBytes {
			buf = make([]byte, maxReadBytes)
		}
	}
}

// close records what the pipe still holds, and closes it.
func (c *capture) close() {
	c.pipe.finish()
	if wait.Closed(c.caughtUp, stderrWait) {
		c.pipe.finish()
		wait.Closed(c.done, stderrWait)
	}
	c.pipe.file.Close()
}

// A recorder cuts a stream into lines and logs them, in bounded memory and time.
type recorder struct {
	log  *Log
	last tail // this child's lines, where the log has its predecessors' too
	warn func(error)

	mu      sync.Mutex
	budget  *rate.Limiter
	partial []byte      // the start of a line whose end has not come
	pending []byte      // whole lines that are not yet logged
	skipped int         // bytes dropped from before pending
	timer   *time.Timer // runs during a flood
}

func newRecorder(log *Log, warn func(text, advice string)) *recorder {
	var once sync.Once
	return &recorder{
		log:    log,
		last:   tail{limit: quotedLines},
		budget: rate.NewLimiter(bytesPerSecond, burstBytes),
		warn: func(err error) {
			once.Do(func() {
				// The warning reaches the host's log writer. If that panics, stderr must still be drained.
				_ = task.Try(func() error {
					warn("the stderr log cannot be written: "+err.Error(), "The server is not at fault: check the state directory's permissions and free space.")
					return nil
				})
			})
		},
	}
}

func (r *recorder) record(data []byte) (flooding bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for piece := range bytes.Lines(data) {
		text, whole := bytes.CutSuffix(piece, []byte("\n"))
		r.partial = append(r.partial, text[:min(len(text), maxRawBytes-len(r.partial))]...)
		if whole {
			r.endLine()
		}
	}
	if r.timer == nil && r.budget.AllowN(time.Now(), len(data)) {
		r.commit()
		return false
	}
	if excess := len(r.pending) - floodBytes; excess > 0 {
		excess += bytes.IndexByte(r.pending[excess:], '\n') + 1
		r.pending = r.pending[:copy(r.pending, r.pending[excess:])]
		r.skipped += excess
	}
	if r.timer == nil {
		r.timer = time.AfterFunc(floodInterval, func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.commit()
		})
	}
	return true
}

func (r *recorder) endLine() {
	if line := bytes.TrimRight(r.partial, "\r"); len(line) > 0 {
		r.pending = append(append(r.pending, line...), '\n')
	}
	r.partial = r.partial[:0]
}

// flush logs everything, even a line that has no end.
func (r *recorder) flush() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.endLine()
	r.commit()
}

func (r *recorder) commit() {
	if r.timer != nil {
		r.timer.Stop()
		r.timer = nil
	}
	var lines []string
	if r.skipped > 0 {
		lines = append(lines, fmt.Sprintf("[stderr is flooding: %d bytes were not logged]", r.skipped))
	}
	for line := range bytes.Lines(r.pending) {
		lines = append(lines, r.log.clean(string(line[:len(line)-1])))
	}
	r.pending, r.skipped = r.pending[:0], 0

	for _, line := range lastOf(lines, quotedLines) {
		if len(line) > quotedBytes {
			line = shorten(line, quotedBytes)
		}
		r.last.add(line)
	}
	r.log.tail.add(lines...)
	r.save(lines)
}

func (r *recorder) save(lines []string) {
	if err := r.log.write(lines); err != nil {
		r.warn(err)
	}
}
