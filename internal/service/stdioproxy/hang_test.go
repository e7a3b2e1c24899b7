package stdioproxy

import (
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/service/control"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

const call = `{"id":1,"method":"tools/call"}`

// stall fills the buffer of an end, which then reads no more until it is emptied.
func (e *end) stall() {
	for len(e.lines) < cap(e.lines) {
		e.lines <- ""
	}
}

func (e *end) discard() {
	for synctest.Wait(); len(e.lines) > 0; synctest.Wait() {
		<-e.lines
	}
}

func (r *rig) killed(want int32) {
	r.client.t.Helper()
	synctest.Wait()
	if got := r.kills.Load(); got != want {
		r.client.t.Fatalf("%d gateways were killed, want %d", got, want)
	}
}

func TestAHungGatewayIsReplacedAndItsCallsAnswered(t *testing.T) {
	run(t, func(_ *testing.T, r *rig, g *end) {
		time.Sleep(time.Hour)
		g.heard()
		r.client.say(hello, call)
		time.Sleep(control.HangAfter - control.Tick)
		r.killed(0)
		time.Sleep(2 * control.Tick)
		r.killed(1)
		r.client.heard("outcome unknown")
		(<-r.gateways).heard(`"id":0,"method":"initialize"`)
	})
}

func TestAGatewayThatTakesNoInputIsHungThoughNoRequestIsOpen(t *testing.T) {
	run(t, func(_ *testing.T, r *rig, g *end) {
		g.stall()
		r.client.say(`{"method":"notifications/one"}`, `{"method":"notifications/two"}`)
		time.Sleep(control.HangAfter + control.Tick)
		r.killed(1)
		g.discard()
	})
}

func TestAGatewayThatAnswersPingsIsNotHung(t *testing.T) {
	run(t, func(_ *testing.T, r *rig, g *end) {
		r.client.say(call)
		g.heard(call)
		for range 100 {
			id := jsonrpc.Get([]byte(<-g.lines), "id")
			time.Sleep(control.HangAfter - pingAfter - control.Tick/2)
			g.say(`{"id":` + string(id) + `,"error":{}}`)
		}
		g.say(`{"id":1,"result":{}}`)
		time.Sleep(time.Hour)
		g.heard()
		r.client.heard(`"id":1,"result"`)
		r.killed(0)
	})
}

func TestAGatewayThatHoldsAClientBackButGreetsIsNotHung(t *testing.T) {
	run(t, func(_ *testing.T, r *rig, g *end) {
		r.greets.Store(true)
		g.stall()
		r.client.say(call, call)
		time.Sleep(time.Hour)
		r.killed(0)
		g.discard()
	})
}

func TestAGatewayThatWritesSlowlyIsNotHung(t *testing.T) {
	run(t, func(_ *testing.T, r *rig, g *end) {
		r.client.say(call)
		for part := range strings.SplitSeq(`{"id":1,"result":{}}`+"\n", "") {
			time.Sleep(control.HangAfter / 2)
			_, _ = io.WriteString(g, part)
		}
		r.client.heard(`"id":1,"result":{}`)
		r.killed(0)
	})
}

func TestAClientThatDoesNotReadIsNoHang(t *testing.T) {
	run(t, func(_ *testing.T, r *rig, g *end) {
		r.client.say(call)
		r.client.stall()
		g.say(`{"method":"notifications/one"}`, `{"method":"notifications/two"}`)
		time.Sleep(time.Hour)
		r.killed(0)
		r.client.discard()
	})
}

func TestAStopByForceStartsNothing(t *testing.T) {
	run(t, func(t *testing.T, r *rig, g *end) {
		r.client.say(call)
		r.stopped.Store(true)
		_ = g.Close()
		time.Sleep(time.Hour)
		r.client.heard("outcome unknown")
		if n := r.dials.Load(); n != 1 {
			t.Errorf("dialled %d times", n)
		}
	})
}
