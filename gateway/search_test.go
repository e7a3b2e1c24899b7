package gateway_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/hermes-mcp/hermes-mcp/gateway"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
)

func searching() setup { return setup{options: gateway.Options{Search: true}} }

func TestSearchListsThreeToolsThatNeverChange(t *testing.T) {
	eachClient(t, func(t *testing.T, k kind) {
		a := server("a", legacy)
		a.Filler = 500
		p := searching().start(t, a).join(k)
		list := p.request("tools/list", "{}")
		equal(t, list.Get("result.tools.#.name").Raw, `["search_tools","describe_tool","call_tool"]`)
		if len(list.Raw) >= 2000 {
			t.Errorf("the list has %d bytes", len(list.Raw))
		}
		p.listen()
		contains(t, p.call("search_tools", `{"query":"filler499"}`), "a__filler499(")
		contains(t, p.call("describe_tool", `{"name":"a__region"}`), `"name":"a__region"`, "inputSchema")
		p.call("call_tool", call("a__grow", `{"name":"sprout"}`))
		time.Sleep(time.Minute)
		contains(t, p.call("search_tools", `{"query":"sprouts"}`), "a__sprout(")
		equal(t, len(p.news("notifications/tools/list_changed")), 0)
	})
}

func TestSearchCallsTakeTheUsualPath(t *testing.T) {
	eachPairing(t, func(t *testing.T, k kind, upstream string) {
		r := searching().start(t, server("a", upstream))
		p := r.join(k)
		const exact = `{"z":9007199254740993, "a":1.0,"\u0061":"\ud83d\ude00"}`
		equal(t, p.call("call_tool", call("a__echo", exact)), exact)
		contains(t, p.call("call_tool", `{"name":"a__ask"}`), "teal")

		p.request("tools/call", `{"name":"call_tool","_meta":{"progressToken":"p"},"arguments":`+call("a__sleep", `{"ms":30,"steps":3}`)+`}`)
		equal(t, len(p.news("notifications/progress")), 3)

		id := p.start("tools/call", call("call_tool", call("a__sleep", `{"ms":60000}`)))
		synctest.Wait()
		p.cancel(id)
		equal(t, r.count("a", faults.Cancelled), 1)
	})
}

func TestSearchKeepsFiltersProjectsAndTrust(t *testing.T) {
	eachClient(t, func(t *testing.T, k kind) {
		a, b := server("a", legacy), server("b", legacy)
		a.Untrusted, a.Server.Tools.Exclude = true, []string{"counter"}
		b.Projects = []string{t.TempDir()}
		r := searching().start(t, a, b)
		p := r.join(k)
		for _, name := range []string{"a__counter", "b__echo"} {
			lacks(t, p.call("search_tools", `{"query":"`+name+`","limit":100}`), name)
			for _, tool := range []string{"describe_tool", "call_tool"} {
				equal(t, p.request("tools/call", call(tool, `{"name":"`+name+`"}`)).Get("result.isError").Bool(), true)
			}
		}
		effect := call("a__effect", "{}")
		declining := r.connect(peer{kind: k, answer: `{"action":"decline"}`})
		equal(t, declining.request("tools/call", call("call_tool", effect)).Get("result.isError").Bool(), true)
		equal(t, r.count("a", faults.Called)+r.count("b", faults.Called), 0)
		equal(t, p.call("call_tool", effect), "done")
		contains(t, p.news("elicitation/create")[0].Raw, "effect")
	})
}

func TestSearchExplainsMistakesToTheModel(t *testing.T) {
	eachClient(t, func(t *testing.T, k kind) {
		r := searching().start(t, server("a", legacy))
		p := r.connect(peer{kind: k, server: "a"})
		for arguments, want := range map[string]string{
			`{}`:                               `"name" must be`,
			`{"name":"echo","text":"hello"}`:   `"text" is not a parameter`,
			`{"name":"echo","arguments":"{}"}`: "must be a JSON object",
			`{"name":"call_tool"}`:             "call_tool",
		} {
			result := p.request("tools/call", call("call_tool", arguments)).Get("result")
			equal(t, result.Get("isError").Bool(), true)
			contains(t, result.Get("content.0.text").Str, want)
		}
		equal(t, r.count("a", faults.Called), 0)
		lacks(t, p.call("search_tools", `{"query":"echo"}`), "a__")
		equal(t, p.call("call_tool", call("echo", "{}")), p.call("echo", "{}"))
	})
}
