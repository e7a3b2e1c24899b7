package stdioproxy

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/service/control"
)

// An end is the test's side of a stream: the client, or one gateway.
type end struct {
	t *testing.T
	net.Conn
	lines chan string
}

func newEnd(t *testing.T) (*end, net.Conn) {
	ours, theirs := net.Pipe()
	e := &end{t, ours, make(chan string, 100)}
	go func() {
		for reader := bufio.NewReader(ours); ; {
			line, err := reader.ReadString('\n')
			if err != nil {
				return
			}
			e.lines <- line
		}
	}()
	return e, theirs
}

func (e *end) say(lines ...string) {
	for _, line := range lines {
		_, _ = io.WriteString(e, line+"\n")
	}
	synctest.Wait()
}

// heard checks all that has come since the last time, by a part of each line.
func (e *end) heard(parts ...string) {
	e.t.Helper()
	synctest.Wait()
	var got []string
	for len(e.lines) > 0 {
		got = append(got, <-e.lines)
	}
	ok := len(got) == len(parts)
	for i := 0; ok && i < len(got); i++ {
		ok = strings.Contains(got[i], parts[i]) && json.Valid([]byte(got[i]))
	}
	if !ok {
		e.t.Fatalf("got %q, want %q", got, parts)
	}
}

type pipeConn struct {
	net.Conn
	rig *rig
}

func (c pipeConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if string(p[:n]) == "panic\n" {
		panic("as asked")
	}
	return n, err
}

func (c pipeConn) CloseWrite() error           { return c.Close() }
func (c pipeConn) Greets(context.Context) bool { return c.rig.greets.Load() }
func (c pipeConn) WasStopped() bool            { return c.rig.stopped.Load() }

func (c pipeConn) Kill() error {
	c.rig.kills.Add(1)
	return errors.New("it is not ours")
}

type rig struct {
	client                  *end
	gateways                chan *end
	dials, kills            atomic.Int32
	broken, greets, stopped atomic.Bool
	// want is part of the error that Run should end with.
	want string
}

func (r *rig) replace(old *end) *end {
	_ = old.Close()
	return <-r.gateways
}

func run(t *testing.T, test func(t *testing.T, r *rig, first *end)) {
	synctest.Test(t, func(t *testing.T) {
		client, stream := newEnd(t)
		r := &rig{client: client, gateways: make(chan *end, 100)}
		dial := func(context.Context) (Conn, control.Limits, error) {
			if r.dials.Add(1); r.broken.Load() {
				return nil, control.Limits{}, errors.New("the disk is full")
			}
			gateway, conn := newEnd(t)
			r.gateways <- gateway
			return pipeConn{conn, r}, control.Limits{MaxMessageBytes: 1000}, nil
		}
		done := make(chan error)
		go func() { done <- Run(t.Context(), pipeConn{stream, r}, stream, Options{Dial: dial, Warnf: t.Logf}) }()
		test(t, r, <-r.gateways)
		_ = client.Close()
		if err := <-done; !errors.Is(err, io.ErrClosedPipe) && !strings.Contains(fmt.Sprint(err), cmp.Or(r.want, "<nil>")) {
			t.Error(err)
		}
	})
}

const hello = `{"id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25"}}`

func TestTheSetupIsReplayedAndCallsAreNot(t *testing.T) {
	run(t, func(_ *testing.T, r *rig, g *end) {
		r.client.say(hello, `{"id":1,"method":"logging/setLevel","params":{"level":"debug"}}`,
			`{"id":2,"method":"resources/subscribe","params":{"uri":"kept"}}`,
			`{"id":3,"method":"resources/subscribe","params":{"uri":"refused"}}`,
			`{"id":4,"method":"tools/call"}`, `{"id":4,"method":"prompts/get"}`,
			`{"id":"\u0078","method":"tools/call"}`, `{"method":"notifications/cancelled","params":{"requestId":"x"}}`,
			`[{"id":5,"method":"ping"},{"id":6,"method":"tools/list"}]`)
		g.say(`{"id":0,"result":{}}`, `{"id":1,"result":{}}`, `{"id":2,"result":{}}`, `{"id":3,"error":{}}`)
		r.client.heard(`"id":0`, `"id":1`, `"id":2`, `"id":3`)
		_, _ = io.WriteString(g, `{"id":4,"result":{"cut short`)

		g = r.replace(g)
		r.client.heard(`"isError":true`, `"code":-32603,"message":"outcome unknown`, `[{"jsonrpc":"2.0","id":5,"result":{}},{`)
		var replayed struct{ ID json.RawMessage }
		_ = json.Unmarshal([]byte(<-g.lines), &replayed)
		g.heard("notifications/initialized", `"level":"debug"`, `"uri":"kept"`)
		g.say(`{"id":`+string(replayed.ID)+`,"result":{}}`, `{"id":`+string(replayed.ID)+`,"result":{}}`)
		r.client.heard("tools/list_changed", "prompts/list_changed", "resources/list_changed", `updated","params":{"uri":"kept"}`)
	})
}

func TestAnUnansweredHandshakeGoesToTheNextGateway(t *testing.T) {
	run(t, func(_ *testing.T, r *rig, g *end) {
		r.client.say(hello)
		g = r.replace(g)
		g.heard(`"id":0,"method":"initialize"`)
		r.client.heard()
	})
}

func TestALateAnswerDoesNotReachTheNextGateway(t *testing.T) {
	run(t, func(_ *testing.T, r *rig, g *end) {
		const question = `{"id":1,"method":"elicitation/create","params":{}}`
		g.say(question)
		g = r.replace(g)
		g.say(question)
		r.client.heard(`"id":1`, `"requestId":1`, `"id":2`)
		r.client.say(`{"id":1,"result":"late"}`, `{"id":2,"result":"meant"}`)
		g.heard(`{"id":1,"result":"meant"}`)

		g.say(`{"id":2,"method":"roots/list"}`, `{"method":"notifications/cancelled","params":{"requestId":2}}`)
		r.client.heard(`"id":3`, `"requestId":3`)
	})
}

func TestAListenOutlivesAStopAndStartsNothing(t *testing.T) {
	run(t, func(t *testing.T, r *rig, g *end) {
		const tag = `"_meta":{"io.modelcontextprotocol/subscriptionId":7}`
		const granted = `{"method":"notifications/subscriptions/acknowledged","params":{"notifications":{"toolsListChanged":true},` + tag + `}}`
		r.client.say(`{"id":7,"method":"subscriptions/listen","params":{}}`)
		g.say(granted, `{"id":7,"result":{}}`, strings.TrimSpace(control.StoppedNotification))
		time.Sleep(time.Hour)
		r.client.say(`{"id":8,"method":"ping"}`, `{"method":"notifications/roots/list_changed"}`)
		r.client.heard("acknowledged", `"id":8,"result":{}`)
		if n := r.dials.Load(); n != 1 {
			t.Errorf("dialled %d times", n)
		}

		r.client.say(`{"id":9,"method":"tools/call","params":{"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28"}}}`)
		g = <-r.gateways
		g.heard(`"id":7`, `"id":9`)
		g.say(granted)
		r.replace(g)
		r.client.heard(`tools/list_changed","params":{`+tag, `"resultType":"complete"`)
	})
}

func TestAGatewayThatCannotStartCausesNoStorm(t *testing.T) {
	run(t, func(t *testing.T, r *rig, g *end) {
		r.broken.Store(true)
		r.client.say(hello)
		_ = g.Close()
		time.Sleep(24 * time.Hour)
		if n := r.dials.Load(); n != 1+maxReconnects {
			t.Errorf("dialled %d times", n)
		}
		r.client.say(`{"id":1,"method":"tools/call"}`)
		r.client.heard("the disk is full", "not sent: the disk is full. Safe to retry")

		r.broken.Store(false)
		r.client.say(`{"id":2,"method":"tools/call"}`)
		(<-r.gateways).heard(`"id":2`)
	})
}

func TestAPanicInReadingIsRecovered(t *testing.T) {
	run(t, func(_ *testing.T, r *rig, g *end) {
		r.client.say(call)
		g.say("panic")
		r.client.heard("outcome unknown")
		r.client.say(call)
		(<-r.gateways).heard(call)

		r.want = "panic: as asked"
		r.client.say("panic")
		r.client.heard("outcome unknown")
	})
}

func TestLongLines(t *testing.T) {
	run(t, func(_ *testing.T, r *rig, g *end) {
		long := `"` + strings.Repeat("x", 300_000) + `"`
		r.client.say(`{"id":1,"method":"tools/call","params":` + long + `}`)
		g.heard()
		g.say(`{"id":2,"result":` + long + `}`)
		r.client.heard(`"id":1,"error":{"code":-32600`, long)
	})
}

func FuzzClientState(f *testing.F) {
	for _, seed := range []string{hello, `[{"id":1,"method":"tools/call"},{"id":1,"result":1},3]`, `[]`, `{"id":"\ud800","method":"subscriptions/listen"}`, `[{`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		c := newClientState("ours")
		if passed := c.fromClient(line); passed != nil && json.Valid(line) && !json.Valid(passed) {
			t.Errorf("passed on %q", passed)
		}
		for answer := range strings.Lines(string(c.failOpen(notSent(io.EOF), func(*request) bool { return false }))) {
			if !json.Valid([]byte(answer)) {
				t.Errorf("answered %q", answer)
			}
		}
	})
}
