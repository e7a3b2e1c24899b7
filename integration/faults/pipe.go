package faults

import (
	"bytes"
	"io"
	"sync"
)

// pipeSize is what Linux gives a pipe. With net.Pipe, which has no buffer, a write to a
// frozen server would never succeed, and that case is the one that hurts.
const pipeSize = 64 << 10

// A buffer is one direction of a pipe.
type buffer struct {
	changed sync.Cond
	data    bytes.Buffer
	closed  bool
}

func newBuffer() *buffer { return &buffer{changed: sync.Cond{L: new(sync.Mutex)}} }

func (b *buffer) Read(p []byte) (int, error) {
	b.changed.L.Lock()
	defer b.changed.L.Unlock()
	for b.data.Len() == 0 && !b.closed {
		b.changed.Wait()
	}
	b.changed.Broadcast()
	return b.data.Read(p)
}

func (b *buffer) Write(p []byte) (written int, err error) {
	b.changed.L.Lock()
	defer b.changed.L.Unlock()
	for !b.closed {
		n, _ := b.data.Write(p[written:min(len(p), written+pipeSize-b.data.Len())])
		if n > 0 {
			b.changed.Broadcast()
		}
		if written += n; written == len(p) {
			return written, nil
		}
		b.changed.Wait()
	}
	return written, io.ErrClosedPipe
}

func (b *buffer) close() {
	b.changed.L.Lock()
	defer b.changed.L.Unlock()
	b.closed = true
	b.changed.Broadcast()
}

// A pipeEnd is one side of a two-way pipe.
type pipeEnd struct {
	in, out *buffer
	onClose func()
}

func newPipe(onClientClose func()) (client, server *pipeEnd) {
	up, down := newBuffer(), newBuffer()
	return &pipeEnd{in: down, out: up, onClose: onClientClose}, &pipeEnd{in: up, out: down, onClose: func() {}}
}

func (e *pipeEnd) Read(p []byte) (int, error)  { return e.in.Read(p) }
func (e *pipeEnd) Write(p []byte) (int, error) { return e.out.Write(p) }

func (e *pipeEnd) Close() error {
	e.in.close()
	e.out.close()
	e.onClose()
	return nil
}
