package faults

import (
	"cmp"
	"time"
)

func slowStart(f Fault, inc *incarnation) { inc.freeze(cmp.Or(f.Delay, 2*time.Second)) }

func freeze(f Fault, x *exchange) {
	deliver := x.deliver
	x.deliver = func() {
		x.freeze(f.Delay)
		ctx := x.ctx
		if x.http != nil {
			ctx = x.http.ctx
		}
		if x.awake(ctx) {
			deliver()
		}
	}
}

func latency(f Fault, x *exchange) {
	length := f.Delay
	if f.Jitter > 0 {
		length += time.Duration(x.pick(int64(f.Jitter)))
	} else if length == 0 {
		length = time.Second
	}
	reply := x.reply
	x.reply = func(frame []byte) { x.delay(length, func() { reply(frame) }) }
}
