package faults

import (
	"bufio"
	"bytes"
	"io"
)

// A lineWire is the wire of stdio: one frame on each line.
type lineWire struct {
	life *life
	out  io.Writer
	turn turn
}

// attach gives a life its stdout, and returns the link that leads there.
func attach(l *life, out io.Writer) *link {
	l.stdout = &lineWire{life: l, out: out, turn: newTurn()}
	return newLink(l.ctx, l, l.stdout)
}

func (w *lineWire) send(frame []byte)      { w.write(append(frame, '\n'), false) }
func (w *lineWire) sendAside(frame []byte) { w.send(frame) }
func (w *lineWire) sendPart(part []byte)   { w.write(part, true) }
func (w *lineWire) stall()                 {}

func (w *lineWire) write(data []byte, last bool) {
	if !w.turn.take(w.life.ctx) {
		return
	}
	defer w.turn.release()
	if w.life.awake(w.life.ctx) {
		_, _ = w.out.Write(data) // if the client has gone, reading finds out
	}
	if last {
		w.life.crash(Fault{})
	}
}

// fromServer sends a frame on, through any fault that waits for it.
func (k *link) fromServer(frame []byte) {
	if !k.claim(frame) {
		k.send(frame)
	}
}

// readLines gives each line to f, without its line break, until in or the life ends.
func (l *life) readLines(in io.Reader, f func(line []byte)) {
	reader := bufio.NewReaderSize(in, 64<<10)
	for l.awake(l.ctx) {
		line, err := reader.ReadBytes('\n')
		if len(bytes.TrimSpace(line)) > 0 && l.awake(l.ctx) {
			f(bytes.TrimSuffix(line, []byte("\n")))
		}
		if err != nil {
			return
		}
	}
}

// outlastEOF blocks a life that ignores the end of its input, until it ends in another way.
func (l *life) outlastEOF() {
	if l.ignoresEOF.Load() {
		l.giveUpEventually()
		<-l.ctx.Done()
	}
}

// serveLines runs one start of a scripted server on a stream, until the stream or the life ends.
func serveLines(script *Script, l *life, in io.Reader, out io.Writer) {
	k := attach(l, out)
	k.delayed = &l.tasks // each may start the other, so they are waited for as one
	s := newInstance(script, l).newSession(l.ctx, k.fromServer)
	l.begin()
	l.readLines(in, func(line []byte) {
		m := parseMessage(line)
		k.fromClient(m, nil, func() {
			s.handle(&request{message: m, ctx: l.ctx, send: k.fromServer, spawn: l.tasks.Go})
		})
	})
	l.outlastEOF()
	l.end()
	l.halt(0)
	l.tasks.Wait()
}
