package gateway_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/gateway"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv/jsontest"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// An end is one side of a conversation that the test plays by hand. Its lines have ' for ".
type end struct {
	t     *testing.T
	conn  io.WriteCloser
	lines chan string
}

func newEnd(t *testing.T, conn net.Conn) *end {
	e := &end{t: t, conn: conn, lines: make(chan string, 1000)}
	t.Cleanup(func() { conn.Close() })
	go func() {
		defer close(e.lines)
		for lines := bufio.NewScanner(conn); lines.Scan(); {
			e.lines <- strings.ReplaceAll(lines.Text(), `"`, "'")
		}
	}()
	return e
}

func (e *end) say(line string) {
	_, _ = io.WriteString(e.conn, strings.ReplaceAll(line, "'", `"`)+"\n")
}

func (e *end) next() string {
	e.t.Helper()
	select {
	case line := <-e.lines:
		return line
	case <-time.After(time.Hour):
		e.t.Fatal("no message came")
		return ""
	}
}

func (e *end) hears(line string) { e.t.Helper(); equal(e.t, e.next(), line) }

func (e *end) hearsNothing() {
	e.t.Helper()
	synctest.Wait()
	if len(e.lines) > 0 {
		e.t.Errorf("this came: %s", <-e.lines)
	}
}

// tells checks that a line arrives as it was written.
func (e *end) tells(other *end, line string) { e.t.Helper(); e.say(line); other.hears(line) }

// answers expects a request of the gateway's own, and returns its params.
func (e *end) answers(method, result string) string {
	e.t.Helper()
	m := jsontest.Parse(strings.ReplaceAll(e.next(), "'", `"`))
	equal(e.t, m.Get("method").Str, method)
	e.say(resultOf(m.Get("id").Raw, result))
	return strings.ReplaceAll(m.Get("params").Raw, `"`, "'")
}

func requestOf(id, method, params string) string {
	return fmt.Sprintf("{'jsonrpc':'2.0','id':%s,'method':'%s','params':%s}", id, method, params)
}

func resultOf(id, result string) string {
	return fmt.Sprintf("{'jsonrpc':'2.0','id':%s,'result':%s}", id, result)
}

func cancelOf(id string) string {
	return "{'jsonrpc':'2.0','method':'notifications/cancelled','params':{'requestId':" + id + ",'reason':'Esc'}}"
}

const (
	hello       = "{'protocolVersion':'2024-11-05','capabilities':{'x':{}},'clientInfo':{'name':'mine'}}"
	welcome     = "{'protocolVersion':'2024-11-05','capabilities':{'logging':{},'y':1},'serverInfo':{'name':'theirs'}}"
	initialized = "{'jsonrpc':'2.0','method':'notifications/initialized'}"
	twoTools    = "{'tools':[{'name':'a b'},{'name':'z'}]}"
	modernMeta  = "'_meta':{'io.modelcontextprotocol/protocolVersion':'2026-07-28','io.modelcontextprotocol/clientCapabilities':{}}"
)

// A conversation is a client with a server to itself.
type conversation struct {
	*rig
	client, server *end
	started        chan net.Conn
}

func converse(t *testing.T, home string, entry config.Server) *conversation {
	entry.Name, entry.Command, entry.Share = "s", "none", config.ShareClient
	c := &conversation{started: make(chan net.Conn, 100)}
	c.rig = setup{config: config.Config{Home: home, Servers: []config.Server{entry}}, started: c.started}.start(t)
	near, far := net.Pipe()
	go func() { _ = c.gw.ServeStream(t.Context(), far, far, gateway.Scope{Server: "s"}) }()
	c.client = newEnd(t, near)
	return c
}

func (c *conversation) nextProcess() { c.server = newEnd(c.t, <-c.started) }

// exchange checks that a request and its result pass as they were written.
func (c *conversation) exchange(id, method, params, result string) {
	c.t.Helper()
	c.client.tells(c.server, requestOf(id, method, params))
	c.server.tells(c.client, resultOf(id, result))
}

func (c *conversation) shakeHands() *conversation {
	c.t.Helper()
	c.client.say(requestOf("0", "initialize", hello))
	c.nextProcess()
	c.server.hears(requestOf("0", "initialize", hello))
	c.server.tells(c.client, resultOf("0", welcome))
	c.client.tells(c.server, initialized)
	return c
}

// restored plays a new process up to the end of its handshake.
func (c *conversation) restored() {
	c.t.Helper()
	c.nextProcess()
	equal(c.t, c.server.answers("initialize", welcome), hello)
	c.server.hears(initialized)
}

func (c *conversation) noOtherProcess() { c.t.Helper(); synctest.Wait(); equal(c.t, len(c.started), 0) }

func TestNoCallOfATransparentClientIsEndedOrRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := converse(t, "", config.Server{}).shakeHands()
		for id := range 200 {
			c.client.tells(c.server, requestOf(strconv.Itoa(id), "tools/call", "{'name':'unlisted'}"))
		}
		time.Sleep(48 * time.Hour)
		for id := 199; id >= 0; id-- {
			c.server.tells(c.client, resultOf(strconv.Itoa(id), "{'isError':true}"))
		}
		c.exchange("1", "tools/call", "{'name':'unlisted'}", "{}")
		c.server.hearsNothing()
		c.noOtherProcess()
	})
}

func TestANewProcessGetsWhatTheClientSetUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := converse(t, "", config.Server{}).shakeHands()
		c.exchange("1", "logging/setLevel", "{'level':'debug'}", "{}")
		c.exchange("2", "logging/setLevel", "{'level':'error'}", "{}")
		c.exchange("3", "resources/subscribe", "{'uri':'a:'}", "{}")
		c.exchange("4", "resources/subscribe", "{'uri':'b:'}", "{}")
		c.exchange("5", "resources/unsubscribe", "{'uri':'a:'}", "{}")
		c.exchange("6", "tools/list", "{}", twoTools)
		c.exchange("7", "prompts/list", "{}", "{'prompts':[]}")
		c.client.tells(c.server, requestOf("8", "tools/call", "{'name':'z'}"))
		c.server.conn.Close()
		contains(t, c.client.next(), "'id':8", "outcome unknown", "'isError':true")

		c.client.say(requestOf("9", "x/y", "[]"))
		c.restored()
		equal(t, c.server.answers("logging/setLevel", "{}"), "{'level':'error'}")
		equal(t, c.server.answers("resources/subscribe", "{}"), "{'uri':'b:'}")
		c.server.answers("tools/list", "{'tools':[]}")
		c.server.answers("prompts/list", "{'prompts':[]}")
		contains(t, c.client.next(), "resources/updated", "b:")
		contains(t, c.client.next(), "tools/list_changed")
		c.server.hears(requestOf("9", "x/y", "[]"))
		c.client.hearsNothing()
	})
}

func TestALateAnswerNeverSettlesANewProcessesQuestion(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := converse(t, "", config.Server{}).shakeHands()
		c.server.tells(c.client, requestOf("0", "elicitation/create", "{'message':'Keep?'}"))
		c.server.conn.Close()
		contains(t, c.client.next(), "notifications/cancelled", "'requestId':0")
		c.restored()
		c.server.say(requestOf("0", "elicitation/create", "{'message':'Delete?'}"))
		c.client.hears(requestOf("'hermes-mcp-1'", "elicitation/create", "{'message':'Delete?'}"))
		c.client.say(resultOf("0", "{'action':'accept'}"))
		c.client.say(resultOf("'hermes-mcp-1'", "{'action':'decline'}"))
		c.server.hears(resultOf("0", "{'action':'decline'}"))
	})
}

func TestACallAfterARestartWaitsForTheRoots(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := converse(t, "", config.Server{}).shakeHands()
		roots := func() {
			c.server.tells(c.client, requestOf("0", "roots/list", "{}"))
			c.client.tells(c.server, resultOf("0", "{'roots':[]}"))
		}
		roots()
		c.server.conn.Close()
		synctest.Wait()
		c.client.say(requestOf("1", "tools/call", "{'name':'z'}"))
		c.restored()
		time.Sleep(100 * time.Millisecond)
		roots()
		c.server.answers("ping", "{}")
		c.server.hears(requestOf("1", "tools/call", "{'name':'z'}"))
	})
}

func TestAListenOutlivesItsProcess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := converse(t, "", config.Server{})
		c.client.say(requestOf("0", "server/discover", "{"+modernMeta+"}"))
		c.nextProcess()
		c.server.answers("server/discover", "{}")
		c.client.hears(resultOf("0", "{}"))
		listen := requestOf("'L'", "subscriptions/listen", "{'notifications':{'resourceSubscriptions':['a:']},"+modernMeta+"}")
		ack := "{'jsonrpc':'2.0','method':'notifications/subscriptions/acknowledged','params':{'_meta':{'io.modelcontextprotocol/subscriptionId':'L'}}}"
		c.client.tells(c.server, listen)
		c.server.tells(c.client, ack)
		c.server.conn.Close()
		c.nextProcess()
		c.server.answers("server/discover", "{}")
		c.server.hears(listen)
		c.server.say(ack)
		contains(t, c.client.next(), "resources/updated", "subscriptionId':'L'")
		c.client.hearsNothing()
		c.client.tells(c.server, cancelOf("'L'"))
	})
}

func TestAServerIsReplacedAsHungOnlyWhenNobodyWaitsForIt(t *testing.T) {
	hang := func(t *testing.T) *conversation {
		c := converse(t, "", config.Server{}).shakeHands()
		c.client.tells(c.server, requestOf("1", "tools/call", "{'name':'z'}"))
		return c
	}
	bubble(t, "somebody waits", func(t *testing.T) {
		c := hang(t)
		c.client.tells(c.server, requestOf("2", "tools/call", "{'name':'z'}"))
		c.client.tells(c.server, cancelOf("2"))
		time.Sleep(time.Hour)
		c.server.hearsNothing()
		c.server.tells(c.client, resultOf("1", "{}"))
	})
	bubble(t, "the client goes on at once", func(t *testing.T) {
		c := hang(t)
		c.client.tells(c.server, cancelOf("1"))
		c.exchange("2", "tools/call", "{'name':'z'}", "{}")
		c.server.tells(c.client, resultOf("1", "{}"))
		time.Sleep(time.Hour)
		c.server.hearsNothing()
	})
	bubble(t, "it answers the probe", func(t *testing.T) {
		c := hang(t)
		c.client.tells(c.server, cancelOf("1"))
		time.Sleep(3 * time.Second)
		c.server.hearsNothing()
		c.client.say(requestOf("2", "tools/call", "{'name':'z'}"))
		c.server.answers("ping", "{}")
		c.server.hears(requestOf("2", "tools/call", "{'name':'z'}"))
		c.noOtherProcess()
	})
	bubble(t, "it ignores the probe", func(t *testing.T) {
		c := hang(t)
		c.client.tells(c.server, requestOf("'p'", "ping", "{}"))
		c.client.tells(c.server, cancelOf("1"))
		time.Sleep(3 * time.Second)
		c.client.say(requestOf("2", "tools/call", "{'name':'z'}"))
		c.restored()
		c.server.hears(requestOf("2", "tools/call", "{'name':'z'}"))
		c.client.hears(resultOf("'p'", "{}"))
	})
	bubble(t, "nothing follows", func(t *testing.T) {
		c := hang(t)
		c.client.tells(c.server, cancelOf("1"))
		c.restored()
	})
}

func TestWhatAnEntryWritesHoldsInATransparentSession(t *testing.T) {
	bubble(t, "timeout", func(t *testing.T) {
		c := converse(t, "", config.Server{Policy: config.Policy{Timeout: 300 * time.Second}}).shakeHands()
		c.client.tells(c.server, requestOf("1", "tools/call", "{'name':'z','_meta':{'progressToken':'t'}}"))
		time.Sleep(200 * time.Second)
		c.server.tells(c.client, "{'jsonrpc':'2.0','method':'notifications/progress','params':{'progressToken':'t'}}")
		time.Sleep(200 * time.Second)
		c.client.hearsNothing()
		contains(t, c.client.next(), "'id':1", "timed out")
		contains(t, c.server.next(), "notifications/cancelled", "'requestId':1")
		c.server.say(resultOf("1", "{}"))
		c.client.hearsNothing()
	})
	bubble(t, "filter", func(t *testing.T) {
		c := converse(t, "", config.Server{Tools: config.Tools{Exclude: []string{"a*"}}}).shakeHands()
		c.client.tells(c.server, requestOf("1", "tools/list", "{}"))
		c.server.say(resultOf("1", twoTools))
		c.client.hears(resultOf("1", "{'tools':[{'name':'z'}]}"))
		c.client.say(requestOf("2", "tools/call", "{'name':'z','Name':'a b'}"))
		contains(t, c.client.next(), "-32602", "tools.exclude")
		c.server.hearsNothing()
	})
	bubble(t, "idle", func(t *testing.T) {
		c := converse(t, "", config.Server{Policy: config.Policy{IdleTimeout: time.Minute}}).shakeHands()
		time.Sleep(time.Hour)
		c.client.say(requestOf("1", "ping", "{}"))
		c.client.hears(resultOf("1", "{}"))
		c.noOtherProcess()
		c.client.say(requestOf("2", "tools/call", "{'name':'z'}"))
		c.restored()
		c.server.hears(requestOf("2", "tools/call", "{'name':'z'}"))
	})
}

func TestStatusCountsTheToolsThatATransparentClientListed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := converse(t, "", config.Server{}).shakeHands()
		for range 2 {
			c.exchange("1", "tools/list", "{}", twoTools)
			c.exchange("2", "tools/list", "{'cursor':'next'}", "{'tools':[{'name':'last'}]}")
			equal(t, c.sys.Status()[1].Tools, 3)
		}
	})
}

func TestALazyServerStartsAtFirstUseAndTellsOfOtherLists(t *testing.T) {
	home := t.TempDir()
	bubble(t, "cold", func(t *testing.T) {
		converse(t, home, config.Server{Lazy: true}).shakeHands().exchange("1", "tools/list", "{}", twoTools)
	})
	fromCache := func(t *testing.T, tools string) *conversation {
		c := converse(t, home, config.Server{Lazy: true})
		c.client.say(requestOf("'i'", "initialize", hello))
		c.client.hears(resultOf("'i'", welcome))
		c.client.say(initialized)
		c.client.say(requestOf("1", "logging/setLevel", "{'level':'error'}"))
		c.client.hears(resultOf("1", "{}"))
		c.client.say("{'jsonrpc':'2.0','id':2,'method':'tools/list'}")
		c.client.hears(resultOf("2", tools))
		time.Sleep(time.Hour)
		c.noOtherProcess()
		return c
	}
	bubble(t, "warm", func(t *testing.T) {
		c := fromCache(t, twoTools)
		c.client.say(requestOf("3", "tools/call", "{'name':'z'}"))
		c.restored()
		c.server.answers("logging/setLevel", "{}")
		c.server.answers("tools/list", "{'tools':[]}")
		contains(t, c.client.next(), "tools/list_changed")
		c.server.hears(requestOf("3", "tools/call", "{'name':'z'}"))
	})
	bubble(t, "corrected", func(t *testing.T) { fromCache(t, "{'tools':[]}") })
	bubble(t, "another client", func(t *testing.T) {
		c := converse(t, home, config.Server{Lazy: true})
		c.client.say(requestOf("0", "initialize", "{'capabilities':{}}"))
		c.nextProcess()
		c.server.hears(requestOf("0", "initialize", "{'capabilities':{}}"))
	})
}

// Claude Code and Codex open so.
func TestALazyServerStaysStoppedWhenItsClientFallsBackFromDiscover(t *testing.T) {
	home := t.TempDir()
	discover := requestOf("'d'", "server/discover", "{'_meta':{'io.modelcontextprotocol/protocolVersion':'2026-07-28'}}")
	const refusal = "{'jsonrpc':'2.0','id':'d','error':{'code':-32601,'message':'Method not found'}}"
	bubble(t, "cold", func(t *testing.T) {
		c := converse(t, home, config.Server{Lazy: true, Inherit: true})
		c.client.say(discover)
		c.nextProcess()
		c.server.hears(discover)
		c.server.say(refusal)
		c.client.hears(refusal)
		c.exchange("'i'", "initialize", hello, welcome)
	})
	bubble(t, "warm", func(t *testing.T) {
		c := converse(t, home, config.Server{Lazy: true, Inherit: true})
		c.client.say(discover)
		c.client.hears(refusal)
		time.Sleep(time.Second)
		c.noOtherProcess()
		c.client.say(requestOf("'i'", "initialize", hello))
		c.client.hears(resultOf("'i'", welcome))
		time.Sleep(time.Hour)
		c.noOtherProcess()
		equal(t, c.sys.Status()[1].State, messages.Idle)
	})
}

func TestAServerThatCannotStartFailsTheHandshakeAndIsNotRetriedBehindIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := converse(t, "", config.Server{})
		c.client.say(requestOf("0", "initialize", hello))
		c.nextProcess()
		c.server.next()
		c.server.conn.Close()
		contains(t, c.client.next(), "'id':0,'error'", "did not start", "output ended")
		time.Sleep(time.Minute)
		c.noOtherProcess()
		c.shakeHands()
	})
}

func TestAClientIsMediatedOnceItsEntryIsNoLongerTrusted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		own := server("s", legacy)
		own.Share = config.ShareClient
		r := newRig(t, own)
		p := r.connect(peer{kind: kind{"stream", legacy}, server: "s", capabilities: "{}"})
		p.call("effect", "{}")
		own.Untrusted = true
		equal(t, r.sys.Apply(t.Context(), &config.Config{Servers: []config.Server{own.Server}}), nil)
		contains(t, p.request("tools/call", call("effect", "{}")).Raw, "needs approval")
		equal(t, r.count("s", faults.Called), 1)
	})
}

func TestEveryClientWorksWithAnInstanceOfItsOwnOfEitherEra(t *testing.T) {
	eachPairing(t, func(t *testing.T, k kind, upstream string) {
		own := server("s", upstream)
		own.Share = config.ShareClient
		p := newRig(t, own).connect(peer{kind: k, server: "s"})
		if k.revision == modern {
			equal(t, p.request("server/discover", "{}").Get("error").Raw, "")
		}
		contains(t, p.request("tools/list", "{}").Raw, `"echo"`)
		contains(t, p.call("ask", "{}"), "teal")
		equal(t, len(p.news("elicitation/create")), 1)
	})
}

func TestAModernClientsInstanceIsSpokenToInItsEraIfItCanBe(t *testing.T) {
	for name, c := range map[string]struct {
		revisions, faults []string
		initializes       int
	}{
		"both eras":           {revisions: []string{legacy, modern}},
		"slow to start":       {revisions: []string{legacy, modern}, faults: []string{"slow-start:delay=30s"}},
		"ignores the request": {revisions: []string{legacy}, faults: []string{"mute:method=server/discover"}, initializes: 1},
	} {
		bubble(t, name, func(t *testing.T) {
			own := server("s", legacy, c.faults...)
			own.Share, own.Revisions = config.ShareClient, c.revisions
			r := newRig(t, own)
			r.connect(peer{kind: kind{"http", modern}, server: "s"}).call("echo", "{}")
			equal(t, r.count("s", faults.Received, "initialize"), c.initializes)
		})
	}
}
