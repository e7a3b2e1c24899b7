//go:build unix

package gateway_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/gateway"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/internal/service/samples"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A visit is a person who is signed in to the page of a System with real processes.
type visit struct {
	testenv.Visitor
	t   *testing.T
	sys *actors.System
	// away fails every request, and mute leaves a restart unanswered once it is done.
	away, mute atomic.Bool
	// polls counts the requests for a server's detail.
	polls atomic.Int64
}

// newVisit opens the first of the servers.
func newVisit(tab context.Context, t *testing.T, servers ...config.Server) *visit {
	sys, err := actors.Start(t.Context(), &config.Config{Servers: servers}, actors.Options{Gateway: true, History: "host", StateDir: t.TempDir()})
	must(t, err)
	v := &visit{Visitor: testenv.Visitor{T: t, Tab: tab}, t: t, sys: sys}
	gw := gateway.New(sys, gateway.Options{AdminToken: adminToken})
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case v.away.Load():
			panic(http.ErrAbortHandler)
		case v.mute.Load() && r.Method == http.MethodPost:
			gw.ServeHTTP(httptest.NewRecorder(), r)
			<-r.Context().Done()
			return
		case r.URL.Path == "/api/server":
			v.polls.Add(1)
		}
		gw.ServeHTTP(w, r)
	}))
	t.Cleanup(func() {
		v.Do(chromedp.Navigate("about:blank"))
		site.Close()
		must(t, gw.Shutdown(context.Background()))
		must(t, sys.Close())
	})
	must(t, sys.WaitReady(t.Context()))
	v.Do(chromedp.EmulateViewport(1300, 1000), chromedp.Navigate(site.URL+"#profile=default&server="+servers[0].Name))
	v.Type("#token", adminToken+"\r")
	v.Sees("#name", servers[0].Name)
	return v
}

// sample returns a server. A shell runs the commands in before, and then becomes that server.
func sample(t *testing.T, name, before string) config.Server {
	entry, err := samples.Server(faults.Script{Name: name})
	must(t, err)
	entry.Command, entry.Args = "sh", append([]string{"-c", before + "\n" + `exec "$0" "$@"`, entry.Command}, entry.Args...)
	return entry
}

func (v *visit) call(caller, name, arguments string) {
	_, _ = v.sys.Do(v.t.Context(), messages.Request{Name: name, Arguments: []byte(arguments), Caller: messages.Caller{ID: caller}})
}

func (v *visit) apply(servers ...config.Server) {
	must(v.t, v.sys.Apply(v.t.Context(), &config.Config{Servers: servers}))
}

// awaitRefresh returns when the page has drawn what it asked for after now.
func (v *visit) awaitRefresh() {
	for from := v.polls.Load(); v.polls.Load() < from+2 && v.Tab.Err() == nil; {
		time.Sleep(20 * time.Millisecond)
	}
}

// isWhole is true if an element clips none of its text.
func isWhole(selector string) string {
	return fmt.Sprintf("(e => e.scrollHeight <= e.clientHeight && e.scrollWidth <= e.clientWidth)(document.querySelector(%q))", selector)
}

func TestPageKeepsUpWithTheSystem(t *testing.T) {
	if testing.Short() {
		t.Skip("starts a browser")
	}
	t.Parallel()
	tab := testenv.Chromium(t)
	t.Run("one excluded tool in place of another", func(t *testing.T) {
		a := sample(t, "a", "")
		a.Tools.Exclude = []string{"echo"}
		v := newVisit(tab, t, a)
		v.Sees("#tools", "a__pid")
		a.Tools.Exclude = []string{"pid"}
		v.apply(a)
		v.Sees("#tools", "a__echo")
		v.Lacks("#tools", "a__pid")
	})
	t.Run("instances have their own stderr, and their calls stay in the total", func(t *testing.T) {
		a := sample(t, "a", `echo "I am $$." >&2`)
		a.Share = config.ShareClient
		v := newVisit(tab, t, a)
		v.call("ada", "a__echo", "{}")
		v.call("bob", "a__echo", "{}")
		for i, s := range v.sys.Status()[1:] {
			v.Click(fmt.Sprintf(`#rows a[href$="%s"]`, []string{"ada", "bob"}[i]))
			v.Await(fmt.Sprintf(`document.querySelector("#stderr").textContent == "I am %d."`, s.PID))
		}
		v.Sees("#summary", "Calls2")
		v.sys.Release("bob")
		v.Sees("#gone", "This instance of a was stopped or removed")
		v.Sees("#summary", "Calls2")
	})
	t.Run("the open server is removed", func(t *testing.T) {
		a, b := sample(t, "a", ""), sample(t, "b", "")
		v := newVisit(tab, t, b, a)
		v.apply(a)
		v.Sees("#gone", "b was stopped or removed")
		equal(t, v.Eval(`[document.querySelector("#name").textContent, document.querySelector("#restart").disabled]`), "b,true")
		v.apply(a, b)
		v.Await(`document.querySelector("#gone").hidden && !document.querySelector("#restart").disabled`)
	})
	t.Run("a shutdown", func(t *testing.T) {
		v := newVisit(tab, t, sample(t, "a", ""), sample(t, "b", ""))
		v.Sees("#summary", "Available2 of 2")
		must(t, v.sys.Close())
		v.Sees("#summary", "Available0 of 2")
		v.Sees("#notices", "Shutting down")
	})
	t.Run("failures and a breaker", func(t *testing.T) {
		a := sample(t, "a", "")
		a.Policy.BreakerThreshold, a.Policy.BreakerCooldown = 1, time.Hour
		v := newVisit(tab, t, a)
		v.call("", "a__fail", "{}")
		v.Sees("#figures", "Failures1 (1 from tools)", "Average latency")
		v.call("", "a__die", "{}")
		v.Sees("#waits", "The breaker is open for die", "crashed its server", "refused for 59 min more")
		v.Sees("#rows", "breaker open for die")
	})
	t.Run("replicas, and a replacement that waits", func(t *testing.T) {
		a := sample(t, "a", "")
		a.Policy.Replicas, a.Policy.ReplaceWait = 2, time.Hour
		v := newVisit(tab, t, a)
		go v.call("ada", "a__sleep", `{"ms":600000}`)
		go v.call("bob", "a__sleep", `{"ms":600000}`)
		v.Sees("#figures", "In flight2")
		v.Sees("#facts", "2 replicas")
		a.Args = append(a.Args[:1:1], append([]string{": changed;" + a.Args[1]}, a.Args[2:]...)...)
		v.apply(a)
		v.Sees("#waits", "Replacing", "changed", "It waits for sleep of ")
	})
}

func TestPageCanBeReadAndUsed(t *testing.T) {
	if testing.Short() {
		t.Skip("starts a browser")
	}
	t.Parallel()
	tab := testenv.Chromium(t)
	t.Run("a restart gets no answer, and the gateway goes away", func(t *testing.T) {
		v := newVisit(tab, t, sample(t, "a", ""))
		v.mute.Store(true)
		v.Click("#restart")
		v.Click("#proceed")
		v.Sees(`#outcome:not([data-tone="bad"])`, "a has restarted")
		v.Sees("#events", "restarted on request")
		v.away.Store(true)
		v.Await(`document.querySelector("#restart").disabled`)
		v.away.Store(false)
		v.Await(`!document.querySelector("#restart").disabled`)
	})
	t.Run("a traceback", func(t *testing.T) {
		frame := `  File "` + strings.Repeat("/site-packages", 16) + `/server.py", line 1`
		a := sample(t, "a", fmt.Sprintf("for i in $(seq 30); do echo '%s' >&2; done; echo 'KeyError: TOKEN' >&2; exit 1", frame))
		a.Policy.ConnectRetries = config.Off
		v := newVisit(tab, t, a)
		v.Sees("#long-error")
		for _, selector := range []string{"#rows small", "#error", "#events .cause", "#call-list .what"} {
			v.Sees(selector, "KeyError: TOKEN")
			equal(t, v.Eval(isWhole(selector)), "true")
		}
		equal(t, v.Eval(`document.querySelector("#next").getBoundingClientRect().bottom < innerHeight`), "true")
		v.Click("#long-error summary")
		v.Sees("#whole-error", "server.py", "KeyError: TOKEN")
		v.Sees("#stderr", "KeyError: TOKEN")
		v.Await(`(e => e.scrollTop > 0 && e.scrollHeight - e.scrollTop - e.clientHeight < 2)(document.querySelector("#stderr"))`)
	})
	t.Run("busy stderr", func(t *testing.T) {
		v := newVisit(tab, t, sample(t, "a", `(for i in $(seq 1000); do seq -f "line $i.%g" 100; sleep 0.2; done) >&2 </dev/null &`))
		const text = `document.querySelector("#stderr").textContent`
		v.Await(text + `.split("\n").length == 200`)
		read := v.Eval(`(document.querySelector("#stderr").scrollTop = 100, ` + text + ")")
		v.Sees("#follow", "Paused")
		v.awaitRefresh()
		equal(t, v.Eval(text), read)
		v.Click("#follow")
		v.Await(fmt.Sprintf("%s != %q", text, read))
	})
	t.Run("Restart is one Tab from any row", func(t *testing.T) {
		servers := []config.Server{sample(t, "a", "")}
		for i := range 39 {
			servers = append(servers, config.Server{Name: fmt.Sprint("spare-", i), Command: "hermes-mcp-no-such-command"})
		}
		v := newVisit(tab, t, servers...)
		v.Type("#filter", kb.ArrowDown)
		v.Do(chromedp.KeyEvent(kb.ArrowDown + "\r"))
		v.Sees("#name", "spare-0")
		v.Do(chromedp.KeyEvent("\t"))
		equal(t, v.Eval("document.activeElement.id"), "restart")
	})
	t.Run("calls", func(t *testing.T) {
		a := sample(t, "a", "")
		a.Policy.HistoryArguments = config.Yes
		v := newVisit(tab, t, a)
		v.Sees("#call-note", "No calls yet")
		v.call("ada", "a__echo", `{"n":9007199254740993}`)
		v.call("bob", "a__error", `{"text":"<b class=injected>no</b>"}`)
		v.Sees("#call-list li:first-child", "host", "error", "rejected", "<b class=injected>no</b>")
		v.Click(`#views [href="#calls"]`)
		v.Click("#failed")
		v.Lacks("#call-list", "echo")
		v.Click("#failed")
		v.Type("#call-filter", "ADA")
		v.Lacks("#call-list", "rejected")
		v.Click("#call-list summary")
		v.Sees("#call-list [open]", "In the queue", "9007199254740993")
		v.Sees("#paused", "Paused")
		v.call("ada", "a__pid", "{}")
		v.Click("#call-list summary")
		v.Sees("#call-list li:first-child", "pid")
		v.Await(`!document.querySelector(".injected")`)
	})
	t.Run("the search for tools", func(t *testing.T) {
		long := strings.Repeat("It looks. ", 500) + "The very end."
		b, err := samples.Server(faults.Script{Name: "b", Tools: []string{"echo"}, RawTools: []string{
			`{"name":"find.note","description":"` + long + `","inputSchema":{"type":"object","required":["q"],
				"properties":{"q":{"type":"string","description":"A haystack's needle"},"limit":{"type":"integer","default":5}}}}`,
		}})
		must(t, err)
		v := newVisit(tab, t, sample(t, "a", ""), b)
		v.Click(`#views [href="#tools"]`)
		v.Sees("#found", "a__echo", "b__echo")
		v.Type("#search", "NEEDLE looks")
		v.Lacks("#found", "echo")
		v.Sees("#found", "b__find_note", "find.note", long, "q: string", "A haystack's needle", "limit?: integer = 5")
		v.Click("#found a")
		v.Sees("#name", "b")
	})
}
