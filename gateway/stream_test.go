package gateway_test

import (
	"bytes"
	"fmt"
	"io"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hermes-mcp/hermes-mcp/gateway"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv/jsontest"
)

func TestPipedRequestsRunInOrderAndFinishAfterEOF(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, server("a", legacy, "latency:delay=10ms"))
		script := bytes.NewBufferString("\ufeff" + initialize + "\r\n\n")
		for i := range 200 {
			fmt.Fprintf(script, `{"id":"%d","method":"tools/call","params":{"name":"a__counter"}}`+"\n", i+1)
		}
		var out bytes.Buffer
		equal(t, r.gw.ServeStream(t.Context(), strings.NewReader(strings.TrimSpace(script.String())), &out, gateway.Scope{}), nil)
		lines := strings.Split(strings.TrimSpace(out.String()), "\n")
		equal(t, len(lines), 201)
		contains(t, lines[0], "protocolVersion")
		for _, line := range lines[1:] {
			equal(t, jsontest.Get(line, "result.content.0.text").Str, jsontest.Get(line, "id").Str)
		}
	})
}

func TestEOFBoundsRunningCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newRig(t, server("a", legacy)).join(kind{"stream", legacy})
		p.start("tools/call", call("a__sleep", `{"ms":100000}`))
		begin := time.Now()
		p.stdin.Close()
		equal(t, p.response().Get("result.isError").Bool(), true)
		equal(t, <-p.ended, nil)
		equal(t, time.Since(begin), 10*time.Second)
	})
}

func TestAStreamThatNeverReadsIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, server("a", legacy))
		requests, stdin := io.Pipe()
		stdout, replies := io.Pipe()
		defer requests.Close()
		defer stdout.Close()
		written := make(chan struct{})
		go func() {
			defer close(written)
			_, _ = io.WriteString(stdin, strings.Repeat(ping+"\n", 5000))
		}()
		ended := make(chan error)
		go func() { ended <- r.gw.ServeStream(t.Context(), requests, replies, gateway.Scope{}) }()
		<-written
		equal(t, r.join(kind{"stream", legacy}).call("a__echo", "{}"), "{}")
		contains(t, fmt.Sprint(<-ended), "read nothing for 30s")
	})
}

func TestAFloodIsAnsweredInFull(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newRig(t, server("a", legacy)).join(kind{"stream", legacy})
		const n = 1500
		for range n {
			p.start("tools/call", call("a__sleep", `{"ms":1}`))
		}
		answered, refused := map[string]bool{}, 0
		for range n {
			m := p.response()
			answered[m.Get("id").Raw] = true
			if strings.Contains(m.Raw, "busy, not sent") {
				refused++
			}
		}
		equal(t, len(answered), n)
		equal(t, refused > 0, true)
	})
}

func TestAnUnknownScopeIsAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, server("a", legacy))
		for _, scope := range []gateway.Scope{{Profile: "nothing"}, {Server: "nothing"}} {
			contains(t, fmt.Sprint(r.gw.ServeStream(t.Context(), strings.NewReader(""), io.Discard, scope)), strconv.Quote("nothing"))
		}
	})
}

func TestShutdown(t *testing.T) {
	eachClient(t, func(t *testing.T, k kind) {
		r := newRig(t, server("quick", legacy), server("slow", legacy), server("asks", legacy))
		quick, slow, asked, late := r.join(k), r.join(k), r.join(k), r.join(k)
		late.listen()
		quick.start("tools/call", call("quick__sleep", `{"ms":3000}`))
		slow.start("tools/call", call("slow__sleep", `{"ms":100000}`))
		asked.start("tools/call", call("asks__ask", "{}"))
		synctest.Wait()
		begin, ended := time.Now(), make(chan error)
		go func() { ended <- r.gw.Shutdown(t.Context()) }()

		if listens := late.news(""); k.revision == modern {
			equal(t, len(listens), 1)
		}
		contains(t, late.request("tools/call", call("quick__effect", "{}")).Get("error.message").Str, "shutting down")
		m := asked.response()
		if k.revision == modern {
			m = asked.once("tools/call", asked.retry(call("asks__ask", "{}"), m))
		}
		contains(t, m.Raw, "teal")
		equal(t, quick.response().Get("result.content.0.text").Str, "slept")
		contains(t, slow.response().Raw, `"isError":true`, "shutting down", "not safe")
		contains(t, fmt.Sprint(<-ended), "still running")
		equal(t, time.Since(begin), 10*time.Second)
		equal(t, r.count("quick", faults.Effect), 0)
		if k.transport == "stream" {
			equal(t, <-late.ended, nil)
		}
	})
}

func TestTheCallsOfAClientThatHasDiedAreNotDrained(t *testing.T) {
	bubble(t, "stream", func(t *testing.T) {
		r := newRig(t, server("a", legacy))
		other := r.join(kind{"stream", legacy})
		other.call("a__echo", "{}")
		var requests strings.Builder
		for range 20 {
			requests.WriteString(other.encode("1", "tools/call", call("a__sleep", `{"ms":1000}`)) + "\n")
		}
		stdout, replies := io.Pipe()
		stdout.Close()
		began := time.Now()
		_ = r.gw.ServeStream(t.Context(), strings.NewReader(requests.String()), replies, gateway.Scope{})
		equal(t, time.Since(began), time.Second)
	})
}
