package gateway

import (
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
)

const (
	// maxBacklog is how many bytes may wait for a client before senders wait too.
	maxBacklog = 4 << 20
	// maxCopied is the size of the largest frame that is copied to save writes.
	maxCopied = 32 << 10
)

// An outbox writes frames as lines. A sender that finds it idle does the writing,
// of its own frame and of those that others leave meanwhile.
type outbox struct {
	w       io.Writer
	timeout time.Duration
	stall   *time.Timer // runs during a write
	spare   []byte      // the writer's buffer

	mu      sync.Mutex
	room    sync.Cond
	writing bool
	backlog []byte

	failed chan struct{} // closed once err is set
	err    error
}

func newOutbox(w io.Writer, timeout time.Duration) *outbox {
	o := &outbox{w: w, timeout: timeout, failed: make(chan struct{})}
	o.room.L = &o.mu
	o.stall = time.AfterFunc(o.timeout, func() { o.fail(fmt.Errorf("it has read nothing for %v", timeout)) })
	o.stall.Stop()
	return o
}

// write sends or queues a frame, and reports false once the stream has failed.
// If it does the writing itself, it first calls writing, when no frame can overtake this one.
func (o *outbox) write(f frame, writing func()) bool {
	o.mu.Lock()
	for o.err == nil && o.writing && len(o.backlog)+f.size() > maxBacklog {
		o.room.Wait()
	}
	if o.err != nil || o.writing {
		if o.err == nil {
			o.backlog = append(f.appendTo(o.backlog), '\n')
		}
		defer o.mu.Unlock()
		return o.err == nil
	}
	o.writing = true
	o.mu.Unlock()
	writing()

	// A panic must fail the outbox too, or it would wait for this writer for ever.
	err := task.Try(func() (err error) {
		if f.size() <= maxCopied {
			o.spare = append(f.appendTo(o.spare[:0]), '\n')
			err = o.put(o.spare)
		} else {
			err = o.put(f.head, f.body, []byte(f.tail+"\n"))
		}
		for err == nil && o.swap() {
			err = o.put(o.spare)
		}
		return err
	})
	if err != nil {
		o.fail(err)
	}
	return err == nil
}

// swap moves the backlog into spare. If there is none, the caller stops being the writer.
func (o *outbox) swap() (more bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if cap(o.spare) > 4*maxCopied {
		o.spare = nil
	}
	o.spare, o.backlog = o.backlog, o.spare[:0]
	o.writing = len(o.spare) > 0
	o.room.Broadcast()
	return o.writing
}

func (o *outbox) put(parts ...[]byte) error {
	defer o.stall.Stop()
	for _, part := range parts {
		for piece := range slices.Chunk(part, chunkSize) {
			o.stall.Reset(o.timeout)
			if _, err := o.w.Write(piece); err != nil {
				return err
			}
		}
	}
	return nil
}

// fail refuses all further frames. The first error is kept.
func (o *outbox) fail(err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.err == nil {
		o.err = err
		close(o.failed)
		o.room.Broadcast()
	}
}
