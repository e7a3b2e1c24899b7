package gateway_test

import (
	"fmt"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/gateway"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv/jsontest"
)

const showsApps = `{"extensions":{"io.modelcontextprotocol/ui":{"mimeTypes":["text/html;profile=mcp-app"]}}}`

// playApp plays a server with a view that it does not list, a tool that shows it, and one for the view alone.
func playApp(t *testing.T, started <-chan net.Conn, appTool string) sharer {
	s := sharer{end: newEnd(t, <-started)}
	s.told = s.answers("initialize", "{'protocolVersion':'2025-06-18','capabilities':{'tools':{},'resources':{}}}")
	s.next()
	s.answers("tools/list", "{'tools':[{'name':'show','inputSchema':{'type':'object'},'_meta':{'ui':{'resourceUri':'ui://app/main','x':1},'ui/resourceUri':'ui://app/main'}},"+
		"{'name':'"+appTool+"','inputSchema':{'type':'object'},'_meta':{'ui':{'visibility':['app']}}}]}")
	s.answers("resources/list", "{'resources':[]}")
	s.answers("resources/templates/list", "{'resourceTemplates':[]}")
	return s
}

func names(list jsontest.Value) (all []string) {
	for _, tool := range list.Get("result.tools").Array() {
		all = append(all, tool.Get("name").Str)
	}
	return all
}

func TestAppsWorkOnTheMergedEndpoint(t *testing.T) {
	eachClient(t, func(t *testing.T, k kind) {
		started := make(chan net.Conn, 2)
		r := setup{config: config.Config{Servers: []config.Server{{Name: "a", Command: "none"}}}, started: started}.start(t)
		a := playApp(t, started, "poll")
		contains(t, a.told, "io.modelcontextprotocol/ui", "'url':{}")
		host, plain := r.connect(peer{kind: k, capabilities: showsApps}), r.join(k)
		equal(t, fmt.Sprint(names(plain.request("tools/list", "{}"))), "[a__show]")
		equal(t, fmt.Sprint(names(host.request("tools/list", "{}"))), "[a__show poll]")
		equal(t, len(r.sys.Tools()), 1)
		read := func(s sharer, uri string) string {
			go s.answers("resources/read", "{'contents':[{'uri':'ui://app/main','text':'<p>'}]}")
			return host.request("resources/read", `{"uri":"`+uri+`"}`).Get("result.contents.0.uri").Str
		}
		equal(t, read(a, "ui://app/main"), "ui://app/main")
		for _, name := range []string{"poll", "show", "a__poll"} {
			go a.answers("tools/call", "{'content':[]}")
			host.call(name, "{}")
		}

		equal(t, r.sys.Add(t.Context(), config.Server{Name: "b", Command: "other"}), nil)
		b := playApp(t, started, "tick")
		synctest.Wait()
		const view = "ui://hermes-mcp+b/app/main"
		list := host.request("tools/list", "{}")
		equal(t, list.Get("result.tools.1._meta").Raw, `{"ui":{"resourceUri":"`+view+`","x":1},"ui/resourceUri":"`+view+`"}`)
		equal(t, read(b, view), view)
		contains(t, host.request("tools/call", call("show", "{}")).Raw, "a__show b__show")
		go b.answers("tools/call", "{'content':[{'type':'resource','resource':{'uri':'ui://app/main'}}],'_meta':{'ui/resourceUri':'ui://app/main'}}")
		equal(t, strings.Count(host.request("tools/call", call("tick", "{}")).Raw, view), 2)
	})
}

func TestSearchNeverReachesAToolOfAnApp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		started := make(chan net.Conn, 1)
		r := setup{config: config.Config{Servers: []config.Server{{Name: "a", Command: "none"}}}, options: gateway.Options{Search: true}, started: started}.start(t)
		a := playApp(t, started, "poll")
		p := r.connect(peer{kind: kind{"stream", legacy}, capabilities: showsApps})
		lacks(t, p.request("tools/call", call("search_tools", `{"query":"a show poll"}`)).Raw, "a__poll")
		for _, name := range []string{"a__poll", "poll"} {
			refusal := p.request("tools/call", call("call_tool", `{"name":"`+name+`"}`))
			equal(t, refusal.Get("result.isError").Bool(), true)
			lacks(t, strings.Replace(refusal.Raw, name, "", 1), "a__poll") // It is not suggested.
		}
		a.hearsNothing()
	})
}

// playModern plays a server that has extensions, some of them unknown, up to its lists.
func playModern(t *testing.T, entry config.Server) (*rig, *end) {
	started := make(chan net.Conn, 1)
	entry.Name, entry.Command, entry.Protocol = "s", "none", config.Stateless
	r := setup{config: config.Config{Servers: []config.Server{entry}}, started: started}.start(t)
	s := newEnd(t, <-started)
	s.answers("server/discover", "{'supportedVersions':['2026-07-28'],'capabilities':{'tools':{},'newer':{},"+
		"'extensions':{'io.modelcontextprotocol/skills':{'directoryRead':true},'io.modelcontextprotocol/files':{}}}}")
	contains(t, s.answers("tools/list", "{'tools':[{'name':'z','inputSchema':{'type':'object'}}]}"), "/tasks", "/ui")
	return r, s
}

func TestOnlyTheEndpointOfOneServerPassesWhatWeDoNotKnow(t *testing.T) {
	const declared = `{"extensions":{"io.modelcontextprotocol/files":{},"x/y":{},"io.modelcontextprotocol/ui":{}}}`
	for _, transport := range []string{"stream", "http"} {
		bubble(t, transport, func(t *testing.T) {
			r, s := playModern(t, config.Server{})
			k := kind{transport, modern}
			one, merged := r.connect(peer{kind: k, server: "s", capabilities: declared}), r.connect(peer{kind: k, capabilities: declared})
			offered := one.request("server/discover", "{}").Get("result.capabilities").Raw
			contains(t, offered, `skills":{"directoryRead":true}`, "newer", "/tasks", "/ui")
			lacks(t, offered, "files")
			lacks(t, merged.request("server/discover", "{}").Raw, "skills")

			one.start("skills/get", `{"uri":"skill://a/SKILL.md","name":1}`)
			sent := s.answers("skills/get", "{'resultType':'newer','skill':1}")
			contains(t, sent, "'uri':'skill://a/SKILL.md','name':1", "x/y")
			lacks(t, sent, "files")
			equal(t, one.response().Get("result").Raw, `{"resultType":"newer","skill":1}`)
			equal(t, merged.request("skills/list", "{}").Get("error.code").Raw, "-32601")
			equal(t, one.request("Tools/call", "{}").Get("error.code").Raw, "-32601")
			merged.start("tools/call", call("s__z", "{}"))
			contains(t, s.answers("tools/call", "{}"), "{'extensions':{'io.modelcontextprotocol/ui':{}}}")
		})
	}
}

func TestEventsGoOnlyToTheClientWhoseStreamTheyAreOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, s := playModern(t, config.Server{})
		ann, bob := r.connect(peer{kind: kind{"http", modern}, server: "s"}), r.connect(peer{kind: kind{"stream", modern}, server: "s"})
		upstreamID := func() string { return jsontest.Get(strings.ReplaceAll(s.next(), "'", `"`), "id").Raw }
		on := func(id, method, more string) {
			s.say("{'jsonrpc':'2.0','method':'" + method + "','params':{" + more + "'_meta':{'io.modelcontextprotocol/subscriptionId':" + id + "}}}")
		}
		id := ann.start("events/stream", `{"name":"mail"}`)
		stream := upstreamID()
		bob.start("subscriptions/listen", `{"notifications":{"toolsListChanged":true,"eventsListChanged":true}}`)
		listen := upstreamID()
		on(listen, "notifications/subscriptions/acknowledged", "'notifications':{'eventsListChanged':true},")
		equal(t, bob.next().Get("params.notifications").Raw, `{"toolsListChanged":true,"eventsListChanged":true}`)

		time.Sleep(24 * time.Hour)
		go s.answers("tools/call", "{}")
		bob.call("z", "{}") // The streams hold no slot of a serial server.
		on(stream, "notifications/events/event", "'n':1,")
		on(listen, "notifications/events/list_changed", "")
		events := ann.news("notifications/events/event")
		equal(t, len(events), 1)
		contains(t, events[0].Raw, `subscriptionId":`+id+"}")
		equal(t, len(bob.news("notifications/events/event")), 0)
		equal(t, len(bob.news("notifications/events/list_changed")), 1)
		ann.hangUp()
		contains(t, s.next(), "notifications/cancelled", stream)
	})
}

func TestAnUnknownMethodCannotGetRoundAFilter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, s := playModern(t, config.Server{Tools: config.Tools{Exclude: []string{"z"}}})
		p := r.connect(peer{kind: kind{"stream", modern}, server: "s"})
		equal(t, p.request("batch/call", "{}").Get("error.code").Raw, "-32601")
		offered := p.request("server/discover", "{}").Raw
		contains(t, offered, "skills")
		lacks(t, offered, "newer")
		s.hearsNothing()
	})
}

func TestTheEndOfAURLElicitationReachesTheClientThatWasAsked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		started := make(chan net.Conn, 1)
		r := setup{config: config.Config{Servers: []config.Server{{Name: "a", Command: "none"}}}, started: started}.start(t)
		a := playApp(t, started, "poll")
		asked, other := r.join(kind{"http", legacy}), r.join(kind{"stream", legacy})
		asked.start("tools/call", call("a__show", "{}"))
		id := jsontest.Get(strings.ReplaceAll(a.next(), "'", `"`), "id").Raw
		a.say("{'jsonrpc':'2.0','id':" + id + ",'error':{'code':-32042,'message':'go','data':{'elicitations':[{'mode':'url','elicitationId':'e'}]}}}")
		asked.response()
		a.say("{'jsonrpc':'2.0','method':'notifications/elicitation/complete','params':{'elicitationId':'e'}}")
		equal(t, len(asked.news("notifications/elicitation/complete")), 1)
		equal(t, len(other.news("notifications/elicitation/complete")), 0)
	})
}

func TestTheModernRevisionIsUsedWithAServerThatOffersMoreThere(t *testing.T) {
	const more = "{'supportedVersions':['2026-07-28'],'capabilities':{'extensions':{'io.modelcontextprotocol/skills':{}}}}"
	legacyStart := func(t *testing.T, started <-chan net.Conn) *end {
		s := newEnd(t, <-started)
		s.answers("initialize", "{'protocolVersion':'2025-11-25','capabilities':{'logging':{}}}")
		s.next()
		return s
	}
	for name, c := range map[string]struct {
		play func(t *testing.T, first *end, started <-chan net.Conn)
		want string
	}{
		"more": {func(t *testing.T, s *end, started <-chan net.Conn) {
			s.answers("server/discover", more)
			newEnd(t, <-started).answers("server/discover", more)
		}, modern},
		"the same": {func(_ *testing.T, s *end, _ <-chan net.Conn) {
			s.answers("server/discover", "{'supportedVersions':['2026-07-28'],'capabilities':{'logging':{}}}")
		}, legacy},
		"it ignores the question": {func(_ *testing.T, s *end, _ <-chan net.Conn) { s.next(); s.answers("ping", "{}") }, legacy},
		"it hangs":                {func(t *testing.T, _ *end, started <-chan net.Conn) { legacyStart(t, started).hearsNothing() }, legacy},
		"it exits": {func(t *testing.T, s *end, started <-chan net.Conn) {
			s.next()
			s.conn.Close()
			legacyStart(t, started).hearsNothing()
		}, legacy},
	} {
		bubble(t, name, func(t *testing.T) {
			started := make(chan net.Conn, 10)
			r := setup{config: config.Config{Servers: []config.Server{{Name: "s", Command: "none"}}}, started: started}.start(t)
			c.play(t, legacyStart(t, started), started)
			time.Sleep(time.Minute)
			status := r.sys.Status()[0]
			equal(t, fmt.Sprint(status.State, " ", status.Revision, " ", status.Restarts, " ", len(started)), "ready "+c.want+" 0 0")
		})
	}
}

func TestAnUnknownNotificationPassesOnlyWhileItsServerHasHadOneClient(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, s := playModern(t, config.Server{})
		ann, bob := r.connect(peer{kind: kind{"stream", legacy}, server: "s"}), r.connect(peer{kind: kind{"stream", legacy}, server: "s"})
		for _, p := range []*peer{ann, bob} {
			p.start("tools/call", call("z", "{}"))
			id := jsontest.Get(strings.ReplaceAll(s.next(), "'", `"`), "id").Raw
			s.say("{'jsonrpc':'2.0','method':'newer/during','params':{}}")
			synctest.Wait()
			s.say(resultOf(id, "{}"))
			p.response()
			s.say("{'jsonrpc':'2.0','method':'newer/after','params':{}}")
			synctest.Wait()
		}
		equal(t, fmt.Sprint(len(ann.news("newer/during")), len(ann.news("newer/after"))), "1 1")
		equal(t, fmt.Sprint(len(bob.news("newer/during")), len(bob.news("newer/after"))), "0 0")
	})
}
