package gateway_test

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/gateway"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/mcpheader"
)

const (
	ping       = `{"jsonrpc":"2.0","id":1,"method":"ping"}`
	initialize = `{"jsonrpc":"2.0","id":1,"method":"initialize"}`
)

func TestHeaders(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := setup{options: gateway.Options{AllowedHosts: []string{"mcp.example"}}}.start(t, server("a", legacy))
		p := r.join(kind{"http", legacy})
		for _, c := range []struct {
			header, value string
			status        int
		}{
			{"Authorization", "", 401},
			{"Authorization", "Bearer ", 401},
			{"Authorization", "Bearer " + token + "x", 401},
			{"Authorization", "Basic " + token, 401},
			{"Authorization", "bearer  " + token, 200},
			{"Host", "evil.example", 403},
			{"Host", "localhost.evil.example", 403},
			{"Host", "192.0.2.1", 403},
			{"Host", "[::1]:80", 200},
			{"Host", "MCP.example:443", 200},
			{"Origin", "https://evil.example", 403},
			{"Origin", "http://localhost@evil.example", 403},
			{"Origin", "null", 403},
			{"Origin", "http://localhost:6274", 200},
			{"Origin", "https://mcp.example", 200},
			{"Accept", "", 200},
			{"Accept", "application/json", 200},
			{mcpheader.ProtocolVersion, "", 200},
			{mcpheader.ProtocolVersion, "2024-11-05", 200},
			{mcpheader.ProtocolVersion, "1999-01-01", 400},
			{mcpheader.SessionID, "", 200},
			{mcpheader.SessionID, "stale", 404},
		} {
			got := p.do(http.MethodPost, ping, c.header, c.value)
			if got.status != c.status || got.header.Get("Content-Type") != "application/json" || got.header.Get("Content-Length") != strconv.Itoa(len(got.body)) {
				t.Errorf("%s: %q: got %+v, want status %d as JSON", c.header, c.value, got, c.status)
			}
		}
		equal(t, p.do(http.MethodPost, ping, "Accept", "text/event-stream").body, "event: message\ndata: {\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{}}\n\n")
		equal(t, p.do(http.MethodPost, `{"method":"notifications/initialized"}`).status, 202)
		equal(t, p.do(http.MethodPut, ping).status, 405)
		equal(t, p.do(http.MethodGet, "", mcpheader.SessionID, "").status, 405)
		equal(t, p.do(http.MethodGet, "", "Accept", "application/json").status, 406)

		asking := p.encode("1", "tools/call", `{"name":"a__ask","_meta":{"progressToken":1}}`)
		contains(t, p.do(http.MethodPost, asking, "Accept", "application/json").get("result.content.0.text"), "event stream")
		p.server = "nothing"
		equal(t, p.do(http.MethodPost, initialize).status, 404)
	})
}

func TestCORS(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := setup{options: gateway.Options{AllowedHosts: []string{"app.example"}}}.start(t, server("a", legacy))
		p := r.join(kind{"http", legacy})
		for origin, want := range map[string]struct {
			status  int
			allowed string
		}{"https://app.example": {204, "https://app.example"}, "https://other.example": {403, ""}, "null": {403, ""}} {
			got := p.do(http.MethodOptions, "", "Authorization", "", "Origin", origin,
				"Access-Control-Request-Method", "POST", "Access-Control-Request-Headers", "authorization,mcp-param-region")
			equal(t, got.status, want.status)
			equal(t, got.header.Get("Access-Control-Allow-Origin"), want.allowed)
			equal(t, got.header.Get("Access-Control-Allow-Headers") == "authorization,mcp-param-region", want.allowed != "")
		}
		// The page must be able to read its session's ID, and a refusal.
		for bearer, status := range map[string]int{"Bearer " + token: 200, "": 401} {
			got := p.do(http.MethodPost, initialize, "Authorization", bearer, "Origin", "https://app.example")
			equal(t, got.status, status)
			equal(t, got.header.Get("Access-Control-Allow-Origin"), "https://app.example")
			contains(t, got.header.Get("Access-Control-Expose-Headers"), mcpheader.SessionID)
		}
	})
}

func TestRevisionIsNegotiated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		for asked, want := range map[string]string{"2024-11-05": "2024-11-05", "2025-06-18": "2025-06-18", "2099-01-01": legacy, "x": legacy} {
			p := r.join(kind{"http", asked})
			equal(t, p.request("initialize", `{"protocolVersion":"`+asked+`"}`).Get("result.protocolVersion").Str, want)
			equal(t, p.do(http.MethodPost, ping).status, 200)
		}
	})
}

func TestModernRequestsMustAgreeWithTheirHeaders(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newRig(t, server("a", legacy)).join(kind{"http", modern})
		body := p.encode("1", "tools/call", call("a__region", `{"region":"eu"}`))
		for _, c := range []struct{ body, header, value, want string }{
			{body, "Mcp-Param-Region", "eu", "200 "},
			{body, mcpheader.SessionID, "stale", "200 "},
			{body, "Mcp-Param-Region", "us", "400 -32020"},
			{body, mcpheader.Name, "a__echo", "400 -32020"},
			{body, mcpheader.Method, "", "400 -32020"},
			{body, mcpheader.ProtocolVersion, legacy, "400 -32020"},
			{strings.Replace(body, modern, "2099-01-01", 1), mcpheader.ProtocolVersion, "2099-01-01", "400 -32022"},
			{strings.Replace(body, "clientCapabilities", "other", 1), "Other", "", "400 -32602"},
			{p.encode("1", "ping", "{}"), "Other", "", "404 -32601"},
		} {
			got := p.do(http.MethodPost, c.body, "Mcp-Param-Region", "eu", c.header, c.value)
			if strconv.Itoa(got.status)+" "+got.get("error.code") != c.want {
				t.Errorf("%s: %q: got %+v, want %s", c.header, c.value, got, c.want)
			}
		}
	})
}

func TestATokenSeesOnlyItsProfile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k := kind{"http", legacy}
		r := newRig(t, server("home", legacy))
		work := &config.Config{
			Profile: "work",
			Servers: []config.Server{{Name: "office", Command: "faults", Args: []string{"home"}}},
			Gateway: config.Gateway{Tokens: []config.Token{{Name: "ada", Secret: "ada-secret"}, {Name: "bob", Secret: "bob-secret"}}},
		}
		apply := func() {
			t.Helper()
			if err := r.sys.Apply(t.Context(), work); err != nil {
				t.Fatal(err)
			}
		}
		first := r.join(k)
		apply()
		ada, bob := r.connect(peer{kind: k, token: "ada-secret"}), r.connect(peer{kind: k, token: "bob-secret"})
		lacks(t, ada.request("tools/list", "{}").Raw, "home__")
		equal(t, bob.call("office__echo", "{}"), "{}")
		equal(t, first.request("tools/call", call("office__echo", "{}")).Get("error.code").Int(), -32602)
		for _, method := range []string{http.MethodPost, http.MethodGet, http.MethodDelete} {
			equal(t, first.do(method, ping, mcpheader.SessionID, ada.session).status, 404)
			equal(t, bob.do(method, ping, mcpheader.SessionID, ada.session).status, 404)
		}
		first.server = "office"
		equal(t, first.do(http.MethodPost, initialize).status, 404)
		first.server = ""

		ada.listen("faults://note")
		work.Gateway.Tokens = work.Gateway.Tokens[1:]
		apply()
		equal(t, ada.do(http.MethodPost, ping).status, 401)
		bob.call("office__touch", "{}")
		equal(t, len(ada.news("notifications/resources/updated")), 0)

		work.Gateway.Tokens = []config.Token{{Name: "copy", Secret: token}}
		apply()
		equal(t, bob.do(http.MethodPost, ping).status, 401)
		equal(t, first.do(http.MethodPost, ping).status, 401)
		if err := r.sys.RemoveProfile(t.Context(), "work"); err != nil {
			t.Fatal(err)
		}
		equal(t, first.do(http.MethodPost, ping).status, 200)
	})
}

func TestSessionsAreBoundedAndExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k := kind{"http", legacy}
		r := setup{config: config.Config{Gateway: config.Gateway{MaxSessions: 3}}}.start(t, server("a", legacy))
		p, deleted := r.join(k), r.join(k)
		r.join(kind{"stream", modern}).listen()
		synctest.Wait()
		full := p.do(http.MethodPost, initialize)
		equal(t, full.status, 503)
		equal(t, full.get("id"), "1")

		deleted.start("tools/call", call("a__sleep", `{"ms":100000}`))
		synctest.Wait()
		equal(t, deleted.do(http.MethodDelete, "").status, 204)
		equal(t, r.count("a", faults.Cancelled), 1)
		equal(t, deleted.do(http.MethodPost, ping).status, 404)
		idle := p.do(http.MethodPost, initialize).header.Get(mcpheader.SessionID)

		for range 2 {
			time.Sleep(29 * time.Minute)
			equal(t, p.do(http.MethodPost, ping, mcpheader.SessionID, idle).status, 200)
		}
		time.Sleep(31 * time.Minute)
		equal(t, p.do(http.MethodPost, ping, mcpheader.SessionID, idle).status, 404)
		equal(t, p.do(http.MethodPost, ping).status, 200) // its GET stream kept it
	})
}

func TestTheLongestIdleSessionGivesWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		own := server("own", legacy)
		own.Share = config.ShareClient
		r := setup{config: config.Config{Gateway: config.Gateway{MaxSessions: 4}}}.start(t, own)
		p := r.join(kind{"http", legacy}) // the oldest, but it listens
		open := func() string {
			return p.do(http.MethodPost, initialize, mcpheader.SessionID, "").header.Get(mcpheader.SessionID)
		}
		use := func(session string) int {
			return p.do(http.MethodPost, p.encode("1", "tools/call", call("own__echo", "{}")), mcpheader.SessionID, session).status
		}
		busy := open()
		go p.pump(p.build(http.MethodPost, p.encode("2", "tools/call", call("own__sleep", `{"ms":5000}`)), mcpheader.SessionID, busy))
		older, newer := open(), open()
		equal(t, use(newer)+use(older), 400)
		synctest.Wait()
		instances := len(r.sys.Status())

		newcomer := open()
		synctest.Wait()
		equal(t, len(r.sys.Status()), instances) // One has gone, and the newcomer has its own.
		equal(t, use(newer), 404)
		for _, session := range []string{older, newcomer, p.session} {
			equal(t, use(session), 200)
		}
		equal(t, p.response().Get("result.content.0.text").Str, "slept")
	})
}

func TestAClientThatNeverReadsIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, server("a", legacy))
		p := r.join(kind{"http", legacy})
		resp, err := r.http.Do(p.build(http.MethodPost, p.encode("1", "tools/call", call("a__blob", `{"bytes":100000}`))))
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		equal(t, p.call("a__echo", "{}"), "{}")
		time.Sleep(31 * time.Second)
		equal(t, r.gw.Shutdown(t.Context()), nil)
	})
}

func TestABodyThatStallsIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		for _, c := range []struct{ token, length string }{{token, "100"}, {token, "50000000"}, {"wrong", "100"}} {
			conn, _ := r.http.Transport.(*http.Transport).DialContext(t.Context(), "", "")
			begin := time.Now()
			fmt.Fprintf(conn, "POST /mcp HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\nContent-Length: %s\r\n\r\n{", c.token, c.length)
			response, _ := io.ReadAll(conn)
			contains(t, string(response), "HTTP/1.1 40")
			equal(t, time.Since(begin).Truncate(time.Second), 30*time.Second)
			conn.Close()
		}
	})
}

func TestHealth(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		vital := server("vital", legacy, "slow-start:delay=5s")
		vital.Required = true
		r := newRig(t, vital, server("optional", legacy, "crash"))
		expect := func(want string) {
			t.Helper()
			synctest.Wait()
			var got []string
			for _, path := range []string{"/healthz", "/readyz"} {
				resp, err := r.http.Get("http://probe.example" + path)
				if err != nil {
					t.Fatal(err)
				}
				resp.Body.Close()
				got = append(got, strconv.Itoa(resp.StatusCode))
			}
			equal(t, strings.Join(got, " "), want)
		}
		expect("200 503")
		time.Sleep(6 * time.Second)
		expect("200 200")
		r.servers["vital"].Crash()
		expect("200 503")
		equal(t, r.sys.Close(), nil)
		expect("503 503")
	})
}
