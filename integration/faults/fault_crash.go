package faults

import (
	"cmp"
	"time"
)

func crash(f Fault, inc *incarnation) { inc.crash(f) }

func crashBefore(f Fault, x *exchange) {
	x.deliver = func() { x.crash(f) }
}

func crashDuring(f Fault, x *exchange) {
	x.reply = func([]byte) { x.crash(f) }
	deliver := x.deliver
	x.deliver = func() {
		if f.Delay > 0 {
			x.later(f.Delay, func() { x.crash(f) })
		}
		deliver()
		if !x.message.isRequest() {
			x.crash(f)
		}
	}
}

func crashAfter(f Fault, x *exchange) {
	deliver, reply := x.deliver, x.reply
	x.reply = func(frame []byte) {
		reply(frame)
		x.later(f.Delay, func() { x.crash(f) })
	}
	x.deliver = func() {
		deliver()
		if !x.message.isRequest() {
			x.later(f.Delay, func() { x.crash(f) })
		}
	}
}

// flap lets a client connect and list, so that the server looks healthy each time.
func flap(f Fault, x *exchange) {
	switch x.message.Method {
	case methodListTools:
		f.Delay = cmp.Or(f.Delay, 30*time.Millisecond)
		crashAfter(f, x)
	case methodCall:
		crashBefore(f, x)
	}
}
