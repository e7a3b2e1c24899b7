package gateway_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
)

func TestPayloadsAreExact(t *testing.T) {
	eachPairing(t, func(t *testing.T, k kind, upstream string) {
		p := newRig(t, server("a", upstream)).join(k)
		const arguments = `{"z":9007199254740993,"a":0.10000000000000000001,"s":"\u00e9<>"}`
		equal(t, p.call("a__echo", arguments), arguments)

		const members = `"later":1,"content":[{"type":"new","z":1,"a":2}],"structuredContent":{"id":9007199254740993}}`
		result := p.request("tools/call", call("a__raw", `{"result":`+strconv.Quote("{"+members)+`}`)).Get("result").Raw
		if k.revision == modern {
			equal(t, result, `{"resultType":"complete",`+members)
		} else {
			equal(t, result, "{"+members)
		}
		equal(t, len(p.call("a__blob", `{"bytes":2500000}`)), 2500000)

		seen := p.request("tools/call", `{"name":"a__params","later":[1],"task":{},"_meta":{"trace":"t1"}}`).Get("result.content.0.text").Str
		contains(t, seen, `"later":[1]`, `"trace":"t1"`)
		lacks(t, seen, "task")
	})
}

func TestOnlyTheResolvedToolRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := server("a", legacy)
		b.Server.Tools.Exclude = []string{"effect"}
		r := newRig(t, b)
		p := r.connect(peer{kind: kind{"http", legacy}, server: "a"})
		for params, code := range map[string]int64{
			`{"name":"effect"}`:                    -32602,
			`{"name":"echo","name":"effect"}`:      -32602,
			`{"name":"echo","n\u0061me":"effect"}`: -32602,
			`{"name":"effect","name":"echo"}`:      0,
			`{"name":"echo","Name":"effect"}`:      0,
		} {
			equal(t, p.request("tools/call", params).Get("error.code").Int(), code)
		}
		equal(t, r.count("a", faults.Effect), 0)
	})
}

func TestErrors(t *testing.T) {
	eachClient(t, func(t *testing.T, k kind) {
		p := newRig(t, server("a", legacy), server("down", legacy, "crash:text=no-database")).join(k)
		for _, c := range []struct {
			method, params string
			code           int64
		}{
			{"tools/call", call("a__nothing", "{}"), -32602},
			{"tools/call", `{}`, -32602},
			{"tools/call", `{"name":7}`, -32602},
			{"tools/call", call("a__echo", "[]"), -32602},
			{"tools/call", call("a__echo", "null"), 0},
			{"tools/call", `{"name":"a__echo"}`, 0},
			{"tools/call", call("a__error", `{"code":4321}`), 4321},
			{"prompts/get", `{"name":"nothing"}`, -32602},
			{"prompts/get", `{"name":"down__greet"}`, -32603},
			{"tools/list", `{"cursor":"x"}`, -32602},
			{"tools/list", `{"cursor":null}`, 0},
			{"completion/complete", `{}`, -32602},
			{"resources/read", `{}`, -32602},
			{"no/such", `{}`, -32601},
		} {
			if m := p.request(c.method, c.params); m.Get("error.code").Int() != c.code {
				t.Errorf("%s %s: got %s, want code %d", c.method, c.params, m.Raw, c.code)
			}
		}
		for tool, want := range map[string]string{"down__echo": `server "down"`, "a__die": "outcome unknown"} {
			m := p.request("tools/call", call(tool, "{}"))
			equal(t, m.Get("result.isError").Bool(), true)
			contains(t, m.Get("result.content.0.text").Str, want)
		}
		for _, result := range []string{"null", "[]", "7"} {
			equal(t, p.request("tools/call", call("a__raw", `{"result":"`+result+`"}`)).Get("result").IsObject(), true)
			equal(t, p.call("a__echo", "{}"), "{}")
		}
	})
}

func TestIDsAreEchoedExactly(t *testing.T) {
	eachClient(t, func(t *testing.T, k kind) {
		p := newRig(t, server("a", legacy)).join(k)
		for _, id := range []string{`0`, `-1`, `1.50`, `1e3`, `123456789012345678901234567890`, `""`, `"\u0041 \n"`, `"` + strings.Repeat("x", 500) + `"`} {
			p.send(p.encode(id, "tools/call", call("a__echo", "{}")))
			m := p.response()
			equal(t, m.Get("id").Raw, id)
			equal(t, m.Get("result.content.0.text").Str, "{}")
		}
	})
}

func TestMalformedMessagesLeaveTheClientUsable(t *testing.T) {
	eachClient(t, func(t *testing.T, k kind) {
		p := setup{config: config.Config{Policy: config.Policy{MaxMessageBytes: 20000}}}.start(t, server("a", legacy)).join(k)
		deep := strings.Repeat("[", 2000) + strings.Repeat("]", 2000)
		for message, want := range map[string]string{
			`hello`:                                "null -32700",
			`{"id":1,"method":"ping"`:              "1 -32700",
			`42`:                                   "null -32600",
			`[]`:                                   "null -32600",
			`{"id":1}`:                             "1 -32600",
			`{"id":1,"method":2}`:                  "1 -32600",
			`{"id":null,"method":"ping"}`:          "null -32600",
			`{"id":{},"method":"ping"}`:            "null -32600",
			`{"id":1,"method":"ping","params":[]}`: "1 -32602",
			`{"id":1,"method":"ping","params":{"a":` + deep + `}}`:                  "1 -32600",
			`{"method":"ping","params":{"a":"` + strings.Repeat("x", 20000) + `"}}`: "null -32600",
		} {
			p.send(message)
			m := p.response()
			if got := m.Get("id").Raw + " " + m.Get("error.code").Raw; got != want {
				t.Errorf("%.60s: got %s, want %s", message, m.Raw, want)
			}
		}
		for _, ignored := range []string{`{"id":99,"result":{}}`, `{"method":"no/such"}`, `{"id":null,"method":"notifications/initialized"}`} {
			p.send(ignored)
		}
		equal(t, len(p.news("")), 0)
		equal(t, p.call("a__echo", "{}"), "{}")
	})
}

func TestDuplicateIDsEachGetTheirAnswer(t *testing.T) {
	eachClient(t, func(t *testing.T, k kind) {
		b := server("a", legacy)
		b.Parallel = true
		p := newRig(t, b).join(k)
		p.send(p.encode("7", "tools/call", call("a__sleep", `{"ms":2000,"text":"slow"}`)))
		p.send(p.encode("7", "tools/call", call("a__sleep", `{"ms":1000,"text":"quick"}`)))
		equal(t, p.response().Get("result.content.0.text").Str, "quick")
		equal(t, p.response().Get("result.content.0.text").Str, "slow")
	})
}

func TestBatch(t *testing.T) {
	for _, transport := range []string{"stream", "http"} {
		bubble(t, transport, func(t *testing.T) {
			p := newRig(t, server("a", legacy)).join(kind{transport, "2025-03-26"})
			p.send("[" + strings.Join([]string{
				p.encode("1", "tools/call", call("a__counter", "{}")),
				p.encode("2", "tools/call", call("a__counter", "{}")),
				`{"method":"notifications/initialized"}`,
				p.encode("3", "tools/call", call("a__sleep", `{"ms":100000}`)),
				`{"method":"notifications/cancelled","params":{"requestId":3}}`,
				`[]`,
				p.encode("4", "tools/call", call("a__ask", "{}")),
			}, ",") + "]")
			m := p.response()
			equal(t, m.Get("#.id").Raw, "[1,2,null,4]")
			equal(t, m.Get("0.result.content.0.text").Str+m.Get("1.result.content.0.text").Str, "12")

			p.send(`[{"method":"notifications/initialized"}]`)
			equal(t, len(p.news("")), 0)
			p.send("[" + strings.Repeat(`{"id":1,"method":"ping"},`, 1024) + "{}]")
			contains(t, p.response().Get("error.message").Str, "1024")
		})
	}
}

func TestProgressAndLogsReachTheirCaller(t *testing.T) {
	eachPairing(t, func(t *testing.T, k kind, upstream string) {
		r := newRig(t, server("a", upstream))
		p, other := r.connect(peer{kind: k, logLevel: "warning"}), r.connect(peer{kind: k, logLevel: "debug"})
		p.request("tools/call", `{"name":"a__sleep","arguments":{"ms":300,"steps":3},"_meta":{"progressToken":9007199254740993}}`)
		progress := p.news("notifications/progress")
		equal(t, len(progress), 3)
		for i, m := range progress {
			equal(t, m.Get("params.progressToken").Raw, "9007199254740993")
			equal(t, m.Get("params.progress").Int(), int64(i+1))
		}
		p.call("a__sleep", `{"ms":300,"steps":3}`)
		equal(t, len(p.news("notifications/progress")), 0)

		if k.revision == legacy {
			equal(t, p.request("logging/setLevel", `{"level":"loud"}`).Get("error.code").Int(), -32602)
			p.request("logging/setLevel", `{"level":"warning"}`)
			other.request("logging/setLevel", `{"level":"debug"}`)
		} else {
			equal(t, r.connect(peer{kind: k, logLevel: "loud"}).request("tools/list", "{}").Get("error.code").Int(), -32602)
		}
		other.call("a__log", `{"level":"debug","text":"theirs"}`)
		p.call("a__log", `{"level":"info","text":"minor"}`)
		p.call("a__log", `{"level":"error","text":"ours"}`)
		for client, want := range map[*peer]string{p: "ours", other: "theirs"} {
			logs := client.news("notifications/message")
			if len(logs) != 1 || logs[0].Get("params.data").Str != want {
				t.Errorf("got %v, want only %q", logs, want)
			}
		}
	})
}

func TestCancellation(t *testing.T) {
	eachPairing(t, func(t *testing.T, k kind, upstream string) {
		r := newRig(t, server("a", upstream))
		p, other := r.join(k), r.join(k)
		p.cancel("999")
		p.call("a__echo", "{}")
		p.cancel(strconv.Itoa(p.lastID))
		synctest.Wait()

		id := p.start("tools/call", call("a__sleep", `{"ms":100000}`))
		synctest.Wait()
		other.cancel(id)
		equal(t, r.count("a", faults.Cancelled), 0)
		p.cancel(id)
		equal(t, r.count("a", faults.Cancelled), 1)
		equal(t, len(p.news("")), 0)
		equal(t, p.call("a__echo", "{}"), "{}")
	})
}

func TestLegacyDisconnectDoesNotCancel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, server("a", legacy))
		p := r.join(kind{"http", legacy})
		p.start("tools/call", call("a__sleep", `{"ms":1000}`))
		synctest.Wait()
		p.hangUp()
		time.Sleep(2 * time.Second)
		equal(t, r.count("a", faults.Called), 1)
		equal(t, r.count("a", faults.Cancelled), 0)
	})
}

func TestPromptsAndCompletion(t *testing.T) {
	eachPairing(t, func(t *testing.T, k kind, upstream string) {
		plain := server("plain", upstream)
		plain.Capabilities = `{"prompts":{}}`
		p := newRig(t, server("a", upstream), server("bee", upstream), plain).join(k)
		equal(t, p.request("prompts/list", "{}").Get("result.prompts.#.name").Raw, `["a__greet","bee__greet","plain__greet"]`)
		contains(t, p.request("prompts/get", call("bee__greet", `{"name":"Ada"}`)).Get("result.messages").Raw, "bee", "Ada")

		complete := func(ref, argument string) int64 {
			m := p.request("completion/complete", fmt.Sprintf(`{"ref":%s,"argument":{"name":%q,"value":""}}`, ref, argument))
			equal(t, m.Get("error").Raw, "")
			return m.Get("result.completion.values.#").Int()
		}
		equal(t, complete(`{"type":"ref/prompt","name":"bee__greet"}`, "name") > 0, true)
		equal(t, complete(`{"type":"ref/resource","uri":"hermes-mcp://bee/faults://items/{id}"}`, "id") > 0, true)
		equal(t, complete(`{"type":"ref/prompt","name":"plain__greet"}`, "name"), 0)
	})
}

func TestOutputThatIsNoObjectIsWrappedForLegacyClients(t *testing.T) {
	eachClient(t, func(t *testing.T, k kind) {
		b := server("a", modern)
		b.RawTools = []string{`{"name":"rows","inputSchema":{"type":"object"},"outputSchema":{"type":"array","$defs":{"r":{}}}}`}
		p := newRig(t, b).join(k)
		schema := p.request("tools/list", "{}").Get(`result.tools.#(name="a__rows").outputSchema`).Raw
		content := p.request("tools/call", call("a__raw", `{"result":"{\"content\":[],\"structuredContent\":[1]}"}`)).Get("result.structuredContent").Raw
		if k.revision == modern {
			equal(t, schema, `{"type":"array","$defs":{"r":{}}}`)
			equal(t, content, `[1]`)
		} else {
			equal(t, schema, `{"type":"object","required":["result"],"$defs":{"r":{}},"properties":{"result":{"type":"array"}}}`)
			equal(t, content, `{"result":[1]}`)
		}
	})
}

func TestShareClient(t *testing.T) {
	eachClient(t, func(t *testing.T, k kind) {
		own := server("own", legacy)
		own.Share = config.ShareClient
		r := newRig(t, own, server("shared", legacy))
		const capabilities = `{"elicitation":{}}`
		first := r.connect(peer{kind: k, name: "first", capabilities: capabilities})
		second := r.connect(peer{kind: k, name: "second", capabilities: capabilities})
		equal(t, first.call("own__counter", "{}")+first.call("own__counter", "{}")+second.call("own__counter", "{}"), "121")
		equal(t, first.call("shared__counter", "{}")+second.call("shared__counter", "{}"), "12")

		instances := func() (n int) {
			time.Sleep(5 * time.Second)
			for _, s := range r.sys.Status() {
				if s.Instance != "" {
					n++
				}
				if first.session != "" {
					lacks(t, s.Instance, first.session)
				}
			}
			return n
		}
		equal(t, instances(), 2)
		switch {
		case k.transport == "stream":
			first.stdin.Close()
		case k.revision == legacy:
			first.do("DELETE", "")
		default:
			time.Sleep(29 * time.Minute)
			second.call("own__counter", "{}")
			time.Sleep(2 * time.Minute)
		}
		equal(t, instances(), 1)
	})
}
