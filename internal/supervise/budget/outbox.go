package budget

import (
	"bytes"
	"io"
	"sync"

	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
)

// A Sink is a connection to a client. Only Failed is called while another method runs.
type Sink interface {
	io.Writer
	io.StringWriter
	Flush() error
	// Failed is told the first error, which may be a [*task.PanicError].
	Failed(error)
}

// ScratchSize is the size of the longest Head that an Outbox copies if it has to.
const ScratchSize = 128

// An Outbox writes messages to a client in order, and counts those that wait. Putting
// one never blocks, so the goroutine of a call stays free to take the call's result, which
// would otherwise be stuck in memory. It has no goroutine: the sender that finds it idle
// does the writing, also of what others put meanwhile.
type Outbox struct {
	sink Sink

	mu      sync.Mutex
	changed sync.Cond // written, or failed
	queue   []Message
	spare   []Message // the writer's
	writing bool
	failed  bool
	// put and written count messages.
	put, written int
}

// Init must be called first.
func (o *Outbox) Init(sink Sink) { o.sink, o.changed.L = sink, &o.mu }

// Put takes a message, and leaves m empty. It reports whether the message is on its way,
// and whether Write must now be called. A Head of up to ScratchSize bytes is free for
// reuse once Put has returned, or that Write.
func (o *Outbox) Put(m *Message) (ok, write bool) {
	defer m.Release()
	if !m.count() {
		return false, false
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.failed {
		return false, false
	}
	write, o.writing = !o.writing, true
	if !write && len(m.Head) <= ScratchSize {
		m.Head = bytes.Clone(m.Head)
	}
	o.queue, *m = append(o.queue, *m), Message{}
	o.put++
	return true, write
}

// Write returns when nothing is left to write, or the outbox has failed.
func (o *Outbox) Write() {
	var batch []Message
	err := task.Try(func() error {
		for batch = o.next(nil); batch != nil; batch = o.next(batch) {
			for i := range batch {
				if err := batch[i].writeTo(o.sink); err != nil {
					return err
				}
				batch[i].Release()
			}
			if err := o.sink.Flush(); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		release(batch)
		o.Fail(err)
	}
}

// next exchanges what has been written for the queue. If that is empty, the caller stops
// being the writer.
func (o *Outbox) next(written []Message) (batch []Message) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if written != nil {
		o.written += len(written)
		o.changed.Broadcast()
		if cap(written) <= 64 {
			o.spare = written[:0]
		}
	}
	o.writing = len(o.queue) > 0
	if o.writing {
		batch, o.queue, o.spare = o.queue, o.spare, nil
	}
	return batch
}

// Wait returns when all that has been put so far is written, or else false.
func (o *Outbox) Wait() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	for target := o.put; o.written < target && !o.failed; {
		o.changed.Wait()
	}
	return !o.failed
}

// Fail frees what waits, and refuses all further messages.
func (o *Outbox) Fail(err error) {
	o.mu.Lock()
	queue := o.queue
	if !o.failed {
		o.sink.Failed(err)
	}
	o.queue, o.failed = nil, true
	o.changed.Broadcast()
	o.mu.Unlock()
	release(queue)
}

func release(messages []Message) {
	for i := range messages {
		messages[i].Release()
	}
}
