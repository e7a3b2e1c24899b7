package faults

import (
	"bufio"
	"bytes"
	"io"
)

// A lineWire is the wire of stdio: one frame on each line.
type lineWire struct {
	incarnation *incarnation
	out         io.Writer
	turn        turn
}

// attach gives an incarnation its stdout, and returns the interceptor that leads there.
func attach(inc *incarnation, out io.Writer) *interceptor {
	inc.stdout = &lineWire{incarnation: inc, out: out, turn: newTurn()}
	return newInterceptor(inc.ctx, inc, inc.stdout)
}

func (w *lineWire) send(frame []byte)      { w.write(append(frame, '\n'), false) }
func (w *lineWire) sendAside(frame []byte) { w.send(frame) }
func (w *lineWire) sendPart(part []byte)   { w.write(part, true) }
func (w *lineWire) stall()                 {}

func (w *lineWire) write(data []byte, last bool) {
	if !w.turn.take(w.incarnation.ctx) {
		return
	}
	defer w.turn.release()
	if w.incarnation.awake(w.incarnation.ctx) {
		_, _ = w.out.Write(data) // if the client has gone, reading finds out
	}
	if last {
		w.incarnation.crash(Fault{})
	}
}

// fromServer sends a frame on, through any fault that waits for it.
func (ic *interceptor) fromServer(frame []byte) {
	if !ic.claim(frame) {
		ic.send(frame)
	}
}

// readLines gives each line to f, without its line break, until in or the incarnation ends.
func (inc *incarnation) readLines(in io.Reader, f func(line []byte)) {
	reader := bufio.NewReaderSize(in, 64<<10)
	for inc.awake(inc.ctx) {
		line, err := reader.ReadBytes('\n')
		if len(bytes.TrimSpace(line)) > 0 && inc.awake(inc.ctx) {
			f(bytes.TrimSuffix(line, []byte("\n")))
		}
		if err != nil {
			return
		}
	}
}

// outlastEOF blocks an incarnation that ignores the end of its input, until it ends in another way.
func (inc *incarnation) outlastEOF() {
	if inc.ignoresEOF.Load() {
		inc.giveUpEventually()
		<-inc.ctx.Done()
	}
}

// serveLines runs one start of a scripted server on a stream, until the stream or the incarnation ends.
func serveLines(script *Script, inc *incarnation, in io.Reader, out io.Writer) {
	ic := attach(inc, out)
	ic.delayed = &inc.tasks // each may start the other, so they are waited for as one
	s := newInstance(script, inc).newSession(inc.ctx, ic.fromServer)
	inc.begin()
	inc.readLines(in, func(line []byte) {
		m := parseMessage(line)
		ic.fromClient(m, nil, func() {
			s.handle(&request{message: m, ctx: inc.ctx, send: ic.fromServer, spawn: inc.tasks.Go})
		})
	})
	inc.outlastEOF()
	inc.cancel()
	inc.halt(0)
	inc.tasks.Wait()
}
