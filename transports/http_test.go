package transports_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/messages"
	"github.com/hermes-mcp/hermes-mcp/transports"
)

func TestSloppyBodiesAreUnderstood(t *testing.T) {
	for name, body := range map[string][2]string{
		"JSON as text":     {"text/plain", "\n" + good},
		"JSON as events":   {"text/event-stream", good},
		"JSON with a BOM":  {"application/json", "\uFEFF" + good},
		"untyped batch":    {"", "[" + note + ",\n" + good + "]"},
		"events as JSON":   {"application/json", "event: message\r\ndata: " + good + "\r\n\r\n"},
		"untyped events":   {"", ": hi\n\nid: 1\ndata:\n\nevent: ping\ndata: 1\n\ndata: " + good + "\n\n"},
		"unfinished event": {"text/event-stream; charset=utf-8", "data: " + good},
		"split event":      {"text/event-stream", "data: {\"id\":$ID,\ndata: \"result\":" + result + "}\n\n"},
	} {
		bubble(t, name, func(t *testing.T) {
			c, _, _ := connectSite(t, small, routes{"tools/call": always(200, body[0], body[1])})
			send(c).wantResult(t, result)
		})
	}
}

func TestAWholeReplyDoesNotWaitForTheEndOfItsBody(t *testing.T) {
	for name, pieces := range map[string][]string{
		"at once":   {good + "\n"},
		"in pieces": {`{"jsonrpc":"2.0","id":$ID,"result":` + result, "\n}"},
		"second":    {note + "\n", good},
	} {
		bubble(t, name, func(t *testing.T) {
			c, _, _ := connectSite(t, small, routes{"tools/call": func(v visit) {
				v.drip(pieces...)
				v.hang()
			}})
			send(c).wantResult(t, result)
			time.Sleep(time.Second) // for the server's last pause
		})
	}
	bubble(t, "a notification is not the reply", func(t *testing.T) {
		c, _, _ := connectSite(t, small, routes{"tools/call": func(v visit) { v.drip(note+"\n", good) }})
		send(c).wantResult(t, result)
		time.Sleep(time.Second)
	})
	bubble(t, "a late end keeps the connection", func(t *testing.T) {
		c, s, _ := connectSite(t, small, routes{"tools/call": func(v visit) { v.drip(good) }})
		send(c).wantResult(t, result)
		time.Sleep(time.Minute)
		s.down.Store(true)
		for range 4 {
			send(c).wantResult(t, result)
			time.Sleep(time.Minute)
		}
	})
}

func TestHTTPFailures(t *testing.T) {
	rpc := func(id string, code int, text string) string { return message{ID: []byte(id)}.reject(code, text) }
	oversize := `{"jsonrpc":"2.0","id":$ID,"result":{"s":"` + huge + `"}}`
	for name, tt := range map[string]struct {
		status int
		body   string
		class  failure.Class
		unsent bool
		text   string
	}{
		"401":              {401, "who?", failure.Auth, true, "POST http://mcp.test/mcp: HTTP 401 Unauthorized: who?"},
		"403":              {403, "invalid session", failure.Permanent, false, "403"},
		"429":              {429, "", failure.Transient, false, "429"},
		"500":              {500, "boom\n\x1b[2J", failure.Transient, false, "boom"},
		"400":              {400, "bad", failure.Transient, false, "bad"},
		"404":              {404, "", failure.Expired, true, "session has expired"},
		"404 with JSON":    {404, rpc("null", -32001, "gone"), failure.Expired, true, "gone"},
		"400 for session":  {400, rpc("null", -32000, "Bad Request: No valid session ID provided"), failure.Expired, true, "No valid"},
		"400 as text":      {400, "Invalid session ID", failure.Expired, true, "Invalid"},
		"503 for session":  {503, "session not found", failure.Expired, false, "503"},
		"200 for session":  {200, rpc("$ID", -32001, "Session not found"), failure.Expired, false, "Session"},
		"200 without id":   {200, rpc("null", -32603, "session s1 has expired"), failure.Expired, false, "s1"},
		"202":              {202, "", failure.BadReply, false, "202"},
		"web page":         {200, "<html>", failure.BadReply, false, "<html>"},
		"another's reply":  {200, `{"jsonrpc":"2.0","id":1,"result":{}}`, failure.BadReply, false, "200"},
		"oversize body":    {200, oversize, failure.BadReply, false, "8192"},
		"oversize event":   {200, "data: " + oversize + "\n\n", failure.BadReply, false, "8192"},
		"stream cut short": {200, "data: " + note + "\n\n", failure.Transient, false, "ended before the reply"},
	} {
		bubble(t, name, func(t *testing.T) {
			c, s, rec := connectSite(t, small, routes{"tools/call": always(tt.status, "", tt.body), "ping": always(200, "", good)})
			err := send(c).wait(t).err
			wantFailure(t, err, tt.class, tt.unsent, tt.text)
			if text := err.Error(); strings.Contains(text, "password") || strings.Contains(text, "secret") || strings.ContainsAny(text, "\x1b\n") {
				t.Errorf("the error shows too much: %q", text)
			}
			equal(t, c.Err() != nil, tt.class == failure.Expired)
			equal(t, s.count("tools/call"), 1)
			equal(t, len(rec.settled().closed), 0)
		})
	}
	for name, answer := range map[string]func(visit){
		"a tool's own session": always(200, "", rpc("$ID", -32603, "Session not found")),
		"another session":      always(200, "", rpc("$ID", -32000, "browser session not found")),
		"unknown method":       always(404, "", unknownMethod),
		"bad params":           always(400, "", rpc("$ID", -32602, "no")),
		"null id":              always(200, "", rpc("null", -32600, "no")),
	} {
		bubble(t, name, func(t *testing.T) {
			c, _, _ := connectSite(t, small, routes{"tools/call": answer})
			if _, ok := errors.AsType[*messages.RPCError](send(c).wait(t).err); !ok || c.Err() != nil {
				t.Errorf("not the server's own error; Err = %v", c.Err())
			}
		})
	}
}

func TestASessionThatRefusesAPingTooIsLost(t *testing.T) {
	rpc := func(code int, text string) string { return message{ID: []byte("$ID")}.reject(code, text) }
	for name, answer := range map[string]func(visit){
		"200":           always(200, "", rpc(-32001, "Session not found")),
		"200, any code": always(200, "", "data: "+rpc(-32603, "Invalid or expired session")+"\n\n"),
		"400":           always(400, "", "bad session id"),
		"400 with id":   always(400, "", rpc(-32602, "stale session")),
		"503":           always(503, "", "session not found"),
	} {
		bubble(t, name, func(t *testing.T) {
			c, _, _ := connectSite(t, small, routes{"tools/call": answer, "ping": answer})
			wantFailure(t, send(c).wait(t).err, failure.Expired, true, "ession")
		})
	}
}

func TestAFailedInitializedNotificationIsPutUpWith(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _, _ := connectSite(t, small, routes{"notifications/initialized": always(500, "", ""), "tools/call": always(200, "", good)})
		send(c).wantResult(t, result)
	})
}

func TestAnUnusableReplyNamesItsEncoding(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _, _ := connectSite(t, small, routes{"tools/call": func(v visit) {
			v.w.Header().Set("Content-Encoding", "lz4")
			v.json(200, "\x04\x22")
		}})
		wantFailure(t, send(c).wait(t).err, failure.BadReply, false, "Content-Encoding lz4")
	})
}

func TestRetryAfter(t *testing.T) {
	for value, want := range map[string]time.Duration{
		"7": 7 * time.Second, "Sat, 01 Jan 2000 00:01:00 GMT": time.Minute, "99999999999999": time.Hour, "-1": 0,
	} {
		bubble(t, value, func(t *testing.T) {
			c, _, _ := connectSite(t, small, routes{"tools/call": func(v visit) {
				v.w.Header().Set("Retry-After", value)
				v.json(503, "")
			}})
			equal(t, failure.Of(send(c).wait(t).err).RetryAfter, want)
		})
	}
}

func TestExpiryLetsOtherCallsFinish(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _, _ := connectSite(t, small, routes{"prompts/get": always(404, "", ""), "tools/call": func(v visit) {
			time.Sleep(time.Second)
			v.json(200, good)
		}})
		running := send(c)
		sendRequest(c, transports.Request{Method: messages.GetPrompt}).wait(t)
		wantFailure(t, send(c).wait(t).err, failure.Expired, true, "404")
		running.wantResult(t, result)
	})
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestLostCallIsNeverReplayed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, routes{"tools/call": func(visit) { panic(http.ErrAbortHandler) }})
		base := s.client.Transport
		s.client.Transport = roundTripper(func(r *http.Request) (*http.Response, error) {
			r = r.Clone(r.Context())
			r.Header.Set("Idempotency-Key", "configured")
			return base.RoundTrip(r)
		})
		c, err := s.dial(t, transports.Options{})
		must(t, err)
		synctest.Wait()
		wantFailure(t, send(c).wait(t).err, failure.Transient, false, "POST http://mcp.test/mcp")
		equal(t, s.count("tools/call"), 1)

		base.(*http.Transport).CloseIdleConnections()
		s.down.Store(true)
		wantFailure(t, send(c).wait(t).err, failure.Transient, true, "POST http://mcp.test/mcp: connection refused")
		must(t, c.Err())
	})
}

func TestRedirectKeepsTheBody(t *testing.T) {
	for _, http2 := range []bool{false, true} {
		mux := http.NewServeMux()
		mux.Handle("/mcp/", &site{routes: routes{"tools/call": always(200, "", good)}})
		web := httptest.NewUnstartedServer(mux) // which redirects /mcp with a 307
		web.EnableHTTP2 = http2
		web.StartTLS()
		t.Cleanup(web.Close)
		c, err := transports.HTTP(t.Context(), web.URL+"/mcp", web.Client(), transports.Options{})
		must(t, err)
		send(c).wantResult(t, result)
		must(t, c.Close())
	}
}

func TestSessionHeadersAndBoundedDelete(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		check := func(v visit) {
			equal(t, v.r.Header.Get("Mcp-Session-Id")+" "+v.r.Header.Get("Mcp-Protocol-Version"), "s1 2025-06-18")
			v.hang()
		}
		c, s, _ := connectSite(t, small, routes{"tools/call": check, "notifications/cancelled": check, "GET": check, "DELETE": check})
		e := send(c)
		equal(t, s.count("tools/call"), 0) // it gives the GET stream a moment to open
		time.Sleep(250 * time.Millisecond)
		synctest.Wait()
		equal(t, s.count("tools/call"), 1)
		equal(t, c.Cancel(e.id, ""), true)
		wantFailure(t, e.wait(t).err, failure.Transient, false, "cancelled")
		start := time.Now()
		must(t, c.Close())
		equal(t, time.Since(start), 4*time.Second)
		equalAll(t, []int{s.count("notifications/cancelled"), s.count("DELETE")}, 1, 1)
	})
}

func TestQuestionBelongsToItsStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		answered := make(chan string)
		c, _, rec := connectSite(t, small, routes{
			"tools/call": func(v visit) {
				v.events(`data: {"jsonrpc":"2.0","id":"q","method":"roots/list"}` + "\n\n")
				v.events("data: " + v.reply(<-answered) + "\n\n")
				v.hang()
			},
			"initialize": func(v visit) { v.json(200, v.reply(legacyHello)) },
			"POST": func(v visit) {
				if v.Result != nil {
					answered <- string(v.Result)
				}
			},
		})
		e := send(c)
		h := rec.settled()
		equalAll(t, h.related, transports.Exchange(e))
		h.questions[0].Answer([]byte(result), nil)
		e.wantResult(t, result)
	})
}

func TestResumption(t *testing.T) {
	resumed := func(answer func(visit)) routes {
		return routes{
			"tools/call": func(v visit) { v.events("id: $ID\nretry: 500\ndata:\n\n") },
			"GET": func(v visit) {
				v.ID = []byte(v.r.Header.Get("Last-Event-ID"))
				if len(v.ID) == 0 {
					v.json(405, "")
					return
				}
				answer(v)
			},
		}
	}
	bubble(t, "found", func(t *testing.T) {
		c, s, _ := connectSite(t, small, resumed(func(v visit) { v.events("data: " + good + "\n\n") }))
		start := time.Now()
		send(c).wantResult(t, result)
		equal(t, time.Since(start), 500*time.Millisecond)
		equal(t, s.count("tools/call"), 1)
	})
	bubble(t, "session gone", func(t *testing.T) {
		c, _, _ := connectSite(t, small, resumed(always(404, "", "")))
		wantFailure(t, send(c).wait(t).err, failure.Expired, false, "404")
	})
	bubble(t, "keeps failing", func(t *testing.T) {
		c, _, _ := connectSite(t, small, resumed(always(401, "", "")))
		wantFailure(t, send(c).wait(t).err, failure.Auth, false, "401")
	})
	bubble(t, "behind a proxy that is away for a while", func(t *testing.T) {
		for outage, found := range map[time.Duration]bool{10 * time.Second: true, 30 * time.Second: false} {
			start := time.Now()
			patient := config.Server{Policy: config.Policy{ReconnectWait: 15 * time.Second}}
			c, _, _ := connectSite(t, patient, resumed(func(v visit) {
				if time.Since(start) < outage {
					v.json(502, "")
					return
				}
				v.events("data: " + good + "\n\n")
			}))
			equal(t, send(c).wait(t).err == nil, found)
		}
	})
	bubble(t, "polled", func(t *testing.T) {
		c, s, _ := connectSite(t, small, resumed(func(v visit) { v.events("retry: 1\n\n") }))
		e := send(c)
		time.Sleep(time.Minute)
		if n := s.count("GET"); n < 60 || n > 65 || !e.pending() {
			t.Errorf("%d GETs in a minute, and then %v", n, e.err)
		}
	})
}

func TestGETStream(t *testing.T) {
	for name, tt := range map[string]struct {
		answer func(visit)
		gets   int
	}{
		"stalls":       {visit.hang, 1},
		"unsupported":  {always(405, "", ""), 1},
		"session gone": {always(404, "", ""), 1},
		"a web page":   {always(200, "text/html", "<html>"), 1},
		"failing":      {always(502, "", ""), 6},
		"accepted":     {always(202, "", ""), 6},
		"closing":      {func(v visit) { v.events("retry: 1\n\n") }, 6},
	} {
		bubble(t, name, func(t *testing.T) {
			start := time.Now()
			c, s, rec := connectSite(t, small, routes{"GET": tt.answer})
			equal(t, time.Since(start), 0)
			time.Sleep(time.Minute)
			equal(t, s.count("GET"), tt.gets)
			must(t, errors.Join(append(rec.settled().closed, c.Err())...))
		})
	}
	bubble(t, "is asked for again if it is never answered", func(t *testing.T) {
		_, s, _ := connectSite(t, small, routes{"GET": visit.hang})
		time.Sleep(10*time.Minute + time.Millisecond)
		equal(t, s.count("GET"), 3)
	})
	bubble(t, "may be quiet once it is open", func(t *testing.T) {
		_, s, _ := connectSite(t, small, routes{"GET": func(v visit) {
			v.events(": open\n\n")
			v.hang()
		}})
		time.Sleep(time.Hour)
		equal(t, s.count("GET"), 1)
	})
	bubble(t, "keeps its position until the server clears it", func(t *testing.T) {
		streams, ids := []string{"id: 7\n\n", ": quiet\n\n", "id:\n\n", ""}, make(chan string, 4)
		connectSite(t, small, routes{"GET": func(v visit) {
			ids <- v.r.Header.Get("Last-Event-ID")
			v.events(streams[len(ids)-1])
		}})
		time.Sleep(10 * time.Second)
		equalAll(t, []string{<-ids, <-ids, <-ids, <-ids}, "", "7", "7", "")
	})
	bubble(t, "comes before a call, though it is slow to leave", func(t *testing.T) {
		s := newSite(t, routes{"GET": visit.hang, "tools/call": always(200, "application/json", good)})
		inner := s.client.Transport
		s.client.Transport = roundTripper(func(r *http.Request) (*http.Response, error) {
			if r.Method == http.MethodGet {
				time.Sleep(time.Second)
			}
			return inner.RoundTrip(r)
		})
		c, err := s.dial(t, transports.Options{})
		must(t, err)
		send(c).wantResult(t, result)
		equal(t, s.count("GET"), 1)
	})
	bubble(t, "carries the reply after a 202", func(t *testing.T) {
		replies := make(chan string)
		c, _, _ := connectSite(t, small, routes{
			"tools/call": func(v visit) {
				time.AfterFunc(time.Second, func() { replies <- v.expand(good) })
				v.json(202, "")
			},
			"GET": func(v visit) { v.events("data: " + <-replies + "\n\n"); v.hang() },
		})
		send(c).wantResult(t, result)
	})
}

func TestModernHeaders(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, s, rec := connectSite(t, stateless, routes{
			"server/discover": discovers,
			"tools/list":      always(200, "", message{ID: []byte("$ID")}.reply(`{"tools":[{"name":"bad","inputSchema":{"x-mcp-header":"A"}},{}]}`)),
			"tools/call": func(v visit) {
				h := v.r.Header
				v.json(400, v.reject(-32020, fmt.Sprintln(h["Mcp-Protocol-Version"], h["Mcp-Method"], h["Mcp-Name"], h["Mcp-Param-Region"])))
			},
		})
		list, err := c.List(t.Context(), transports.Tools)
		must(t, err)
		equal(t, len(list.Items), 1)
		e := sendRequest(c, transports.Request{Name: "a\nb", Arguments: []byte(`{"region":"eu"}`), InputSchema: []byte(regionSchema)})
		wantFailure(t, e.wait(t).err, failure.Transient, true, "[2026-07-28] [tools/call] [=?base64?YQpi?=] [eu]")
		equalAll(t, rec.settled().notes, "notifications/tools/list_changed")
		must(t, c.Close())
		equal(t, s.count("GET")+s.count("DELETE"), 0)
	})
}

func TestConnectingOverHTTP(t *testing.T) {
	page := always(200, "text/html", "<html>")
	endpoint := func(url string) func(visit) {
		return func(v visit) { v.events("event: endpoint\ndata: " + url + "\n\n"); v.hang() }
	}
	for name, tt := range map[string]struct {
		server config.Server
		routes routes
		visits string
		class  failure.Class
		err    string
	}{
		"modern by error":  {routes: routes{"initialize": always(404, "", unknownMethod), "server/discover": discovers}, visits: "initialize server/discover"},
		"modern by status": {routes: routes{"initialize": always(400, "", ""), "server/discover": discovers}, visits: "initialize GET server/discover"},
		"modern, mute GET": {routes: routes{"initialize": always(400, "", ""), "GET": visit.hang, "server/discover": discovers}, visits: "initialize GET server/discover"},
		"unwell":           {routes: routes{"POST": always(503, "", "later"), "HEAD": page}, visits: "initialize", err: "503 Service Unavailable: later"},
		"needs login":      {routes: routes{"POST": always(401, "", "")}, visits: "initialize", class: failure.Auth, err: "401"},
		"wrong path":       {routes: routes{"POST": always(404, "", ""), "HEAD": always(404, "", "")}, visits: "initialize GET server/discover HEAD", err: "404"},
		"web page":         {routes: routes{"POST": page, "HEAD": page}, visits: "initialize HEAD", class: failure.Permanent, err: "not an MCP endpoint"},
		"static site":      {routes: routes{"POST": always(501, "", ""), "GET": page}, visits: "initialize HEAD GET", class: failure.Permanent, err: "text/html"},
		"no preflight":     {server: config.Server{SkipPreflight: true}, routes: routes{"POST": page}, visits: "initialize", err: "<html>"},
		"foreign endpoint": {routes: routes{"POST": always(405, "", ""), "GET": endpoint("http://mcp.test:81/post")}, visits: "initialize GET", class: failure.Permanent, err: "another origin"},
		"broken endpoint": {
			routes: routes{"GET": endpoint("/post"), "HEAD": always(404, "", ""), "POST": func(v visit) {
				v.answer(map[string]int{"/mcp": 405, "/post": 400}[v.r.URL.Path], "", "")
			}},
			visits: "initialize GET initialize server/discover HEAD", err: "then initialize: POST http://mcp.test/post: HTTP 400",
		},
		"stream is down": {
			routes: routes{"POST": always(405, "", ""), "GET": always(503, "", "later")},
			visits: "initialize GET server/discover", err: "then GET http://mcp.test/mcp: HTTP 503 Service Unavailable: later",
		},
		"modern, unwell": {
			routes: routes{"initialize": always(404, "", unknownMethod), "server/discover": func(v visit) { v.json(200, v.reject(-32603, "no database")) }},
			visits: "initialize server/discover", err: "then server/discover: no database",
		},
		"redirected": {
			routes: routes{"POST": func(v visit) {
				if v.r.URL.Path == "/moved" {
					panic(http.ErrAbortHandler)
				}
				http.Redirect(v.w, v.r, "/moved?key=secret", http.StatusTemporaryRedirect)
			}},
			visits: "initialize initialize", err: "POST http://mcp.test/moved: ",
		},
		"strict": {
			server: config.Server{NoSSE: true, SkipPreflight: true, Protocol: config.Legacy},
			routes: routes{"POST": always(405, "", ""), "GET": endpoint("/post")}, visits: "initialize", err: "405",
		},
		"strict SSE": {server: config.Server{NoSSE: true, Transport: config.SSE}, class: failure.Permanent, err: "strict"},
	} {
		bubble(t, name, func(t *testing.T) {
			s := newSite(t, tt.routes)
			_, err := s.dial(t, transports.Options{Server: &tt.server})
			if tt.err == "" {
				must(t, err)
			} else {
				wantError(t, err, tt.err)
				equal(t, failure.Of(err).Class, tt.class)
			}
			synctest.Wait()
			equal(t, strings.Join(s.visits, " "), tt.visits)
		})
	}
	_, err := transports.HTTP(t.Context(), "mcp.test/mcp", nil, transports.Options{})
	wantFailure(t, err, failure.Permanent, false, "http://")
}

func TestLegacySSELastsAsLongAsItsStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		replies := make(chan string, 1)
		c, _, rec := connectSite(t, config.Server{Transport: config.SSE}, routes{
			"initialize": func(v visit) { replies <- v.reply(legacyHello); v.answer(202, "", "Accepted") },
			"GET": func(v visit) {
				v.events("event: endpoint\ndata: /post?session=1\n\n")
				for reply := range replies {
					v.events("data: " + reply + "\n\n")
				}
			},
		})
		e := send(c)
		equal(t, e.pending(), true)
		close(replies)
		wantFailure(t, e.wait(t).err, failure.Transient, false, "event stream of http://mcp.test/mcp ended")
		h := rec.settled()
		equal(t, len(h.closed), 1)
		equalAll(t, h.warnings)
	})
}
