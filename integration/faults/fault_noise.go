package faults

import (
	"bytes"
	"cmp"
)

func banner(f Fault, inc *incarnation) {
	if inc.stdout != nil {
		inc.stdout.sendAside([]byte(cmp.Or(f.Text, "Server listening on stdio")))
	}
}

func noise(f Fault, x *exchange) {
	x.beforeReply(func() { x.sendAside([]byte(cmp.Or(f.Text, "[debug] sending a reply"))) })
}

func stderrFlood(f Fault, x *exchange) {
	x.beforeReply(func() {
		line := append(bytes.Repeat([]byte("x"), 127), '\n')
		block := bytes.Repeat(line, 512)
		for left := cmp.Or(f.Count, 1<<20); left > 0 && x.ctx.Err() == nil; left -= len(block) {
			// The tail of the block, so that the flood ends with a line break.
			_, _ = x.stderr.Write(block[max(0, len(block)-left):])
		}
	})
}

func notificationFlood(f Fault, x *exchange) {
	method, params := cmp.Or(f.Text, toolsChanged), `{}`
	switch token := x.message.params.Meta.ProgressToken; {
	case method == "notifications/message":
		params = `{"level":"error","data":"flood"}`
	case method == "notifications/progress" && token != nil:
		params = `{"progressToken":` + string(token) + `,"progress":1}`
	}
	x.beforeReply(func() {
		for i := 0; i < cmp.Or(f.Count, 1000) && x.ctx.Err() == nil; i++ {
			x.sendAside(notificationFrame(method, params))
		}
	})
}
