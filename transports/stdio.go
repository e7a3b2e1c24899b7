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

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

const (
	// So many bytes of requests, and of notifications and answers, may wait for a
	// server that is not reading. Each frame counts for frameCost more.
	maxRequestBytes = 256 << 20
	maxOneWayBytes  = 4 << 20
	frameCost       = 128

	batchSize = 64 << 10               // small frames are joined into writes of this size
	flushWait = 200 * time.Millisecond // for the last frames, such as a cancellation
	exitWait  = time.Second            // after a write has failed, for the reader to find out why
)

// Stdio connects over a stream of JSON lines, such as a child's stdin and stdout.
// It calls open again if the server turns out to need another handshake. The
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
	c, err := negotiate(ctx, opts, false, func(ctx context.Context, opts Options, m mode) (*Conn, error) {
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
		c := newConn(opts, m, config.Stdio)
		t := &stdioTransport{conn: c, stream: stream, closeStream: sync.OnceValue(stream.Close)}
		t.try, _ = stream.(tryWriter)
		c.transport = t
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

// A stdioTransport is the transport over a stream of lines.
type stdioTransport struct {
	conn        *Conn
	stream      io.ReadWriteCloser
	try         tryWriter // or nil
	closeStream func() error

	mu                        sync.Mutex
	queue                     []entry
	requestBytes, oneWayBytes int  // in queue
	writing                   bool // the writer has frames
	stopped                   bool
	// The writer starts when first needed, which with TryWrite may be never.
	wake, writerDone chan struct{}
}

// An entry is a frame that waits to be written.
type entry struct {
	data  []byte
	call  *call // nil for a frame that has no reply
	begun bool  // data is what TryWrite left
}

func (t *stdioTransport) open(context.Context) error {
	t.conn.tasks.Go(t.read)
	return nil
}

func (t *stdioTransport) read() {
	lines := jsonrpc.NewLineReader(t.stream, t.conn.maxBytes)
	d := decoder{conn: t.conn}
	for {
		line, err := lines.Next()
		if err == nil {
			d.line(line)
		} else if large, ok := errors.AsType[*jsonrpc.TooLargeError](err); ok {
			d.tooLarge(large, lines.Skip)
		} else {
			d.takePartial() // the exit explains more than the message that it cut short
			t.conn.fail(fmt.Errorf("the server's output ended: %w", err))
			return
		}
	}
}

func (*stdioTransport) classify(_ *call, rpc *messages.RPCError, _ bool) error { return rpc }
func (*stdioTransport) prepare(*call, *Request)                                {}
func (*stdioTransport) release(*call)                                          {}

func (t *stdioTransport) send(cl *call) {
	data := cl.frame
	cl.frame = nil
	if !t.enqueue(entry{data: data, call: cl}) {
		t.conn.complete(cl, nil, requestFailure(errors.New("the server is not reading its input"), true))
	}
}

func (t *stdioTransport) sendOneWay(frame []byte, _ *call) {
	if !t.enqueue(entry{data: frame}) {
		t.conn.warnings.report(faultBacklog, "dropped answers, because the server is not reading them", nil)
	}
}

func (t *stdioTransport) sendInitialized(_ context.Context, frame []byte, _ time.Duration) error {
	t.sendOneWay(frame, nil)
	return nil
}

// enqueue writes e or leaves it to the writer. It reports false if the queue is full.
func (t *stdioTransport) enqueue(e entry) bool {
	busy := t.conn.pending.many()
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.stopped:
		return true // the Conn is about to fail what is pending
	case e.call == nil && t.oneWayBytes > maxOneWayBytes && (t.conn.relay == nil || t.oneWayBytes > maxRequestBytes),
		e.call != nil && t.requestBytes > maxRequestBytes:
		return false
	case t.try != nil && !t.writing && len(t.queue) == 0 && !busy:
		if e.call != nil && !e.call.claim() {
			return true
		}
		rest := t.tryWrite(e.data)
		if len(rest) == 0 {
			return true
		}
		if len(rest) < len(e.data) {
			e.data, e.begun = rest, true
		} else if e.call != nil {
			e.call.stage.Store(unwritten)
		}
	}
	t.queue = append(t.queue, e)
	t.count(e, +1)
	if t.wake == nil {
		t.wake, t.writerDone = make(chan struct{}, 1), make(chan struct{})
		t.conn.tasks.Go(t.write)
	}
	select {
	case t.wake <- struct{}{}:
	default:
	}
	return true
}

// tryWrite returns what is left of data. A panic leaves nothing, since all of it may
// have been written.
func (t *stdioTransport) tryWrite(data []byte) (rest []byte) {
	defer t.conn.tasks.Recover()
	n, _ := t.try.TryWrite(data) // the writer meets an error again
	return data[n:]
}

func (t *stdioTransport) count(e entry, sign int) {
	if e.call != nil {
		t.requestBytes += sign * (len(e.data) + frameCost)
	} else {
		t.oneWayBytes += sign * (len(e.data) + frameCost)
	}
}

func (t *stdioTransport) abort(cl *call) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	i := slices.IndexFunc(t.queue, func(e entry) bool { return e.call == cl })
	if i >= 0 && cl.stage.Load() == withdrawn && !t.queue[i].begun {
		t.count(t.queue[i], -1)
		t.queue = slices.Delete(t.queue, i, i+1)
	}
	return false
}

func (t *stdioTransport) write() {
	err := t.writeQueue()
	// A child that has exited breaks the pipe first, but the reader learns why.
	if err != nil && wait.Sleep(t.conn.ctx, exitWait) {
		t.conn.fail(fmt.Errorf("the server stopped taking input: %w", err))
	}
}

// writeQueue writes until the transport is stopped or a write fails.
func (t *stdioTransport) writeQueue() error {
	defer close(t.writerDone)
	var batch []entry
	for range t.wake {
		if t.conn.pending.many() {
			runtime.Gosched() // callers that are about to send then share the write
		}
		for batch = t.nextBatch(batch); len(batch) > 0; batch = t.nextBatch(batch) {
			if err := t.writeBatch(batch); err != nil {
				return err
			}
		}
	}
	return nil
}

// nextBatch claims the frames of the next write, in place of the last batch.
func (t *stdioTransport) nextBatch(batch []entry) []entry {
	clear(batch)
	batch = batch[:0]
	t.mu.Lock()
	defer t.mu.Unlock()
	for size := 0; len(t.queue) > 0; {
		e := t.queue[0]
		size += len(e.data)
		if size > batchSize && len(batch) > 0 {
			break
		}
		t.queue[0], t.queue = entry{}, t.queue[1:]
		t.count(e, -1)
		if e.call == nil || e.begun || !t.stopped && e.call.claim() {
			batch = append(batch, e)
		}
	}
	t.writing = len(batch) > 0
	return batch
}

func (t *stdioTransport) writeBatch(batch []entry) error {
	data := batch[0].data
	for _, e := range batch[1:] {
		data = append(data, e.data...)
	}
	n, err := t.stream.Write(data)
	if err == nil {
		return nil
	}
	for _, e := range batch {
		n -= len(e.data)
		// A message that lacks only its line break may still be read.
		if n < -1 && e.call != nil {
			e.call.stage.Store(unwritten)
		}
	}
	return err
}

func (t *stdioTransport) stop() {
	t.mu.Lock()
	t.stopped = true
	wake, done := t.wake, t.writerDone
	t.mu.Unlock()
	if wake == nil {
		return
	}
	close(wake)
	if !wait.Closed(done, flushWait) {
		// Only a write that has returned tells how much of it was taken.
		t.conn.tasks.Go(func() { _ = t.closeStream() }) // close reports the error
		wait.Closed(done, exitWait)
	}
}

func (t *stdioTransport) close() error { return t.closeStream() }
