//go:build unix

package main

import (
	"bufio"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/internal/auth/oauth/oauthtest"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv"
)

// startUI returns a function that waits for the next link that `ui` prints.
func (d *testHome) startUI() (nextLink func() string) {
	cmd := d.command("ui", "--no-browser")
	out, err := cmd.StdoutPipe()
	d.must(err)
	cmd.Stderr = cmd.Stdout
	d.must(cmd.Start())
	d.t.Cleanup(func() {
		d.must(cmd.Process.Signal(os.Interrupt))
		d.must(cmd.Wait())
	})
	lines, link := bufio.NewScanner(out), regexp.MustCompile(`http://127\.0\.0\.1:\d+/#code=\w+`)
	return func() string {
		for lines.Scan() && !link.MatchString(lines.Text()) {
			d.t.Log(lines.Text())
		}
		d.must(lines.Err())
		return link.FindString(lines.Text())
	}
}

func (d *testHome) visit(link string) testenv.Visitor {
	v := testenv.Visitor{T: d.t, Tab: testenv.Chromium(d.t)}
	v.Do(chromedp.EmulateViewport(1300, 1000), chromedp.Navigate(link))
	return v
}

func TestUIShowsEveryWayIn(t *testing.T) {
	d := newTestHome(t, "")
	nextLink := d.startUI()
	link := nextLink()
	v := d.visit(link)
	v.Sees("#no-rows", "Nothing is running")
	d.equal("the address", v.Eval("location.hash"), "")

	followed := d.followCalls()
	shown := func(via, server, tool string) {
		t.Helper()
		followed.Scan()
		d.expect(followed.Text(), fmt.Sprintf(`"via":%q`, via), fmt.Sprintf(`"server":%q`, server), fmt.Sprintf(`"tool":%q`, tool))
		v.Sees("#call-list li:first-child summary", via, server, tool, "ok")
	}
	d.must(d.command("call", "a", "echo").Run())
	shown("command", "a", "echo")
	run := d.open(d.command("run", "--name", "own", "--", "fake"))
	run.reply()
	run.ask("tools/list", "{}")
	run.call("pid", "{}")
	shown("run", "own", "pid")
	d.connect(d.home).call("a__counter", "{}")
	shown("connect", "a", "counter")
	d.client = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	d.listen("client-secret")
	d.post("client-secret", "tools/call", `{"name":"a__cwd"}`)
	shown("serve", "a", "cwd")
	d.must(d.command("call", "a", "peek").Run()) // A gateway has the server now.
	shown("command", "a", "peek")
	v.Sees("#rows", "background gateway", "http gateway", "run of own")
	v.Sees("#summary", "Available3 of 3", "Calls4")

	t.Log("a run's tools have their own names, and it can be restarted")
	v.Click(`#rows a[href$="server=own"]`)
	v.Await(`[...document.querySelectorAll("#tools code")].some(e => e.textContent == "counter")`)
	before := run.call("pid", "{}")
	v.Click("#restart")
	v.Click("#proceed")
	v.Sees("#call-list", "restart", "restarted on request")
	if run.call("pid", "{}") == before {
		t.Error("the run's server was not restarted")
	}

	t.Log("a process that hangs costs only its own rows, and one that ends keeps its calls")
	d.must(d.cmd.Process.Signal(syscall.SIGSTOP))
	v.Sees("#notices", "does not answer")
	v.Sees("#rows", "background gateway", "run of own")
	d.must(d.cmd.Process.Signal(syscall.SIGCONT))
	d.terminate()
	v.Lacks("#rows", "http gateway")
	v.Sees("#summary", "Calls6")

	t.Log("a link works once")
	v.Click("#sign-out")
	v.Do(chromedp.Navigate("about:blank"), chromedp.Navigate(link))
	v.Sees("#refused", "That link has been used")
	v.Do(chromedp.Navigate("about:blank"), chromedp.Navigate(nextLink()))
	v.Sees("#rows", "run of own")
}

func TestUIShowsALoginAndTheConfigsFaults(t *testing.T) {
	if testing.Short() {
		t.Skip("starts a browser")
	}
	d := newTestHome(t, "")
	server, err := faults.New(faults.Script{})
	d.must(err)
	t.Cleanup(server.Close)
	entries := fmt.Sprintf("mcp_servers:\n  locked: {url: %q, auth: oauth, timout: 5}\n", oauthtest.New(t, oauthtest.Options{}).Protect(server))
	d.write("config.yaml", entries)
	d.connect(d.home).ask("tools/list", "{}")
	v := d.visit(d.startUI()())
	v.Sees("#state", "needs login")
	v.Sees("#next code", "hermes-mcp login locked")
	v.Sees("#notices", "Config warning", "timout")

	login := d.command("login", "locked")
	login.Env = append(login.Env, "BROWSER=browse")
	d.must(login.Run())
	v.Sees("#state", "ready")
	v.Sees("#tools", "locked__echo")

	d.write("config.yaml", entries+"  broken: [\n")
	v.Sees("#notices", "The old config is still running", "config.yaml")
	d.write("config.yaml", strings.Replace(entries, "timout", "timeout", 1))
	v.Await(`document.querySelector("#notices").hidden`)
}

func TestUIRefusesOthers(t *testing.T) {
	d := newTestHome(t, "")
	site, code, _ := strings.Cut(d.startUI()(), "#code=")
	status := func(route, token, host, origin string) int {
		method, path, _ := strings.Cut(route, " /")
		req, err := http.NewRequestWithContext(t.Context(), method, site+path, nil)
		d.must(err)
		req.Host, req.Close = host, true
		req.Header.Set("Authorization", "Bearer "+token)
		if origin != "" {
			req.Header.Set("Origin", origin)
		}
		resp, err := http.DefaultClient.Do(req)
		d.must(err)
		d.must(resp.Body.Close())
		return resp.StatusCode
	}
	for _, route := range []string{"GET /", "GET /api/tree", "GET /api/server", "GET /api/tools", "GET /api/search", "GET /api/calls", "POST /api/restart"} {
		d.equal(route+" without a token", status(route, "", "", ""), http.StatusUnauthorized)
		d.equal(route+" with the link's code", status(route, code, "", ""), http.StatusUnauthorized)
	}
	const signIn = "POST /api/sign-in"
	d.equal("no code", status(signIn, "", "", ""), http.StatusUnauthorized)
	d.equal("another host", status(signIn, code, "other.example", ""), http.StatusForbidden)
	d.equal("another origin", status(signIn, code, "", "http://localhost:3000"), http.StatusForbidden)
	d.equal("the first use", status(signIn, code, "", ""), http.StatusOK)
	d.equal("the second", status(signIn, code, "", ""), http.StatusUnauthorized)
}
