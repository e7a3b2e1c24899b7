package faults_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hermes-mcp/hermes-mcp/integration/faults"
)

func bubble(t *testing.T, name string, script faults.Script, test func(*testing.T, *faults.Server)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { test(t, newServer(t, script)) })
	})
}

func elapsed(f func()) time.Duration {
	begin := time.Now()
	f()
	return time.Since(begin)
}

func TestBadScripts(t *testing.T) {
	for want, script := range map[string]faults.Script{
		`named "ecko"`: {Tools: []string{"ecko"}},
		"JSON object":  {Capabilities: "[]"},
		"negative":     {PageSize: -1},
		"unknown kind": {Faults: []faults.Fault{{}}},
		"ledger":       {Ledger: t.TempDir()},
	} {
		_, err := faults.New(script)
		contains(t, fmt.Sprint(err), want)
	}
	_, err := with("crash:start=1").Command()
	contains(t, fmt.Sprint(err), "needs a ledger")
}

func TestScriptedServer(t *testing.T) {
	bubble(t, "tools", faults.Script{}, func(t *testing.T, s *faults.Server) {
		p := dial(s).shake()
		equal(t, p.call("echo", `{"z":9007199254740993, "a":1.10}`), `{"z":9007199254740993, "a":1.10}`)
		equal(t, p.call("counter", `{}`)+p.call("counter", `{}`)+dial(s).shake().call("counter", `{}`), "121")
		contains(t, p.request("tools/call", call("raw", `{"result":"{\"later\":\n1}"}`)), `"result":{"later": 1}}`)
		contains(t, p.request("tools/call", call("fail", `{}`)), `"isError":true`)
		contains(t, p.request("tools/call", call("link", `{}`)), "resource_link")
		contains(t, p.call("error", `{"code":7}`), `"code":7`)
		contains(t, p.call("blob", `{"bytes":-1}`), "-32602")
		contains(t, p.call("nothing", `{}`), "unknown tool")
		equal(t, p.call("peek", `{}`)+p.call("effect", `{"text":"a"}`)+p.call("die", `{}`), "donedoneEOF")
		equal(t, s.Ledger().Count(faults.Effect), 2)
		equal(t, s.Ledger().Of(faults.Effect, "effect")[0].Detail, "a")
	})
	bubble(t, "cancelling", faults.Script{}, func(t *testing.T, s *faults.Server) {
		p := dial(s).shake()
		p.send("tools/call", call("sleep", `{"ms":1000}`))
		p.send("tools/call", `{"name":"sleep","arguments":{"ms":2000,"steps":2},"_meta":{"progressToken":"p"}}`)
		fmt.Fprintln(p.out, `{"method":"notifications/cancelled","params":{"requestId":2}}`)
		contains(t, p.read(), `"progress":1`)
		contains(t, p.read(), `"progress":2`)
		contains(t, p.read(), `"id":3`, "slept")
		equal(t, s.Ledger().Of(faults.Busiest)[1].InFlight, 2)
		equal(t, s.Ledger().Count(faults.Cancelled, "2"), 1)
	})
	bubble(t, "notifications", faults.Script{}, func(t *testing.T, s *faults.Server) {
		p := dial(s).shake()
		p.request("logging/setLevel", `{"level":"warning"}`)
		equal(t, p.call("log", `{"level":"info"}`), "logged")
		contains(t, p.call("log", `{"level":"error"}`)+p.read(), "notifications/message", "logged")
		p.request("resources/subscribe", `{"uri":"faults://note"}`)
		contains(t, p.call("touch", `{}`)+p.read(), "resources/updated", "touched")
		p.request("resources/unsubscribe", `{"uri":"faults://note"}`)
		equal(t, p.call("touch", `{}`), "touched")
		contains(t, p.request("resources/read", `{"uri":"faults://note"}`), "version 3")
	})
	bubble(t, "stateless", faults.Script{Revisions: []string{"2026-07-28"}}, func(t *testing.T, s *faults.Server) {
		p := dial(s)
		contains(t, p.request("initialize", initialize), "-32022", `"supported":["2026-07-28"]`)
		contains(t, p.request("ping", `{`+modernMeta+`}`), "-32601")
		contains(t, p.request("subscriptions/listen", `{"notifications":{"resourceSubscriptions":["faults://note"]},`+modernMeta+`}`), "acknowledged")
		contains(t, p.request("tools/call", `{"name":"touch",`+modernMeta+`}`)+p.read(), `subscriptionId":3`, `"resultType":"complete"`)
		contains(t, p.request("tools/call", `{"name":"sample",`+modernMeta+`}`), "-32021")
		contains(t, p.request("tools/call", `{"name":"roots","arguments":{"force":true},`+modernMeta+`}`), "input_required", "roots/list")
	})
	old := faults.Script{Revisions: []string{"2025-03-26"}, Capabilities: `{"tools":{}}`, Tools: []string{"pid"}, RawTools: []string{`{"name":5}`}}
	bubble(t, "old and narrow", old, func(t *testing.T, s *faults.Server) {
		p := dial(s)
		contains(t, p.request("server/discover", `{`+modernMeta+`}`), "-32601")
		contains(t, p.request("tools/list", `{}`), "initialize must come first")
		contains(t, p.request("initialize", initialize), "2025-03-26")
		contains(t, p.request("prompts/list", `{}`), "-32601")
		contains(t, p.request("tools/list", `{}`), `"tools":[{"name":"pid"`, `},{"name":5}]`)
	})
	bubble(t, "wedge", faults.Script{}, func(t *testing.T, s *faults.Server) {
		p := dial(s).shake()
		p.send("tools/call", call("wedge", `{}`))
		time.AfterFunc(time.Hour, s.Crash)
		equal(t, p.request("ping", `{}`), "EOF")
	})
}

func TestStreamFaults(t *testing.T) {
	const done = `{"jsonrpc":"2.0","id":2,"result":{"content":[{"type":"text","text":"done"}]}}`
	for _, tc := range []struct {
		fault   string
		lines   []string // the answer to one call of effect
		took    time.Duration
		effects int
	}{
		{"crash-before", []string{"EOF"}, 0, 0},
		{"crash-during", []string{"EOF"}, 0, 1},
		{"crash-after:delay=1s", []string{done, "EOF"}, time.Second, 1},
		{"crash:after=2s", []string{done, "EOF"}, 2 * time.Second, 1},
		{"flap", []string{"EOF"}, 0, 0},
		{"freeze:delay=3s", []string{done}, 3 * time.Second, 1},
		{"freeze", []string{"EOF"}, time.Hour, 0},
		{"mute:tool=effect", []string{"EOF"}, time.Hour, 0},
		{"drop", []string{"EOF"}, time.Hour, 1},
		{"latency", []string{done}, time.Second, 1},
		{"repeat:count=2", []string{done, done, done}, 0, 1},
		{"cut", []string{done[:len(done)/2] + "EOF"}, 0, 1},
		{"refuse:status=-1,text=no", []string{`{"jsonrpc":"2.0","id":2,"error":{"code":-1,"message":"no"}}`}, 0, 0},
		{"noise:nth=2,text=hi", []string{"hi", done}, 0, 1},
		{"notification-flood:count=1,text=n", []string{`{"jsonrpc":"2.0","method":"n","params":{}}`, done}, 0, 1},
		{"http-status", []string{done}, 0, 1},
	} {
		bubble(t, tc.fault, with(tc.fault), func(t *testing.T, s *faults.Server) {
			p := dial(s).shake()
			time.AfterFunc(time.Hour, s.Crash)
			equal(t, tc.took, elapsed(func() {
				p.send("tools/call", call("effect", `{}`))
				for _, want := range tc.lines {
					equal(t, p.read(), want)
				}
			}))
			equal(t, s.Ledger().Count(faults.Effect), tc.effects)
		})
	}
	bubble(t, "garble", with("garble"), func(t *testing.T, s *faults.Server) {
		for p := dial(s).shake(); p.lastID < 50; {
			equal(t, json.Valid([]byte(p.request("tools/call", call("echo", `{}`)))), false)
		}
	})
	bubble(t, "slow start", with("banner:text=hello", "slow-start"), func(t *testing.T, s *faults.Server) {
		p := dial(s)
		equal(t, p.read(), "hello")
		equal(t, elapsed(func() { p.shake() }), 2*time.Second)
	})
	bubble(t, "latency holds up nothing else", with("latency:nth=1"), func(t *testing.T, s *faults.Server) {
		p := dial(s).shake()
		p.send("tools/call", call("echo", `"slow"`))
		equal(t, p.call("echo", `"fast"`), `"fast"`)
		contains(t, p.read(), "slow")
	})
	bubble(t, "pages", with("endless-pages:count=2"), func(t *testing.T, s *faults.Server) {
		p := dial(s).shake()
		contains(t, p.request("tools/list", `{}`), `"echo"`, `"nextCursor":"extra-page-1"`)
		contains(t, p.request("tools/list", `{"cursor":"extra-page-1"}`), `"page1"`, `"nextCursor":"extra-page-2"`)
		equal(t, strings.Contains(p.request("tools/list", `{"cursor":"extra-page-2"}`), "nextCursor"), false)
	})
	bubble(t, "cursor loop", with("cursor-loop"), func(t *testing.T, s *faults.Server) {
		contains(t, dial(s).shake().request("tools/list", `{"cursor":"extra-page-1"}`), `"nextCursor":"extra-page-1"`)
	})
}

// pattern makes a call each second in each of two starts, and marks those refused with x.
func pattern(s *faults.Server, calls int) string {
	var marks []byte
	for range 2 {
		p := dial(s).shake()
		for range calls {
			if p.call("echo", `1`) == "1" {
				marks = append(marks, '.')
			} else {
				marks = append(marks, 'x')
			}
			time.Sleep(time.Second)
		}
	}
	return string(marks)
}

func TestTriggers(t *testing.T) {
	for trigger, want := range map[string]string{
		"nth=2":             ".x...x..",
		"nth=3+":            "..xx..xx",
		"method=*,nth=2":    "x...x...",
		"start=2,nth=1-2":   "....xx..",
		"times=5":           "xxxxx...",
		"after=1s,until=3s": ".xx..xx.",
		"tool=other":        "........",
	} {
		bubble(t, trigger, with("refuse:"+trigger), func(t *testing.T, s *faults.Server) { equal(t, pattern(s, 4), want) })
	}
	synctest.Test(t, func(t *testing.T) {
		seeded := func(seed uint64) string {
			return pattern(newServer(t, faults.Script{Faults: faults.MustParse("refuse:p=0.5"), Seed: seed}), 32)
		}
		equal(t, seeded(1), seeded(1))
		equal(t, seeded(1) == seeded(2), false)
	})
	bubble(t, "inject", faults.Script{}, func(t *testing.T, s *faults.Server) {
		p := dial(s).shake()
		remove := must(s.Inject(faults.Fault{Kind: faults.Refuse}))
		contains(t, p.call("echo", `1`), "refused")
		remove()
		equal(t, p.call("echo", `1`), "1")
		equal(t, s.Ledger().Count(faults.Fired, "refuse"), 1)
	})
}
