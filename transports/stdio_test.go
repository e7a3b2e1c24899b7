package transports_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
	"github.com/hermes-mcp/hermes-mcp/transports"
)

var stateless = config.Server{Protocol: config.Stateless}

func TestRequestKeepsItsBytes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, p, _ := connect(t, config.Server{}, legacyHello)
		e := sendRequest(c, transports.Request{
			Name:      `a"b`,
			Arguments: json.RawMessage("{\"z\":9007199254740993,\r\n\"a\":1.0}"),
			Meta:      json.RawMessage(`{"progressToken":"theirs","trace":1,"io.modelcontextprotocol/protocolVersion":"x"}`),
			Extra:     json.RawMessage(`{"NAME":"x","\u0075ri":"x","argumentſ":{},"_meta":{},"task":{}}`),
		})
		m := p.expect("tools/call")
		equal(t, string(m.Params), m.expand(
			`{"name":"a\"b","arguments":{"z":9007199254740993,  "a":1.0},"task":{},"_meta":{"trace":1,"progressToken":$ID}}`))
		p.say(m.expand(`{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":"$ID"}}`))
		equal(t, <-e.progress, m.expand(`{"progressToken":"$ID"}`))
	})
}

func TestModernRequestCarriesItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, p, _ := connect(t, stateless, modernHello)
		sendRequest(c, transports.Request{Method: messages.ReadResource, Name: "a:b", Capabilities: json.RawMessage(`{"roots":{}}`), LogLevel: "info"})
		params := p.expect("resources/read").Params
		equal(t, string(jsonrpc.Get(params, "uri")), `"a:b"`)
		for key, want := range map[string]string{"protocolVersion": `"2026-07-28"`, "clientCapabilities": `{"roots":{}}`, "logLevel": `"info"`} {
			equal(t, string(jsonrpc.Get(jsonrpc.Get(params, "_meta"), "io.modelcontextprotocol/"+key)), want)
		}
	})
}

func TestLogLevelIsSetBeforeTheCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, p, _ := connect(t, config.Server{}, legacyHello)
		sendRequest(c, transports.Request{LogLevel: "info"})
		m := p.expect("logging/setLevel")
		equal(t, string(m.Params), `{"level":"info"}`)
		p.say(m.reply("{}"))
		p.expect("tools/call")

		sendRequest(c, transports.Request{LogLevel: "error"})
		p.expect("tools/call")

		sendRequest(c, transports.Request{LogLevel: "debug"})
		p.expect("logging/setLevel") // and never answered
		p.expect("notifications/cancelled")
		p.expect("tools/call")
	})
}

func TestCancel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, p, _ := connect(t, config.Server{}, legacyHello)
		late := send(c)
		synctest.Wait()
		queued, forgotten := send(c), send(c)
		equal(t, c.Cancel(queued.id, ""), false)
		first, second := p.expect("tools/call"), p.expect("tools/call")
		equal(t, string(second.ID), fmt.Sprint(forgotten.id))

		equal(t, c.Cancel(late.id, "enough"), true)
		equal(t, string(p.expect("notifications/cancelled").Params), first.expand(`{"requestId":$ID,"reason":"enough"}`))
		c.Forget(forgotten.id)
		p.say(first.expand(good))
		p.say(second.expand(good))
		late.wantResult(t, result)
		c.Drain(t.Context())
		equal(t, queued.pending() && forgotten.pending(), true)
	})
}

func TestEndOfStreamTellsWhatWasSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, p, rec := connect(t, config.Server{}, legacyHello)
		read := send(c)
		p.expect("tools/call")
		half := sendRequest(c, transports.Request{Arguments: json.RawMessage(`{"s":"` + huge + `"}`)})
		queued := send(c)
		_, err := p.lines.Peek(1)
		must(t, err)
		p.Close()

		wantFailure(t, read.wait(t).err, failure.Transient, false, "EOF")
		wantFailure(t, half.wait(t).err, failure.Transient, true, "EOF")
		wantFailure(t, queued.wait(t).err, failure.Transient, true, "EOF")
		wantFailure(t, send(c).wait(t).err, failure.Transient, true, "EOF")
		if closed := rec.settled().closed; len(closed) != 1 || !errors.Is(closed[0], io.EOF) || c.Err() == nil {
			t.Errorf("closed = %v, Err = %v", closed, c.Err())
		}
		wantError(t, c.Probe(t.Context()), "EOF")
	})
}

func TestServerThatStopsReading(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, p, rec := connect(t, config.Server{}, legacyHello)
		e := send(c)
		ping := `{"jsonrpc":"2.0","method":"ping","id":"` + huge + `"}`
		for range 50 {
			p.say(ping)
		}
		equalAll(t, rec.settled().warnings, "dropped answers, because the server is not reading them")
		must(t, c.Close())
		wantFailure(t, e.wait(t).err, failure.Transient, true, "closed")
		equal(t, len(rec.settled().closed), 0)
	})
}

// A choosyStream takes room bytes without blocking, and can refuse to be written to.
type choosyStream struct {
	net.Conn
	room   atomic.Int64
	broken atomic.Bool
}

func (s *choosyStream) TryWrite(p []byte) (int, error) {
	if n := min(len(p), int(s.room.Load())); n > 0 {
		return s.Write(p[:n])
	}
	return 0, nil
}

func (s *choosyStream) Write(p []byte) (int, error) {
	if s.broken.Load() {
		return 0, errors.New("broken pipe")
	}
	return s.Conn.Write(p)
}

func TestTryWriteAndBrokenPipe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ours, p := pipe(t)
		stream := &choosyStream{Conn: ours}
		go func() {
			p.greet(legacyHello)
			for range 3 {
				p.say(p.expect("tools/call").expand(good))
			}
		}()
		c, err := transports.Stdio(t.Context(), func(context.Context) (io.ReadWriteCloser, error) { return stream, nil }, transports.Options{})
		must(t, err)
		defer c.Close()
		for _, room := range []int64{0, 10, 4096} {
			stream.room.Store(room)
			send(c).wantResult(t, result)
		}
		stream.broken.Store(true)
		wantFailure(t, send(c).wait(t).err, failure.Transient, true, "broken pipe")
	})
}

func TestManyCallsGoThroughTheWriterInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ours, p := pipe(t)
		stream := &choosyStream{Conn: ours}
		go p.greet(legacyHello)
		c, err := transports.Stdio(t.Context(), func(context.Context) (io.ReadWriteCloser, error) { return stream, nil }, transports.Options{})
		must(t, err)
		defer c.Close()
		synctest.Wait()
		stream.room.Store(4096)

		// The peer reads a few requests, so the rest would block if they were written here.
		const alone, crowd = 3, 20
		var read []message
		readSome := func(n int) {
			for range n {
				read = append(read, p.expect("tools/call"))
			}
		}
		go readSome(alone)
		var calls []*exchange
		for range alone + crowd {
			calls = append(calls, send(c))
		}
		synctest.Wait()
		readSome(crowd)
		for i, m := range read {
			p.say(m.expand(good))
			calls[i].wantResult(t, result)
		}
	})
}

func TestQuestions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, p, rec := connect(t, config.Server{}, legacyHello)
		p.say(`{"jsonrpc":"2.0","id":9007199254740993,"method":"ping"}`)
		equal(t, string(p.expect("").ID), "9007199254740993")
		p.say(`{"jsonrpc":"2.0","id":1,"method":"what"}`)
		equal(t, string(jsonrpc.Get(p.expect("").Error, "code")), "-32601")

		for id := range 257 {
			p.say(fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"elicitation/create","params":{}}`, id))
		}
		equal(t, string(p.expect("").ID), "256")
		p.say(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":0}}`)
		q := rec.settled().questions
		equal(t, len(q), 256)
		equal(t, q[0].Context().Err(), context.Canceled)

		q[0].Answer(nil, nil)
		q[1].Answer(json.RawMessage("{\n}"), nil)
		q[1].Answer(nil, nil)
		q[2].Answer(nil, &messages.RPCError{Code: -1, Message: "declined"})
		q[3].Answer(nil, errors.New("private"))
		equal(t, string(p.expect("").Result), "{ }")
		equal(t, string(p.expect("").Error), `{"code":-1,"message":"declined"}`)
		equal(t, strings.Contains(string(p.expect("").Error), "private"), false)

		equal(t, q[4].Context().Err(), nil)
		must(t, c.Close())
		equal(t, q[4].Context().Err(), context.Canceled)
	})
}

func TestProbe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, p, _ := connect(t, config.Server{}, legacyHello)
		probe := func(script func()) error {
			ctx, cancel := context.WithTimeout(t.Context(), 4*time.Second)
			defer cancel()
			done := make(chan error)
			go func() { done <- c.Probe(ctx) }()
			script()
			return <-done
		}
		must(t, probe(func() { p.say(p.expect("ping").reject(-32603, "no")) }))
		must(t, probe(func() { p.say(p.expect("ping").reply("null")) }))
		must(t, probe(func() {
			start := time.Now()
			p.expect("ping")
			p.say(p.expect("tools/list").reply("{}"))
			equal(t, time.Since(start), 2*time.Second)
			p.expect("notifications/cancelled")
		}))
		must(t, probe(func() { p.say(p.expect("tools/list").reply("{}")) }))
		equal(t, errors.Is(probe(func() {}), context.DeadlineExceeded), true)
	})
}

func TestList(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	for name, tt := range map[string]struct {
		pages    []string // a page that is not an object is an error code
		want     string
		warnings int
	}{
		"pages":                 {[]string{`{"tools":[1],"nextCursor":"a"}`, `{"tools":[2],"nextCursor":null}`}, "[1 2]", 0},
		"empty cursor":          {[]string{`{"tools":[1],"nextCursor":""}`, `{"tools":[2]}`}, "[1 2]", 0},
		"empty cursor as end":   {[]string{`{"tools":[1],"nextCursor":""}`, `{"tools":[1],"nextCursor":""}`}, "[1]", 0},
		"end after two pages":   {[]string{`{"tools":[1],"nextCursor":"a"}`, `{"tools":[2],"nextCursor":""}`, `{"tools":[1],"nextCursor":"a"}`}, "[1 2]", 0},
		"empty cursor and page": {[]string{`{"tools":[1],"nextCursor":""}`, `{"tools":[],"nextCursor":"b"}`, `{"tools":[2]}`}, "[1 2]", 0},
		"empty one refused":     {[]string{`{"tools":[1],"nextCursor":""}`, `-32602`}, "[1]", 0},
		"repeated cursor":       {[]string{`{"tools":[1],"nextCursor":"a"}`, `{"tools":[1,2],"nextCursor":"a"}`}, "[1 2]", 1},
		"page limit":            {[]string{`{"nextCursor":1}`, `{"tools":null,"nextCursor":2}`, `{"tools":[1],"nextCursor":3}`}, "[1]", 1},
		"item limit":            {[]string{`{"tools":[1,2,3,4],"nextCursor":"a"}`}, "[1 2 3]", 1},
		"deep items":            {[]string{`{"tools":[` + nested(7) + `,` + nested(8) + `,2,` + nested(20000) + `],"nextCursor":"a"}`, `{"tools":[3]}`}, "[" + nested(7) + " 2 3]", 1},
		"no such method":        {[]string{`-32601`}, "[]", 0},
		"error":                 {[]string{`-5`, `-5`}, "tools/list: no (code -5)", 0},
		"error, once":           {[]string{`-5`, `{"tools":[1]}`}, "[1]", 0},
		"cursor refused":        {[]string{`{"tools":[1],"nextCursor":"a"}`, `-32602`, `-32602`}, "[1]", 1},
		"not an array":          {[]string{`{"tools":{}}`}, `tools/list: the reply is unusable: "tools" is not an array: {}`, 0},
	} {
		bubble(t, name, func(t *testing.T) {
			c, p, rec := connect(t, config.Server{Policy: config.Policy{MaxPages: 3, MaxTools: 3, MaxDepth: 10}}, legacyHello)
			go func() {
				var cursor json.RawMessage
				for _, page := range tt.pages {
					m := p.expect("tools/list")
					equal(t, string(jsonrpc.Get(m.Params, "cursor")), string(cursor))
					if page[0] == '{' {
						cursor = jsonrpc.Get([]byte(page), "nextCursor")
						p.say(m.reply(page))
					} else {
						p.say(m.expand(`{"id":$ID,"error":{"message":"no","code":` + page + `}}`))
					}
				}
			}()
			list, err := c.List(t.Context(), transports.Tools)
			got := fmt.Sprintf("%s", list.Items)
			if err != nil {
				got = err.Error()
			}
			equal(t, got, tt.want)
			equal(t, len(rec.settled().warnings), tt.warnings)
		})
	}
}

func TestListFollowsCapabilitiesAndCacheHints(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, p, _ := connect(t, stateless, modernHello)
		_, err := c.List(t.Context(), transports.Prompts) // asks nothing
		must(t, err)
		go func() {
			p.say(p.expect("resources/templates/list").reply(`{"ttlMs":500,"cacheScope":"private","nextCursor":"a"}`))
			p.say(p.expect("resources/templates/list").reply(`{"ttlMs":9000,"resourceTemplates":[{}]}`))
		}()
		list, err := c.List(t.Context(), transports.Templates)
		if err != nil || len(list.Items) != 1 || list.TTL != 500*time.Millisecond || !list.Private {
			t.Errorf("got %+v, %v", list, err)
		}
	})
}

const (
	listenMeta = `"_meta":{"io.modelcontextprotocol/subscriptionId":$ID}`
	listenAck  = `{"jsonrpc":"2.0","method":"notifications/subscriptions/acknowledged","params":{` + listenMeta + `}}`
)

// subscribed subscribes to a:b, and returns the listen request that the peer granted.
func subscribed(t *testing.T, c *transports.Conn, p *peer) message {
	t.Helper()
	done := make(chan error)
	go func() { done <- c.Subscribe(t.Context(), "a:b") }()
	m := p.expect("subscriptions/listen")
	p.say(m.expand(listenAck))
	must(t, <-done)
	return m
}

func TestListenIsReopened(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, p, rec := connect(t, stateless, modernHello)
		m := subscribed(t, c, p)
		c.Drain(t.Context())
		p.say(m.expand(`{"jsonrpc":"2.0","method":"notifications/resources/updated","params":{"uri":"a:b",` + listenMeta + `}}`))

		for i, ending := range []string{good, `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":$ID}}`} {
			start := time.Now()
			p.say(m.expand(ending))
			m = p.expect("subscriptions/listen")
			equal(t, time.Since(start), time.Second<<i)
			p.say(m.expand(listenAck))
		}
		const updated = `notifications/resources/updated{"uri":"a:b"}`
		equalAll(t, rec.settled().notes, updated, updated, updated)
		must(t, c.Unsubscribe(t.Context(), "a:b"))
		p.expect("notifications/cancelled")

		go func() { p.say(p.expect("subscriptions/listen").reject(-32602, "no such resource")) }()
		wantError(t, c.Subscribe(t.Context(), "c:d"), "no such resource")
	})
}

func TestAReopenedListenThatIsNeverAnsweredIsMadeAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, p, rec := connect(t, stateless, modernHello)
		p.say(subscribed(t, c, p).expand(good))

		p.expect("subscriptions/listen")
		start := time.Now()
		p.expect("notifications/cancelled")
		equal(t, time.Since(start), 5*time.Minute)
		p.say(p.expect("subscriptions/listen").expand(listenAck))
		equalAll(t, rec.settled().notes, `notifications/resources/updated{"uri":"a:b"}`)
	})
}

func TestAListenThatIsNotGranted(t *testing.T) {
	grant := func(p *peer, filter string) {
		p.say(p.expect("subscriptions/listen").expand(`{"jsonrpc":"2.0","method":"notifications/subscriptions/acknowledged",` +
			`"params":{"notifications":` + filter + `,"_meta":{"io.modelcontextprotocol/subscriptionId":$ID}}}`))
	}
	for _, filter := range []string{`{}`, `{"resourceSubscriptions":[]}`} {
		bubble(t, filter, func(t *testing.T) {
			c, p, _ := connect(t, stateless, modernHello)
			go grant(p, filter)
			wantError(t, c.Subscribe(t.Context(), "a:b"), "does not grant resourceSubscriptions")
			p.expect("notifications/cancelled")
		})
	}
	bubble(t, "lists", func(t *testing.T) {
		rec := new(recorder)
		_, err := dial(t, transports.Options{Server: &stateless, Handler: rec}, func(p *peer) {
			p.greet(`{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{"listChanged":true},"prompts":{"listChanged":true}}}`)
			grant(p, `{"toolsListChanged":true}`)
		})
		must(t, err)
		equalAll(t, rec.settled().warnings,
			"changes to the server's lists may go unnoticed: the server does not grant promptsListChanged (code -32602)")
	})
}

type signal chan error

func (signal) Progress(json.RawMessage)             {}
func (s signal) Reply(_ json.RawMessage, err error) { s <- err }

func BenchmarkCall(b *testing.B) {
	for _, size := range []int{16, 1 << 20} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			ours, p := pipe(b)
			go func() {
				p.greet(legacyHello)
				// Our ids come right after the version, and the reply starts alike.
				const idEnd = len(`{"jsonrpc":"2.0","id":`) + 16
				reply := []byte(strings.Repeat(" ", idEnd) + `,"result":{"text":"` + strings.Repeat("x", size) + "\"}}\n")
				for lines := bufio.NewScanner(p.lines); lines.Scan(); {
					for i := copy(reply, lines.Bytes()[:idEnd]) - 1; reply[i] < '0' || reply[i] > '9'; i-- {
						reply[i] = ' '
					}
					_, _ = p.Write(reply) // a loss shows at the other end
				}
			}()
			c, err := transports.Stdio(b.Context(), func(context.Context) (io.ReadWriteCloser, error) { return ours, nil }, transports.Options{})
			must(b, err)
			defer c.Close()
			req, done := &transports.Request{Name: "echo", Arguments: json.RawMessage(`{"a":1}`)}, make(signal, 1)
			b.ReportAllocs()
			for b.Loop() {
				c.Send(req, done)
				if err := <-done; err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
