package gateway_test

import (
	"context"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/gateway"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
)

// A remoteRig has one remote server, of which each client gets a session of its own.
type remoteRig struct {
	*rig
	// dropStream ends the latest GET stream.
	dropStream atomic.Pointer[context.CancelFunc]
}

func newRemoteRig(t *testing.T, path string, b backend) *remoteRig {
	r, network := new(remoteRig), &pipes{conns: make(chan net.Conn), closed: make(chan struct{})}
	web := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		ctx, drop := context.WithCancel(req.Context())
		defer drop()
		if req.Method == http.MethodGet {
			r.dropStream.Store(&drop)
		}
		r.servers["s"].ServeHTTP(w, req.WithContext(ctx))
	})}
	go func() { _ = web.Serve(network) }()
	t.Cleanup(func() { _ = web.Close() })
	b.Server.Command, b.Args, b.URL, b.Share = "", nil, "http://localhost"+path, config.ShareClient
	r.rig = setup{http: &http.Client{Transport: &http.Transport{DialContext: network.dial}}}.start(t, b)
	return r
}

// join returns a legacy client that has ended its handshake.
func (r *remoteRig) join(transport string) *peer {
	p := r.connect(peer{kind: kind{transport, legacy}, server: "s"})
	p.send(strings.ReplaceAll(initialized, "'", `"`))
	synctest.Wait()
	return p
}

func (r *remoteRig) inject(fault string) (remove func()) {
	remove, err := r.servers["s"].Inject(faults.MustParse(fault)[0])
	equal(r.t, err, nil)
	return remove
}

// eachRemote runs a test for both transports of a legacy server, and both of its client.
func eachRemote(t *testing.T, test func(*testing.T, *remoteRig, *peer)) {
	for path, transport := range map[string]config.Transport{"/mcp": "", "/sse": config.SSE} {
		for _, front := range []string{"stream", "http"} {
			bubble(t, front+path, func(t *testing.T) {
				b := server("s", legacy)
				b.Transport = transport
				r := newRemoteRig(t, path, b)
				test(t, r, r.join(front))
			})
		}
	}
}

func TestARemoteSessionIsTransparent(t *testing.T) {
	eachRemote(t, func(t *testing.T, r *remoteRig, p *peer) {
		handshakes := r.servers["s"].Ledger().Of(faults.Received, "initialize")
		equal(t, len(handshakes), 1)
		equal(t, handshakes[0].Detail, `{"protocolVersion":"2025-11-25","capabilities":`+allCapabilities+`}`)
		equal(t, p.request("ping", "{}").Get("result").Raw, "{}")
		p.request("x/y", "{}")
		equal(t, r.count("s", faults.Received, "ping", "x/y"), 2)
		contains(t, p.call("ask", "{}"), "teal")

		p.listen("faults://note")
		p.call("grow", "{}")
		p.call("touch", "{}")
		equal(t, len(p.news("notifications/tools/list_changed")), 1)
		equal(t, len(p.news("notifications/resources/updated")), 1)

		id := p.start("tools/call", call("sleep", `{"ms":3600000}`))
		time.Sleep(20 * time.Minute)
		p.cancel(id)
		equal(t, r.count("s", faults.Cancelled, id), 1)
		p.call("echo", "{}")
		equal(t, r.count("s", faults.Received, "initialize"), 1)
	})
}

func TestANewRemoteSessionGetsWhatTheClientSetUp(t *testing.T) {
	for _, first := range []string{"tools/call", "ping"} {
		t.Run(first, func(t *testing.T) {
			eachRemote(t, func(t *testing.T, r *remoteRig, p *peer) {
				p.listen("faults://note")
				p.request("logging/setLevel", `{"level":"error"}`)
				r.servers["s"].Crash()
				synctest.Wait()
				m := p.request(first, call("echo", "{}"))
				equal(t, m.Get("error").Exists() || m.Get("result.isError").Bool(), false)
				p.call("effect", "{}")
				equal(t, r.count("s", faults.Effect), 1)
				for _, method := range []string{"initialize", "notifications/initialized", "logging/setLevel", "resources/subscribe"} {
					equal(t, r.count("s", faults.Received, method), 2)
				}
				equal(t, len(p.news("notifications/resources/updated")), 1)
				p.call("touch", "{}")
				equal(t, len(p.news("notifications/resources/updated")), 1)
			})
		})
	}
}

func TestARemoteCallThatMayHaveRunIsNotRepeated(t *testing.T) {
	eachRemote(t, func(t *testing.T, r *remoteRig, p *peer) {
		contains(t, p.request("tools/call", call("die", "{}")).Raw, "outcome unknown")
		p.call("echo", "{}")
		equal(t, r.count("s", faults.Effect), 1)
	})
}

func TestARemoteSessionOutlivesRefusedCredentials(t *testing.T) {
	eachRemote(t, func(t *testing.T, r *remoteRig, p *peer) {
		accept := r.inject("http-status:status=401,method=*")
		contains(t, p.request("tools/call", call("effect", "{}")).Raw, "Call View.Login")
		equal(t, p.request("ping", "{}").Get("result").Raw, "{}")
		accept()
		time.Sleep(time.Hour)
		p.call("effect", "{}")
		equal(t, r.count("s", faults.Effect), 1)
	})
}

func TestARemoteServerThatNeedsALoginFailsTheHandshake(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRemoteRig(t, "/mcp", server("s", legacy))
		accept := r.inject("http-status:status=401,method=*")
		near, far := net.Pipe()
		go func() { _ = r.gw.ServeStream(t.Context(), far, far, gateway.Scope{Server: "s"}) }()
		client := newEnd(t, near)
		client.say(requestOf("0", "initialize", hello))
		contains(t, client.next(), "'error'", "Call View.Login")
		accept()
		client.say(requestOf("1", "initialize", hello))
		contains(t, client.next(), "'result'", "'name':'s'")
	})
}

func TestAClientIsToldOfAGapInItsServersStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRemoteRig(t, "/mcp", server("s", legacy))
		p := r.join("stream")
		p.request("tools/list", "{}")
		(*r.dropStream.Load())()
		time.Sleep(time.Minute)
		equal(t, len(p.news("notifications/tools/list_changed")), 1)
		p.call("grow", "{}")
		equal(t, len(p.news("notifications/tools/list_changed")), 1)

		p.hangUp()
		equal(t, r.count("s", faults.Received, http.MethodDelete), 1)
	})
}

func TestAHandshakeMayEndTwiceWithARemoteServer(t *testing.T) {
	eachRemote(t, func(t *testing.T, r *remoteRig, p *peer) {
		p.send(strings.ReplaceAll(initialized, "'", `"`))
		p.call("echo", "{}")
		equal(t, r.count("s", faults.Received, "notifications/initialized"), 2)
		equal(t, r.count("s", faults.Received, http.MethodGet) <= 1, true)
	})
}

// These clients never send notifications/initialized.
func TestEveryClientWorksWithARemoteSessionOfItsOwn(t *testing.T) {
	for name, c := range map[string]struct{ path, revision string }{
		"legacy": {"/mcp", legacy}, "modern": {"/mcp", modern}, "only SSE": {"/sse", legacy},
	} {
		t.Run(name, func(t *testing.T) {
			eachClient(t, func(t *testing.T, k kind) {
				p := newRemoteRig(t, c.path, server("s", c.revision)).connect(peer{kind: k, server: "s"})
				contains(t, p.request("tools/list", "{}").Raw, `"echo"`)
				contains(t, p.call("ask", "{}"), "teal")
			})
		})
	}
}
