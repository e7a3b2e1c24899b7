//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/hermes-mcp/hermes-mcp/integration/faults"
)

// A scenario puts a gateway through one fault. It returns what it measured, or calls failf.
type scenario struct {
	name string
	run  func(*rig) string
}

var scenarios = []scenario{
	{"plain", tolerates()},
	{"junk-on-stdout", tolerates("banner", "noise")},
	{"stderr-flood", tolerates("stderr-flood")},
	{"killed-while-idle", killedWhileIdle},
	{"dies-mid-call", diesMidCall},
	{"wedged", wedged},
	{"flapping", flapping},
	{"mute-neighbours", neighbours("mute", 10)},
	{"endless-pages-neighbour", neighbours("endless-pages", 1)},
	{"gateway-sigterm", gatewayGets(syscall.SIGTERM, "ignore-term", "ignore-eof", "grandchild")},
	{"gateway-sigkill", gatewayGets(syscall.SIGKILL, "ignore-term", "ignore-eof", "grandchild")},
	{"grandchild-of-crashed", grandchildOfCrashed},
	{"pagination", pagination},
	{"list-changed", listChanged},
	{"odd-tool-names", oddToolNames},
	{"exact-payloads", exactPayloads},
	{"multiline-arguments", multilineArguments},
	{"big-result", bigResult},
	{"cancellation", cancellation},
	{"progress", progress},
	{"elicitation", elicitation},
	{"secret-in-environment", secretInEnvironment},
	{"remote-session-expires", remoteSessionExpires},
	{"remote-starts-late", remoteStartsLate},
	{"remote-drops-mid-call", remoteDropsMidCall},
}

// tolerates: a server with these faults is used as if it had none.
func tolerates(faultTexts ...string) func(*rig) string {
	return func(r *rig) string {
		r.stdio("a", faultTexts...)
		r.start()
		echo := r.tool("a_echo")
		for i := range 5 {
			args := fmt.Sprintf(`{"n":%d}`, i)
			if got := r.mustCall(echo, args); got != args {
				failf("sent %s, the server saw %s", args, got)
			}
		}
		return ""
	}
}

// The first call after a server was killed succeeds: nothing was in flight, so nothing is at risk.
func killedWhileIdle(r *rig) string {
	r.stdio("a")
	r.start()
	name := r.tool("a_pid")
	pid, err := strconv.Atoi(r.mustCall(name, `{}`))
	check(err, "reading the pid")
	check(syscall.Kill(pid, syscall.SIGKILL), "killing the server")
	time.Sleep(50 * time.Millisecond)
	begin := time.Now()
	r.mustCall(name, `{}`)
	return fmt.Sprint("answered in ", time.Since(begin).Round(time.Millisecond))
}

// A call whose server dies fails at once, is not run a second time, and the server comes back.
func diesMidCall(r *rig) string {
	r.stdio("a")
	r.start()
	die, echo := r.tool("a_die"), r.tool("a_echo")
	r.mustCall(echo, `{}`)
	begin := time.Now()
	if _, err := r.client.call(5*time.Second, die, `{}`); err == nil {
		failf("the call reported success")
	}
	if took := time.Since(begin); took > 2*time.Second {
		failf("the caller waited %v", took.Round(time.Second))
	}
	back := r.works(10*time.Second, echo)
	if n := r.ledger("a").Count(faults.Effect); n != 1 {
		failf("the call ran %d times", n)
	}
	return fmt.Sprint("back in ", back)
}

// A server that stops reading is replaced after a call to it times out.
func wedged(r *rig) string {
	r.stdio("a").timeout = 2
	r.start()
	wedge, echo := r.tool("a_wedge"), r.tool("a_echo")
	_, _ = r.client.call(4*time.Second, wedge, `{}`)
	return fmt.Sprint("back in ", r.works(20*time.Second, echo))
}

// A server that dies after every handshake is retried, but callers cannot cause a restart storm.
func flapping(r *rig) string {
	r.stdio("a")
	r.stdio("b", "flap")
	r.start()
	echo := r.tool("a_echo")
	for end := time.Now().Add(12 * time.Second); time.Now().Before(end); time.Sleep(50 * time.Millisecond) {
		_, _ = r.client.call(200*time.Millisecond, strings.NewReplacer("a_", "b_", "a-", "b-").Replace(echo), `{}`)
		r.mustCall(echo, `{}`)
	}
	starts := r.ledger("b").Count(faults.Started)
	if starts < 2 || starts > 8 {
		failf("started %d times in 12 s, want 2 to 8", starts)
	}
	return fmt.Sprint(starts, " starts in 12 s")
}

// neighbours: servers with this fault, listed first, do not keep a healthy one from its users.
func neighbours(fault string, count int) func(*rig) string {
	return func(r *rig) string {
		for i := range count {
			r.stdio(fmt.Sprint(i, "b"), fault)
		}
		r.stdio("a")
		r.start()
		r.mustCall(r.tool("a_echo"), `{}`)
		took := time.Since(r.started).Round(time.Millisecond)
		if took > 12*time.Second {
			failf("the healthy server was usable only after %v", took)
		}
		return fmt.Sprint("usable after ", took)
	}
}

// gatewayGets: however the gateway ends, nothing that it started outlives it.
func gatewayGets(signal syscall.Signal, faultTexts ...string) func(*rig) string {
	return func(r *rig) string {
		r.stdio("a", faultTexts...)
		r.start()
		r.mustCall(r.tool("a_echo"), `{}`)
		check(r.gateway.Process.Signal(signal), "signalling the gateway")
		return fmt.Sprint("all gone in ", r.leavesNothing(8*time.Second))
	}
}

func grandchildOfCrashed(r *rig) string {
	r.stdio("a", "grandchild")
	r.start()
	die := r.tool("a_die")
	spawned := r.ledger("a").Of(faults.Spawned)
	if len(spawned) == 0 {
		failf("the server started no child")
	}
	_, _ = r.client.call(2*time.Second, die, `{}`)
	return fmt.Sprint("gone in ", r.within(8*time.Second, "the crashed server's child is gone", func() error {
		if _, alive := readProcess(spawned[0].PID); alive {
			return errors.New("still running")
		}
		return nil
	}))
}

func pagination(r *rig) string {
	r.stdio("a", "endless-pages:count=4,text=a_")
	r.start()
	r.mustCall(r.tool("a_page4"), `{}`)
	return ""
}

func listChanged(r *rig) string {
	r.stdio("a")
	r.start()
	r.mustCall(r.tool("a_grow"), `{}`)
	r.mustCall(r.find(3*time.Second, "a_grown"), `{}`)
	return ""
}

// Every tool gets a name that model providers accept, and each name reaches its own tool.
func oddToolNames(r *rig) string {
	long := strings.Repeat("long_", 20)
	oddNames := []string{"get-item", "get_item", "get.item", "files/read", long + "one", long + "two"}
	r.stdio("a").addTools(oddNames)
	r.start()
	acceptable := regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)
	for _, original := range oddNames {
		name := r.tool(original)
		if !acceptable.MatchString(name) {
			failf("providers refuse the name %.70q", name)
		}
		if got := r.mustCall(name, `{}`); got != "called "+original {
			failf("%s reached %q", name, got)
		}
	}
	return ""
}

// Large integers, long decimals and fields from a later revision pass through untouched.
func exactPayloads(r *rig) string {
	r.stdio("a")
	r.start()
	const id, amount = "9007199254740993", "0.10000000000000000001"
	if got := r.mustCall(r.tool("a_echo"), `{"id":`+id+`,"amount":`+amount+`}`); !strings.Contains(got, id) || !strings.Contains(got, amount) {
		failf("the server saw %s", got)
	}
	sent := `{"content":[{"type":"text","text":"x","later":"kept-1"}],"structuredContent":{"id":` + id + `},"later":"kept-2"}`
	got, err := r.client.request(r.ctx, "tools/call", `{"name":`+quote(r.tool("a_raw"))+`,"arguments":{"result":`+quote(sent)+`}}`)
	check(err, "calling")
	for _, want := range []string{id, "kept-1", "kept-2"} {
		if !strings.Contains(string(got), want) {
			failf("the result lost %s", want)
		}
	}
	return ""
}

// Arguments spread over lines stay one message, even when one line reads as a request.
func multilineArguments(r *rig) string {
	r.stdio("a")
	r.start()
	inner := `{"jsonrpc":"2.0","id":99,"method":"tools/call","params":{"name":"a_die"}}`
	got, err := r.client.call(3*time.Second, r.tool("a_echo"), "{\r\n\"example\":\n"+inner+"\n}")
	if r.ledger("a").Count(faults.Effect) > 0 {
		failf("a line of the arguments ran as a call")
	}
	check(err, "calling")
	if !strings.Contains(got, "a_die") {
		failf("the server saw %s", got)
	}
	return ""
}

func bigResult(r *rig) string {
	r.stdio("a")
	r.start()
	const size = 20 << 20
	if got := r.mustCall(r.tool("a_blob"), fmt.Sprintf(`{"bytes":%d}`, size)); len(got) != size {
		failf("got %d of %d bytes", len(got), size)
	}
	return ""
}

func cancellation(r *rig) string {
	r.stdio("a")
	r.start()
	sleep := r.tool("a_sleep")
	id := r.client.lastID.Load() + 1
	go func() { _, _ = r.client.call(10*time.Second, sleep, `{"ms":8000,"ignore_cancel":true}`) }()
	r.recorded(3*time.Second, "a", faults.Called)
	check(r.client.send(r.ctx, fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%d}}`, id)), "cancelling")
	r.recorded(2*time.Second, "a", faults.Cancelled)
	return ""
}

func progress(r *rig) string {
	r.stdio("a")
	r.start()
	name := r.tool("a_sleep")
	ctx, cancel := context.WithTimeout(r.ctx, 5*time.Second)
	defer cancel()
	_, err := r.client.request(ctx, "tools/call", `{"name":`+quote(name)+`,"arguments":{"ms":300},"_meta":{"progressToken":"p1"}}`)
	check(err, "calling")
	if r.client.progress.Load() == 0 {
		failf("no progress reached the caller")
	}
	return ""
}

func elicitation(r *rig) string {
	r.stdio("a")
	r.start()
	if got := r.mustCall(r.tool("a_ask"), `{}`); !strings.Contains(got, r.client.colour) {
		failf("the server got %.120s", got)
	}
	return ""
}

func secretInEnvironment(r *rig) string {
	r.env = []string{"OPENAI_API_KEY=not-for-servers"}
	r.stdio("a")
	r.start()
	if got := r.mustCall(r.tool("a_env"), `{"name":"OPENAI_API_KEY"}`); got != "value=" {
		failf("the server read the gateway's key")
	}
	return ""
}

// A 404 means that the server did not run the call, so the caller need not see it.
func remoteSessionExpires(r *rig) string {
	backend := r.remote("a")
	backend.up()
	r.start()
	echo := r.tool("a_echo")
	for range 3 {
		r.mustCall(echo, `{}`)
		backend.inject("expire-session:method=*,times=1")
	}
	r.mustCall(echo, `{}`)
	return ""
}

func remoteStartsLate(r *rig) string {
	backend := r.remote("a")
	r.stdio("b")
	r.start()
	r.tool("b_echo")
	time.Sleep(time.Second)
	backend.up()
	begin := time.Now()
	r.mustCall(r.tool("a_echo"), `{}`)
	return fmt.Sprint("found after ", time.Since(begin).Round(time.Millisecond))
}

// A call that may have had its effect is reported as failed and never sent again.
func remoteDropsMidCall(r *rig) string {
	backend := r.remote("a")
	backend.inject("reset-after:tool=a_effect")
	backend.up()
	r.start()
	effect, echo := r.tool("a_effect"), r.tool("a_echo")
	r.mustCall(echo, `{}`)
	begin := time.Now()
	if _, err := r.client.call(8*time.Second, effect, `{"text":"transfer"}`); err == nil {
		failf("the call reported success")
	}
	if took := time.Since(begin); took > 5*time.Second {
		failf("the caller waited %v", took.Round(time.Second))
	}
	back := r.works(10*time.Second, echo)
	if n := r.ledger("a").Count(faults.Effect); n != 1 {
		failf("the call ran %d times", n)
	}
	return fmt.Sprint("back in ", back)
}
