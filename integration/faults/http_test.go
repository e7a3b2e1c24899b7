package faults_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/hermes-mcp/hermes-mcp/integration/faults"
)

// post returns the status, headers and body as text, and "BROKEN" where the connection failed.
func post(ctx context.Context, address, body string, headers ...string) (text, session string) {
	req := must(http.NewRequestWithContext(ctx, http.MethodPost, address, strings.NewReader(body)))
	req.Close = true
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return "BROKEN at once", ""
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	if err != nil {
		data = append(data, "BROKEN"...)
	}
	return fmt.Sprint(resp.Status, resp.Header, string(data)), resp.Header.Get("Mcp-Session-Id")
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never happened:", what)
		}
	}
}

func TestHTTPFaults(t *testing.T) {
	for _, tc := range []struct {
		fault, first, second string
		effects              int
	}{
		{"http-status:status=429,delay=2s", "Retry-After:[2]", "done", 1},
		{"reset", "BROKEN at once", "done", 1},
		{"reset-after", "BROKEN at once", "done", 2},
		{"cut", `"result":{"conBROKEN`, "done", 2},
		{"expire-session", "404", "404", 0},
		{"crash-before", "BROKEN at once", "404", 0},
		{"crash-during", "BROKEN at once", "404", 1},
		{"crash-after", "done", "404", 1},
		{"freeze:delay=1ms", "done", "done", 2},
		{"latency:delay=1ms", "done", "done", 2},
		{"garble", "\x01", "done", 2},
		{"refuse", "-32603", "done", 1},
		{"noise:tool=effect,text=hi", "data: hi\n\nevent: message\ndata: {", "done", 2},
	} {
		for _, place := range []string{"events", "json", "proxied events", "proxied json"} {
			t.Run(tc.fault+"/"+place, func(t *testing.T) {
				list := faults.MustParse(tc.fault)
				list[0].Times = 1
				script := faults.Script{JSONReplies: strings.HasSuffix(place, "json")}
				proxied := strings.HasPrefix(place, "proxied")
				if !proxied {
					script.Faults = list
				}
				server, address := listen(t, script)
				if proxied {
					address = proxy(t, faults.Plan{Faults: list}, address)
				}
				_, session := post(t.Context(), address, frame(1, "initialize", initialize))
				for _, want := range []string{tc.first, tc.second} {
					got, _ := post(t.Context(), address, frame(2, "tools/call", call("effect", `{}`)), "Mcp-Session-Id", session)
					contains(t, got, want)
					equal(t, strings.Contains(got, "BROKEN"), strings.Contains(want, "BROKEN"))
				}
				equal(t, server.Ledger().Count(faults.Effect), tc.effects)

				_, session = post(t.Context(), address, frame(1, "initialize", initialize))
				got, _ := post(t.Context(), address, frame(2, "ping", `{}`), "Mcp-Session-Id", session)
				contains(t, got, `"result":{}`)
			})
		}
	}
}

func TestUnansweredRequestsStayOpen(t *testing.T) {
	for _, kind := range []string{"drop", "mute", "freeze"} {
		server, address := listen(t, with(kind+":tool=echo"))
		_, session := post(t.Context(), address, frame(1, "initialize", initialize))
		ended := make(chan string)
		go func() {
			text, _ := post(t.Context(), address, frame(2, "tools/call", call("echo", `{}`)), "Mcp-Session-Id", session)
			ended <- text
		}()
		eventually(t, kind, func() bool { return server.Ledger().Count(faults.Fired) == 1 })
		server.Crash()
		equal(t, <-ended, "BROKEN at once")
	}
}

func TestStatelessHTTP(t *testing.T) {
	server, address := listen(t, faults.Script{})
	headers := func(method, name string) []string {
		return []string{"Mcp-Protocol-Version", "2026-07-28", "Mcp-Method", method, "Mcp-Name", name}
	}
	region := frame(1, "tools/call", `{"name":"region","arguments":{"region":"eu"},`+modernMeta+`}`)
	for _, tc := range []struct {
		body    string
		headers []string
		want    []string
	}{
		{region, append(headers("tools/call", "region"), "Mcp-Param-Region", "=?base64?ZXU=?="), []string{"200", `"eu"`}},
		{region, headers("tools/call", "region"), []string{"400", "-32020", "Mcp-Param-Region"}},
		{region, nil, []string{"400", "-32020"}},
		{frame(1, "ping", `{`+modernMeta+`}`), headers("ping", ""), []string{"404", "-32601"}},
		{frame(1, "tools/list", `{}`), headers("tools/list", ""), []string{"400"}},
		{`{"id":`, nil, []string{"400", "-32700"}},
	} {
		got, _ := post(t.Context(), address, tc.body, tc.headers...)
		contains(t, got, tc.want...)
	}

	ctx, leave := context.WithCancel(t.Context())
	go post(ctx, address, frame(9, "tools/call", `{"name":"sleep","arguments":{"ms":600000},`+modernMeta+`}`), headers("tools/call", "sleep")...)
	eventually(t, "the call", func() bool { return server.Ledger().Count(faults.Called, "sleep") == 1 })
	leave()
	eventually(t, "the cancellation", func() bool { return server.Ledger().Count(faults.Cancelled, "9") == 1 })
}
