package transports

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

const (
	// maxQueued bytes of requests, and maxBacklog of other frames, may wait for a
	// server that is not reading. Each frame counts for frameCost more.
	maxQueued  = 256 << 20
	maxBacklog = 4 << 20
	frameCost  = 128

	batchSize = 64 << 10               // small frames are joined into writes of this size
	flushWait = 200 * time.Millisecond // for the last frames, such as a cancellation
	exitWait  = time.Second            // for one half of a broken stream to notice too
)

// Stdio connects over a stream of JSON lines, such as a child's stdin and stdout.
// It calls open again if the server turns out to need the other handshake. The
// context bounds only connecting; on failure every stream has been closed.
//
// Closing a stream must interrupt its Read and Write. If it also has
//
//	TryWrite(p []byte) (n int, err error)
//
// which writes what it can without blocking, requests skip the writing goroutine
// unless many are under way.
func Stdio(ctx context.Context, open func(context.Context) (io.ReadWriteCloser, error), opts Options) (*Conn, error) {
	opts = opts.withDefaults()
	c, err := negotiate(ctx, opts, false, func(d dialect) (*Conn, error) {
		var stream io.ReadWriteCloser
		err := task.Try(func() (err error) {
			stream, err = open(ctx)
			return err
		})
		if err != nil {
			return nil, err
		}
		if stream == nil {
			return nil, permanent("Report this to the maker of the program that dials the server.",
				errors.New("dialling returned neither a stream nor an error"))
		}
		c := newConn(opts, d)
		l := &streamLink{conn: c, stream: stream, closeStream: sync.OnceValue(stream.Close)}
		l.try, _ = stream.(tryWriter)
		c.link = l
		return c.connect(ctx)
	})
	if err != nil {
		return nil, connectFailure(err)
	}
	return c, nil
}

type tryWriter interface {
	TryWrite(p []byte) (n int, err error)
}

// A streamLink is the link over a stream of lines.
type streamLink struct {
	conn        *Conn
	stream      io.ReadWriteCloser
	try         tryWriter // or nil
	closeStream func() error

	mu              sync.Mutex
	queue           []entry
	queued, backlog int  // the cost of the requests in queue, and of the rest
	writing         bool // the writer has frames
	stopped         bool
	// The writer starts when first needed, which with TryWrite may be never.
	wake, writerDone chan struct{}
}

// An entry is a frame that waits to be written.
type entry struct {
	data  []byte
	call  *call // nil for a frame that has no reply
	begun bool  // data is what TryWrite left
}

func (l *streamLink) open(context.Context) error {
	l.conn.tasks.Go(l.read)
	return nil
}

func (l *streamLink) read() {
	lines := jsonrpc.NewLineReader(l.stream, l.conn.maxBytes)
	d := decoder{conn: l.conn}
	for {
		line, err := lines.Next()
		if err == nil {
			d.line(line)
		} else if large, ok := errors.AsType[*jsonrpc.TooLargeError](err); ok {
			d.tooLarge(large, lines.Skip)
		} else {
			d.release() // the exit explains more than the message that it cut short
			l.conn.fail(fmt.Errorf("the server's output ended: %w", err))
			return
		}
	}
}

func (*streamLink) prepare(*call, *Request) {}
func (*streamLink) release(*call)           {}

func (l *streamLink) send(cl *call) {
	data := cl.frame
	cl.frame = nil
	if !l.enqueue(entry{data: data, call: cl}) {
		l.conn.settle(cl, nil, classed(errors.New("the server is not reading its input"), true))
	}
}

func (l *streamLink) tell(frame []byte) {
	if !l.enqueue(entry{data: frame}) {
		l.conn.warn(faultBacklog, "dropped answers, because the server is not reading them", nil)
	}
}

func (l *streamLink) announce(_ context.Context, frame []byte) error {
	l.tell(frame)
	return nil
}

// enqueue writes e or leaves it to the writer. It reports false if the queue is full.
func (l *streamLink) enqueue(e entry) bool {
	crowded := l.conn.crowded()
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.stopped:
		return true // the Conn is about to fail what is pending
	case e.call == nil && l.backlog > maxBacklog, e.call != nil && l.queued > maxQueued:
		return false
	case l.try != nil && !l.writing && len(l.queue) == 0 && !crowded:
		if e.call != nil && !e.call.begin() {
			return true
		}
		rest := l.tryWrite(e.data)
		if len(rest) == 0 {
			return true
		}
		if len(rest) < len(e.data) {
			e.data, e.begun = rest, true
		} else if e.call != nil {
			e.call.stage.Store(unwritten)
		}
	}
	l.queue = append(l.queue, e)
	l.count(e, +1)
	if l.wake == nil {
		l.wake, l.writerDone = make(chan struct{}, 1), make(chan struct{})
		l.conn.tasks.Go(l.write)
	}
	select {
	case l.wake <- struct{}{}:
	default:
	}
	return true
}

// tryWrite returns what is left of data. A panic leaves nothing, since all of it may
// have been written.
func (l *streamLink) tryWrite(data []byte) (rest []byte) {
	defer l.conn.recoverPanic()
	n, _ := l.try.TryWrite(data) // the writer meets an error again
	return data[n:]
}

func (l *streamLink) count(e entry, sign int) {
	if e.call != nil {
		l.queued += sign * (len(e.data) + frameCost)
	} else {
		l.backlog += sign * (len(e.data) + frameCost)
	}
}

func (l *streamLink) abort(cl *call) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := slices.IndexFunc(l.queue, func(e entry) bool { return e.call == cl })
	if i >= 0 && cl.stage.Load() == withdrawn && !l.queue[i].begun {
		l.count(l.queue[i], -1)
		l.queue = slices.Delete(l.queue, i, i+1)
	}
	return false
}

func (l *streamLink) write() {
	err := l.drain()
	// A child that has exited breaks the pipe first, but the reader learns why.
	if err != nil && wait.Sleep(l.conn.ctx, exitWait) {
		l.conn.fail(fmt.Errorf("the server stopped taking input: %w", err))
	}
}

// drain writes the queue until the link is stopped or a write fails.
func (l *streamLink) drain() error {
	defer close(l.writerDone)
	var batch []entry
	for range l.wake {
		if l.conn.crowded() {
			runtime.Gosched() // callers that are about to send then share the write
		}
		for batch = l.next(batch); len(batch) > 0; batch = l.next(batch) {
			if err := l.writeBatch(batch); err != nil {
				return err
			}
		}
	}
	return nil
}

// next claims the frames of the next write, in place of the last batch.
func (l *streamLink) next(batch []entry) []entry {
	clear(batch)
	batch = batch[:0]
	l.mu.Lock()
	defer l.mu.Unlock()
	for size := 0; len(l.queue) > 0; {
		e := l.queue[0]
		if size += len(e.data); size > batchSize && len(batch) > 0 {
			break
		}
		l.queue[0], l.queue = entry{}, l.queue[1:]
		l.count(e, -1)
		if e.call == nil || e.begun || !l.stopped && e.call.begin() {
			batch = append(batch, e)
		}
	}
	l.writing = len(batch) > 0
	return batch
}

func (l *streamLink) writeBatch(batch []entry) error {
	data := batch[0].data
	for _, e := range batch[1:] {
		data = append(data, e.data...)
	}
	n, err := l.stream.Write(data)
	if err == nil {
		return nil
	}
	for _, e := range batch {
		// A message that lacks only its line break may still be read.
		if n -= len(e.data); n < -1 && e.call != nil {
			e.call.stage.Store(unwritten)
		}
	}
	return err
}

func (l *streamLink) stop() {
	l.mu.Lock()
	l.stopped = true
	wake, done := l.wake, l.writerDone
	l.mu.Unlock()
	if wake == nil {
		return
	}
	close(wake)
	if !wait.Closed(done, flushWait) {
		// Only a write that has returned tells how much of it was taken.
		l.conn.tasks.Go(func() { _ = l.closeStream() }) // close reports the error
		wait.Closed(done, exitWait)
	}
}

func (l *streamLink) close() error { return l.closeStream() }
