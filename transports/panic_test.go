package transports_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
	"github.com/hermes-mcp/hermes-mcp/transports"
)

// A buggyHost is all the code that a host gives to a Conn. It panics in the method
// that panicIn has named, with that name.
type buggyHost struct {
	recorder
	method atomic.Value
}

func (h *buggyHost) panicIn(method string) { h.method.Store(method) }

func (h *buggyHost) enter(method string) {
	if h.method.Load() == method {
		panic(method)
	}
}

func (h *buggyHost) Notify(transports.Exchange, string, json.RawMessage) { h.enter("Notify") }
func (h *buggyHost) Ask(transports.Exchange, *transports.Question)       { h.enter("Ask") }
func (h *buggyHost) Warn(_, _ string)                                    { h.enter("Warn") }
func (h *buggyHost) Progress(json.RawMessage)                            { h.enter("Progress") }
func (h *buggyHost) Reply(json.RawMessage, error)                        { h.enter("Reply") }

func (h *buggyHost) Closed(err error) {
	h.recorder.Closed(err)
	h.enter("Closed")
}

func (h *buggyHost) options(s config.Server) transports.Options {
	return transports.Options{Server: &s, Handler: h, Secrets: func() []string {
		h.enter("Secrets")
		return nil
	}}
}

type buggyStream struct {
	net.Conn
	host *buggyHost
}

func (s buggyStream) Read(p []byte) (int, error) {
	defer s.host.enter("Read")
	return s.Conn.Read(p)
}

func (s buggyStream) Write(p []byte) (int, error) {
	s.host.enter("Write")
	return s.Conn.Write(p)
}

func (s buggyStream) TryWrite([]byte) (int, error) {
	s.host.enter("TryWrite")
	return 0, nil
}

func (s buggyStream) Close() error {
	defer s.host.enter("Close")
	return s.Conn.Close()
}

// stdio connects to a peer that runs script, and fails the test at a second attempt.
func (h *buggyHost) stdio(t *testing.T, s config.Server, script func(*peer)) (*transports.Conn, *peer, error) {
	var p *peer
	c, err := transports.Stdio(t.Context(), func(context.Context) (io.ReadWriteCloser, error) {
		if p != nil {
			t.Error("another handshake was tried")
		}
		var stream net.Conn
		stream, p = pipe(t)
		h.enter("open")
		go script(p)
		return buggyStream{stream, h}, nil
	}, h.options(s))
	synctest.Wait()
	return c, p, err
}

type buggyBody struct {
	io.ReadCloser
	host *buggyHost
	name string
}

func (b buggyBody) Read(p []byte) (int, error) {
	defer b.host.enter("body of " + b.name)
	return b.ReadCloser.Read(p)
}

// http connects to a site. The client can panic in a request, which is named by its
// JSON-RPC or HTTP method, and in the body of its response.
func (h *buggyHost) http(t *testing.T, server config.Server, r routes) (*transports.Conn, *site, error) {
	s := newSite(t, r)
	base := s.client.Transport
	s.client.Transport = roundTripper(func(r *http.Request) (*http.Response, error) {
		m := message{Method: r.Method}
		if r.GetBody != nil {
			body, _ := r.GetBody()
			_ = json.NewDecoder(body).Decode(&m) // an answer keeps the name POST
		}
		h.enter(m.Method)
		resp, err := base.RoundTrip(r)
		if err == nil {
			resp.Body = buggyBody{resp.Body, h, m.Method}
		}
		return resp, err
	})
	c, err := transports.HTTP(t.Context(), siteURL, s.client, h.options(server))
	return c, s, err
}

func wantPanic(t *testing.T, err error, method string) {
	t.Helper()
	if p, ok := errors.AsType[*task.PanicError](err); !ok || p.Value != method || !strings.Contains(string(p.Stack), "enter") {
		t.Errorf("got %v, want the panic in %s", err, method)
	}
}

// wantEnded requires that a panic has ended c, and failed a call that the server has.
func (h *buggyHost) wantEnded(t *testing.T, c *transports.Conn, running *exchange) {
	t.Helper()
	method := h.method.Load().(string)
	wantPanic(t, running.wait(t).err, method)
	equal(t, transports.Unsent(running.err), false)
	wantPanic(t, c.Err(), method)
	closed := h.settled().closed
	equal(t, len(closed), 1)
	wantPanic(t, errors.Join(closed...), method)
	refused := send(c).wait(t).err
	wantPanic(t, refused, method)
	equal(t, transports.Unsent(refused), true)
	wantPanic(t, c.Close(), method)
}

func TestAPanicEndsAStdioConn(t *testing.T) {
	for name, tt := range map[string]struct{ method, output string }{
		"reading":      {"Read", note},
		"parsing":      {"Secrets", `{"jsonrpc":"2.0","id":$ID,"result":1}`},
		"notification": {"Notify", note},
		"question":     {"Ask", `{"jsonrpc":"2.0","id":1,"method":"roots/list"}`},
		"warning":      {"Warn", "noise"},
		"progress":     {"Progress", `{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":$ID}}`},
		"reply":        {"Reply", good},
		"timer":        {"Reply", `{"jsonrpc":"2.0","id":$ID,"result":{"s":[`},
		"second timer": {"Reply", `50% {"jsonrpc":"2.0","id":$ID,"result":{"s":"a`},
		"our answer":   {"TryWrite", `{"jsonrpc":"2.0","id":1,"method":"ping"}`},
	} {
		bubble(t, name, func(t *testing.T) {
			h := new(buggyHost)
			c, p, err := h.stdio(t, small, greets(legacyHello))
			must(t, err)
			running := send(c)
			p.expect("tools/call")
			c.Send(&transports.Request{}, h)
			m := p.expect("tools/call")
			synctest.Wait()
			h.panicIn(tt.method)
			p.say(m.expand(tt.output))
			h.wantEnded(t, c, running)
		})
	}
	for _, method := range []string{"Write", "TryWrite"} {
		bubble(t, method, func(t *testing.T) {
			h := new(buggyHost)
			c, _, err := h.stdio(t, small, greets(legacyHello))
			must(t, err)
			h.panicIn(method)
			h.wantEnded(t, c, send(c))
		})
		bubble(t, method+" of a probe", func(t *testing.T) {
			h := new(buggyHost)
			c, _, err := h.stdio(t, small, greets(legacyHello))
			must(t, err)
			defer c.Close()
			h.panicIn(method)
			wantPanic(t, c.Probe(t.Context()), method)
		})
	}
	bubble(t, "reopened listen", func(t *testing.T) {
		h := new(buggyHost)
		c, p, err := h.stdio(t, stateless, greets(modernHello))
		must(t, err)
		running := send(c)
		p.expect("tools/call")
		p.say(subscribed(t, c, p).expand(good))
		h.panicIn("Notify")
		p.say(p.expect("subscriptions/listen").expand(listenAck))
		h.wantEnded(t, c, running)
	})
}

func TestAPanicEndsAnHTTPConn(t *testing.T) {
	for method, reply := range map[string]func(visit){
		"prompts/get":         nil,
		"body of prompts/get": always(200, "", good),
		"POST":                always(200, "", `data: {"jsonrpc":"2.0","id":1,"method":"ping"}`+"\n\n"),
		"GET":                 nil,
		"body of GET":         nil,
	} {
		bubble(t, method, func(t *testing.T) {
			h := new(buggyHost)
			c, _, err := h.http(t, small, routes{"tools/call": visit.hang, "prompts/get": reply, "GET": func(v visit) { v.events(": soon over\n\n") }})
			must(t, err)
			running := send(c)
			synctest.Wait()
			h.panicIn(method)
			second := sendRequest(c, transports.Request{Method: "prompts/get"})
			if strings.HasSuffix(method, "prompts/get") {
				wantPanic(t, second.wait(t).err, method)
				equal(t, transports.Unsent(second.err), false)
			}
			h.wantEnded(t, c, running)
		})
	}
	bubble(t, "after its session has expired", func(t *testing.T) {
		h := new(buggyHost)
		c, _, err := h.http(t, small, routes{"tools/call": visit.hang, "prompts/get": always(404, "", "")})
		must(t, err)
		running := send(c)
		synctest.Wait()
		h.panicIn("Reply")
		c.Send(&transports.Request{Method: "prompts/get"}, h)
		h.wantEnded(t, c, running)
	})
}

func TestAPanicWhileConnectingIsNotARefusal(t *testing.T) {
	for method, output := range map[string]string{
		"open": "", "Read": note, "Write": "", "TryWrite": "", "Close": unknownMethod,
		"Notify": anonymousError + "\n" + note,
		"Warn":   `{"id":$ID,"result":{"supportedVersions":["2026-07-28"]}}`,
	} {
		bubble(t, method, func(t *testing.T) {
			h := new(buggyHost)
			h.panicIn(method)
			_, _, err := h.stdio(t, stateless, func(p *peer) {
				if output != "" {
					p.say(p.expect("server/discover").expand(output))
				}
			})
			wantPanic(t, err, method)
			equal(t, len(h.settled().closed), 0)
		})
	}
	for method, r := range map[string]routes{
		"initialize":                nil,
		"body of initialize":        nil,
		"notifications/initialized": nil,
		"GET":                       {"initialize": always(405, "", "")},
		"body of GET":               {"initialize": always(405, "", ""), "GET": func(v visit) { v.events(": hi\n\n") }},
		"HEAD":                      {"initialize": always(200, "text/html", "<html>")},
	} {
		bubble(t, method, func(t *testing.T) {
			h := new(buggyHost)
			h.panicIn(method)
			start := time.Now()
			_, s, err := h.http(t, small, r)
			wantPanic(t, err, method)
			equal(t, time.Since(start), 0)
			equal(t, s.count("server/discover"), 0)
		})
	}
}

func TestCloseReturnsAPanicThatComesAfterTheEnd(t *testing.T) {
	for _, method := range []string{"Close", "Closed", "Reply"} {
		bubble(t, method, func(t *testing.T) {
			h := new(buggyHost)
			c, p, err := h.stdio(t, small, greets(legacyHello))
			must(t, err)
			c.Send(&transports.Request{}, h)
			later := send(c)
			h.panicIn(method)
			p.Close()
			wantError(t, later.wait(t).err, "EOF")
			wantPanic(t, c.Close(), method)
			equal(t, len(h.settled().closed), 1)
		})
	}
	bubble(t, "DELETE", func(t *testing.T) {
		h := new(buggyHost)
		c, _, err := h.http(t, small, nil)
		must(t, err)
		h.panicIn("DELETE")
		wantPanic(t, c.Close(), "DELETE")
	})
}

func TestOpenMustReturnAStreamOrAnError(t *testing.T) {
	_, err := transports.Stdio(t.Context(), func(context.Context) (io.ReadWriteCloser, error) { return nil, nil }, transports.Options{})
	wantFailure(t, err, failure.Permanent, false, "neither a stream nor an error")
}
