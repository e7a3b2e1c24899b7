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

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/gateway"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/internal/service/samples"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

// A visitor is a person with a browser.
type visitor struct {
	t   *testing.T
	tab context.Context
}

func (v visitor) do(steps ...chromedp.Action[chromedp.Void]) {
	v.t.Helper()
	must(v.t, chromedp.Do(v.tab, steps...))
}

// await waits for a JavaScript condition. It polls from outside, since the page's
// policy forbids the eval that chromedp.Poll uses.
func (v visitor) await(condition string) {
	v.t.Helper()
	for end := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		met, err := chromedp.Run(v.tab, chromedp.Evaluate[bool]("Boolean("+condition+")"))
		if met {
			return
		}
		if time.Now().After(end) || v.tab.Err() != nil {
			text, _ := chromedp.Run(v.tab, chromedp.Evaluate[string]("document.body.innerText"))
			v.t.Fatalf("gave up waiting for %s (%v); the page says:\n%.2000s", condition, err, text)
		}
	}
}

func (v visitor) sees(selector, text string) {
	v.t.Helper()
	v.await(fmt.Sprintf("(e => e?.checkVisibility() && e.textContent.includes(%s))(document.querySelector(%q))", jsonrpc.Quote(text), selector))
}

func TestPageInChromium(t *testing.T) {
	v := visitor{t, testenv.Chromium(t)}
	markup := func(place string) string {
		return `<img src=x onerror="window.ran=1"><b class="injected">` + place + `</b>`
	}
	entry, err := samples.Server(faults.Script{
		Name:     "a",
		Tools:    []string{"echo"},
		RawTools: []string{fmt.Sprintf(`{"name":%q,"description":%q,"inputSchema":{"type":"object"}}`, markup("name"), markup("description"))},
		Faults:   []faults.Fault{{Kind: faults.CrashBefore, Text: markup("stderr")}},
	})
	must(t, err)
	cfg := &config.Config{Servers: []config.Server{entry, {Name: "broken", Command: "hermes-mcp-no-such-command"}}}
	for i := range 998 {
		cfg.Servers = append(cfg.Servers, config.Server{Name: fmt.Sprint("spare-", i), Command: "x", Disabled: true})
	}
	sys, err := actors.Start(t.Context(), cfg, actors.Options{Gateway: true})
	must(t, err)
	defer sys.Close()
	gw := gateway.New(sys, gateway.Options{AdminToken: adminToken, Tokens: []config.Token{{Secret: token}}})
	defer func() { _ = gw.Shutdown(t.Context()) }()
	var away atomic.Bool
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.RequestURI+r.Referer()+r.Header.Get("Cookie"), adminToken) {
			t.Errorf("the token is in a URL or a cookie of %s", r.URL.Path)
		}
		if away.Load() {
			panic(http.ErrAbortHandler)
		}
		gw.ServeHTTP(w, r)
	}))
	defer site.Close()
	if _, err := sys.Call(t.Context(), "a__echo", nil); err == nil {
		t.Fatal("the server did not crash")
	}

	v.do(chromedp.EmulateViewport(1300, 900), chromedp.Navigate(site.URL), chromedp.SendKeys(chromedp.CSS("#token"), token+"\r"))
	v.sees("#refused", "not this gateway's admin token")
	v.do(chromedp.SendKeys(chromedp.CSS("#token"), adminToken+"\r"))
	v.await(`document.querySelectorAll("#rows a").length == 1000`)

	t.Log("a problem is explained")
	v.do(chromedp.Click(chromedp.CSS(`#rows a[href$="=broken"]`)))
	v.sees("#error", "hermes-mcp-no-such-command")
	v.sees("#next", "Next: ")

	t.Log("the keyboard filters and chooses, and markup stays text")
	// chromedp types a character even when its keydown is cancelled.
	v.do(chromedp.KeyEvent("/\bready"))
	v.await(`document.querySelectorAll("#rows a").length == 1`)
	v.do(chromedp.KeyEvent("\t\t\r"))
	v.sees("#tools", markup("name"))
	v.sees("#tools", markup("description"))
	v.sees("#stderr", markup("stderr"))
	v.sees("#events", markup("stderr"))
	v.await(`!window.ran && !document.querySelector(".injected, main img")`)
	v.await(`document.querySelectorAll("#timeline [data-state=ready]").length == 2`)

	t.Log("the button restarts the server")
	before := sys.Status()[0].PID
	v.do(chromedp.Click(chromedp.CSS("#restart")), chromedp.Click(chromedp.CSS("#proceed")))
	v.await(`document.querySelectorAll("#timeline [data-state=ready]").length == 3`)
	if after := sys.Status()[0].PID; after == before {
		t.Errorf("the process is still %d", after)
	}

	t.Log("the page outlives the gateway")
	away.Store(true)
	v.sees("#offline", "does not answer")
	away.Store(false)
	v.sees("#link", "live")

	t.Log("it fits a phone, and a reload keeps the place")
	v.do(chromedp.EmulateViewport(360, 740), chromedp.Reload())
	v.sees("#stderr", markup("stderr"))
	v.await(`document.documentElement.scrollWidth <= 360`)
	v.do(chromedp.Click(chromedp.CSS("#back")))
	v.sees("#rows", "spare-997")
	v.await(`document.documentElement.scrollWidth <= 360`)

	v.do(chromedp.Click(chromedp.CSS("#sign-out")))
	v.await(`sessionStorage.length + localStorage.length == 0 && !document.body.textContent.includes("spare-")`)
}
