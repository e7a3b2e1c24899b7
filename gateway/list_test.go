package gateway_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hermes-mcp/hermes-mcp/gateway"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
)

func TestListsAreMergedOrUnderOriginalNames(t *testing.T) {
	eachPairing(t, func(t *testing.T, k kind, upstream string) {
		z, a := server("z", upstream), server("a", upstream)
		z.Script.Tools, z.Instructions = []string{"echo"}, "Use z first."
		a.Script.Tools, a.Instructions = []string{"echo"}, "Use a last."
		a.RawTools = []string{`{"later":9007199254740993,"name":"odd","inputSchema":{"type":"object"}}`}
		r := newRig(t, z, a)
		hello := map[string]string{legacy: "initialize", modern: "server/discover"}[k.revision]

		merged := r.join(k)
		list := merged.request("tools/list", "{}").Get("result")
		equal(t, list.Get("tools.#.name").Raw, `["z__echo","a__echo","a__odd"]`)
		equal(t, list.Get("tools.2").Raw, `{"later":9007199254740993,"name":"a__odd","inputSchema":{"type":"object"}}`)
		equal(t, list.Get("ttlMs").Exists() && list.Get("cacheScope").Exists(), k.revision == modern)
		contains(t, merged.request(hello, "{}").Get("result.instructions").Str, "Use z first.", "Use a last.")

		one := r.connect(peer{kind: k, server: "a"})
		equal(t, one.request("tools/list", "{}").Get("result.tools.#.name").Raw, `["echo","odd"]`)
		equal(t, one.request("prompts/list", "{}").Get("result.prompts.#.name").Raw, `["greet"]`)
		equal(t, one.request("resources/templates/list", "{}").Get("result.resourceTemplates.#.uriTemplate").Raw, `["faults://items/{id}"]`)
		equal(t, one.request(hello, "{}").Get("result.instructions").Str, "Use a last.")
		equal(t, one.call("odd", "{}"), "called odd")
		equal(t, one.request("tools/call", call("z__echo", "{}")).Get("error.code").Int(), -32602)
	})
}

func TestUtilityToolsAreListedOnRequest(t *testing.T) {
	for _, on := range []bool{false, true} {
		bubble(t, fmt.Sprint(on), func(t *testing.T) {
			p := setup{options: gateway.Options{UtilityTools: on}}.start(t, server("a", legacy)).join(kind{"http", legacy})
			tool := p.request("tools/list", "{}").Get(`result.tools.#(name="a__read_resource")`)
			equal(t, tool.Get("inputSchema").IsObject(), on)
			if on {
				contains(t, p.call("a__read_resource", `{"uri":"faults://note"}`), "note")
			}
		})
	}
}

func TestReferencesAreInlinedOnRequest(t *testing.T) {
	const written = `{"type":"object","properties":{"a b":{"$ref":"#/$defs/n"}},"$defs":{"n":{"maximum":9007199254740993}}}`
	const inlined = `{"type":"object","properties":{"a b":{"maximum":9007199254740993}}}`
	a := server("a", legacy)
	a.RawTools = []string{`{"name":"t","inputSchema":` + written + `}`}
	listed := func(r *rig) string {
		return r.join(kind{"http", legacy}).request("tools/list", "{}").Get(`result.tools.#(name="a__t").inputSchema`).Raw
	}
	bubble(t, "option", func(t *testing.T) {
		equal(t, listed(setup{options: gateway.Options{InlineRefs: true}}.start(t, a)), inlined)
	})
	bubble(t, "key, at a reload", func(t *testing.T) {
		r := newRig(t, a)
		equal(t, listed(r), written)
		cfg := *r.sys.Config()
		cfg.Gateway.InlineRefs = true
		if err := r.sys.Apply(t.Context(), &cfg); err != nil {
			t.Fatal(err)
		}
		equal(t, listed(r), inlined)
	})
}

func TestListsWaitOnlyForTheLaunch(t *testing.T) {
	eachClient(t, func(t *testing.T, k kind) {
		launch := time.Now()
		r := newRig(t, server("slow", legacy, "slow-start:delay=5s"), server("mute", legacy, "mute"), server("a", legacy))
		r.connect(peer{kind: k, server: "a"}).request("tools/list", "{}")
		equal(t, time.Since(launch), 0)

		p := r.join(k)
		p.listen()
		p.call("a__echo", "{}")
		equal(t, time.Since(launch) <= 2*time.Second, true)
		contains(t, p.request("tools/list", "{}").Raw, "slow__echo", "a__echo")
		equal(t, time.Since(launch), 8*time.Second)
		p.request("tools/list", "{}")
		equal(t, time.Since(launch), 8*time.Second)
		equal(t, len(p.news("notifications/tools/list_changed")), 0)
	})
}

func TestALateServerIsAnnounced(t *testing.T) {
	eachClient(t, func(t *testing.T, k kind) {
		p := newRig(t, server("late", legacy, "slow-start:delay=20s")).join(k)
		p.listen()
		equal(t, p.request("prompts/list", "{}").Get("result.prompts").Raw, "[]")
		time.Sleep(30 * time.Second)
		for _, list := range []string{"tools", "prompts", "resources"} {
			equal(t, len(p.news("notifications/"+list+"/list_changed")), 1)
		}
		contains(t, p.request("prompts/get", call("late__greet", `{"name":"Ada"}`)).Raw, "Ada")
	})
}

func TestListChangedIsSentForRealChangesOnly(t *testing.T) {
	eachPairing(t, func(t *testing.T, k kind, upstream string) {
		r := newRig(t, server("a", upstream, "notification-flood:tool=echo,count=20"), server("b", upstream))
		p, elsewhere := r.join(k), r.connect(peer{kind: k, server: "b"})
		p.request("tools/list", "{}")
		p.listen()
		elsewhere.listen()

		p.call("a__echo", "{}")
		r.servers["a"].Crash()
		time.Sleep(2 * time.Minute)
		equal(t, len(p.news("notifications/tools/list_changed")), 0)

		p.call("a__grow", "{}")
		time.Sleep(2 * time.Minute)
		equal(t, len(p.news("notifications/tools/list_changed")), 1)
		equal(t, len(p.heard), 0)
		equal(t, len(elsewhere.news("notifications/tools/list_changed")), 0)
		equal(t, p.call("a__grown", "{}"), "called grown")
	})
}

func TestLinksLeadBackToTheirServer(t *testing.T) {
	eachPairing(t, func(t *testing.T, k kind, upstream string) {
		r := newRig(t, server("ant", upstream), server("bee", upstream))
		p := r.join(k)
		for _, name := range []string{"ant", "bee"} {
			for _, own := range []string{"faults://note", "faults://items/7", "other://unlisted"} {
				before := r.count(name, faults.Received, "resources/read")
				uri := p.request("tools/call", call(name+"__link", `{"uri":"`+own+`"}`)).Get(`result.content.#(type="resource_link").uri`).Str
				m := p.request("resources/read", `{"uri":"`+uri+`"}`)
				equal(t, r.count(name, faults.Received, "resources/read"), before+1)
				if strings.HasPrefix(own, "faults") {
					equal(t, m.Get("result.contents.0.uri").Str, uri)
					contains(t, m.Get("result.contents.0.text").Str, name)
				}
			}
		}
		contains(t, p.request("resources/list", "{}").Raw, `"hermes-mcp://ant/faults://note"`, `"hermes-mcp://bee/faults://note"`)
		contains(t, p.request("resources/read", `{"uri":"faults://note"}`).Get("error.message").Str, "hermes-mcp://bee/faults://note")
		missing := p.request("resources/read", `{"uri":"no://such"}`).Get("error")
		equal(t, missing.Get("code").Int(), map[string]int64{legacy: -32002, modern: -32602}[k.revision])
		equal(t, missing.Get("data.uri").Str, "no://such")
	})
}

func TestSubscriptionsSurviveARestart(t *testing.T) {
	eachPairing(t, func(t *testing.T, k kind, upstream string) {
		r := newRig(t, server("a", upstream), server("b", upstream))
		p, other := r.join(k), r.join(k)
		const uri = "hermes-mcp://b/faults://note"
		p.listen(uri)
		id := fmt.Sprint(p.lastID)
		other.listen()
		updates := func(server string) int {
			time.Sleep(5 * time.Second)
			other.call(server+"__touch", "{}")
			equal(t, len(other.news("notifications/resources/updated")), 0)
			news := p.news("notifications/resources/updated")
			for _, m := range news {
				equal(t, m.Get("params.uri").Str, uri)
				tag := m.Get("params._meta").Map()["io.modelcontextprotocol/subscriptionId"].Raw
				equal(t, tag, map[string]string{modern: id}[k.revision])
			}
			return len(news)
		}
		equal(t, updates("a"), 0)
		equal(t, updates("b"), 1)
		r.servers["b"].Crash()
		time.Sleep(5 * time.Second)
		p.news("notifications/resources/updated")
		equal(t, updates("b"), 1)

		if k.revision == modern {
			p.cancel(id)
		} else {
			p.request("resources/unsubscribe", `{"uri":"`+uri+`"}`)
		}
		synctest.Wait()
		equal(t, updates("b"), 0)
	})
}
