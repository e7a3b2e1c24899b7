package gateway_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/gateway"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/internal/service/samples"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv"
)

func TestPageInChromium(t *testing.T) {
	v := testenv.Visitor{T: t, Tab: testenv.Chromium(t)}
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

	v.Do(chromedp.EmulateViewport(1300, 900), chromedp.Navigate(site.URL), chromedp.SendKeys(chromedp.CSS("#token"), token+"\r"))
	v.Sees("#refused", "not this gateway's admin token")
	v.Do(chromedp.SendKeys(chromedp.CSS("#token"), adminToken+"\r"))
	v.Await(`document.querySelectorAll("#rows a").length == 1000`)

	t.Log("a problem is explained")
	v.Do(chromedp.Click(chromedp.CSS(`#rows a[href$="=broken"]`)))
	v.Sees("#error", "hermes-mcp-no-such-command")
	v.Sees("#next", "Next: ")

	t.Log("the keyboard filters and chooses, and markup stays text")
	// chromedp types a character even when its keydown is cancelled.
	v.Do(chromedp.KeyEvent("/\bready"))
	v.Await(`document.querySelectorAll("#rows a").length == 1`)
	v.Do(chromedp.KeyEvent("\t\t\r"))
	v.Sees("#tools", markup("name"))
	v.Sees("#tools", markup("description"))
	v.Sees("#stderr", markup("stderr"))
	v.Sees("#events", markup("stderr"))
	v.Await(`!window.ran && !document.querySelector(".injected, main img")`)
	v.Await(`document.querySelectorAll("#timeline [data-state=ready]").length == 2`)

	t.Log("the button restarts the server")
	before := sys.Status()[0].PID
	v.Do(chromedp.Click(chromedp.CSS("#restart")), chromedp.Click(chromedp.CSS("#proceed")))
	v.Await(`document.querySelectorAll("#timeline [data-state=ready]").length == 3`)
	if after := sys.Status()[0].PID; after == before {
		t.Errorf("the process is still %d", after)
	}

	t.Log("the page outlives the gateway")
	away.Store(true)
	v.Sees("#offline", "does not answer")
	away.Store(false)
	v.Sees("#link", "live")

	t.Log("it fits a phone, and a reload keeps the place")
	v.Do(chromedp.EmulateViewport(360, 740), chromedp.Reload())
	v.Sees("#stderr", markup("stderr"))
	v.Await(`document.documentElement.scrollWidth <= 360`)
	v.Do(chromedp.Click(chromedp.CSS("#back")))
	v.Sees("#rows", "spare-997")
	v.Await(`document.documentElement.scrollWidth <= 360`)

	v.Do(chromedp.Click(chromedp.CSS("#sign-out")))
	v.Await(`sessionStorage.length + localStorage.length == 0 && !document.body.textContent.includes("spare-")`)
}
