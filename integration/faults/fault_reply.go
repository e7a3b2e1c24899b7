package faults

import (
	"cmp"
	"slices"
)

func mute(_ Fault, x *exchange) { x.deliver = x.stall }

func drop(_ Fault, x *exchange) {
	x.reply = func([]byte) { x.stall() }
}

func repeat(f Fault, x *exchange) {
	reply := x.reply
	x.reply = func(frame []byte) {
		for i := 0; i <= cmp.Or(f.Count, 1) && x.ctx.Err() == nil; i++ {
			reply(slices.Clone(frame))
		}
	}
}

func cut(_ Fault, x *exchange) {
	x.reply = func(frame []byte) { x.sendPart(frame[:len(frame)/2]) }
}

// garble overwrites one byte with a control character, which JSON allows nowhere.
func garble(_ Fault, x *exchange) {
	reply, place := x.reply, x.pick(1<<31)
	x.reply = func(frame []byte) {
		frame[place%int64(len(frame))] = 0x01
		reply(frame)
	}
}

func refuse(f Fault, x *exchange) {
	x.answer(errorFrame(x.message.ID, cmp.Or(f.Status, codeInternal), cmp.Or(f.Text, "refused by a fault"), ""))
}
