package transports_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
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

const (
	withFields = `{"elicitation":{"form":{}},"roots":{},"sampling":{"tools":{}}}`
	noFields   = `{"elicitation":{},"roots":{},"sampling":{}}`
)

// asked returns the revision and the capabilities in an initialize.
func asked(m message) string {
	return jsonrpc.GetString(m.Params, "protocolVersion") + " " + string(jsonrpc.Get(m.Params, "capabilities"))
}

func refusal(code int, text, data string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":$ID,"error":{"code":%d,"message":%q,"data":%s}}`, code, text, data)
}

func TestARefusedHandshakeIsTriedWithLess(t *testing.T) {
	const full, bare = "2025-11-25 " + withFields, "2025-11-25 " + noFields
	for name, tt := range map[string]struct {
		protocol config.Protocol
		// The server refuses all but takes. The first connection asks for tries, and the next for then.
		status         int
		refusal, takes string
		tries, then    []string
	}{
		"revision in data": {
			status: 200, refusal: refusal(-32602, "no", `{"supported":["2024-11-05","2025-06-18"],"requested":"2025-11-25"}`),
			takes: "2025-06-18 " + noFields, tries: []string{full},
		},
		"revision in text": {status: 400, refusal: "Only 2024-11-05 will do", takes: "2024-11-05 " + noFields, tries: []string{full}},
		"no revision named": {
			status: 400, refusal: refusal(-32000, "Unsupported protocol version", "null"), takes: "2025-03-26 " + noFields, tries: []string{full},
		},
		"ours quoted":     {status: 200, refusal: refusal(-32000, "Cannot do 2025-11-25", "null"), takes: "2025-03-26 " + noFields, tries: []string{full}},
		"only a code":     {status: 200, refusal: refusal(-32602, "Invalid params", "null"), takes: "2025-03-26 " + noFields, tries: []string{full}},
		"fields":          {status: 200, refusal: refusal(-32603, `Unrecognized field "form"`, "null"), takes: bare, tries: []string{full}},
		"fields, by 400":  {status: 400, refusal: "Invalid message format", takes: bare, tries: []string{full}},
		"fields, pinned":  {protocol: "2025-11-25", status: 200, refusal: refusal(-32602, "Invalid params", "null"), takes: bare, tries: []string{full}},
		"a passing fault": {status: 500, refusal: refusal(-32603, "warming up", "null"), takes: bare, tries: []string{full}, then: []string{full}},
		"pinned":          {protocol: "2025-03-26", takes: "2025-03-26 " + noFields},
	} {
		bubble(t, name, func(t *testing.T) {
			var mu sync.Mutex
			var got []string
			s := newSite(t, routes{"initialize": func(v visit) {
				mu.Lock()
				defer mu.Unlock()
				got = append(got, asked(v.message))
				if asked(v.message) == tt.takes {
					v.json(200, v.reply(legacyHello))
				} else {
					v.json(tt.status, tt.refusal)
				}
			}})
			opts := transports.Options{Server: &config.Server{Protocol: tt.protocol}, Capabilities: json.RawMessage(withFields)}
			for _, refused := range [][]string{tt.tries, tt.then} {
				c, err := s.dial(t, opts)
				must(t, err)
				mu.Lock()
				equalAll(t, got, append(refused, tt.takes)...)
				opts.Memory, got = c.Info().Memory, nil
				mu.Unlock()
			}
		})
	}
}

func TestARefusedRevisionOnStdio(t *testing.T) {
	noRevision := answers("initialize", refusal(-32603, "unsupported protocol version", "null"))
	takes := func(want string) func(*peer) {
		return func(p *peer) {
			m := p.expect("initialize")
			if got := asked(m); got != want+" {}" {
				p.Errorf("asked for %s, want %s", got, want)
			}
			p.say(m.reply(legacyHello))
			p.expect("notifications/initialized")
		}
	}
	bubble(t, "old, then upgraded", func(t *testing.T) {
		c, err := dial(t, transports.Options{}, noRevision, takes("2024-11-05"))
		must(t, err)
		_, err = dial(t, transports.Options{Memory: c.Info().Memory}, noRevision, takes("2025-11-25"))
		must(t, err)
	})
	bubble(t, "only once", func(t *testing.T) {
		_, err := dial(t, transports.Options{}, noRevision, noRevision, answers("server/discover", unknownMethod))
		equal(t, strings.Contains(failure.Of(err).Next, "protocol"), true)
	})
	bubble(t, "after the fields", func(t *testing.T) {
		noForm := answers("initialize", refusal(-32603, `Unrecognized field "form"`, "null"))
		c, err := dial(t, transports.Options{Capabilities: json.RawMessage(withFields)}, noForm, noRevision, greets(legacyHello))
		must(t, err)
		_, err = dial(t, transports.Options{Memory: c.Info().Memory}, takes("2024-11-05"))
		must(t, err)
	})
	bubble(t, "pinned", func(t *testing.T) {
		_, err := dial(t, transports.Options{Server: &config.Server{Protocol: "2025-06-18"}}, noRevision)
		wantError(t, err, "unsupported protocol version")
	})
	bubble(t, "modern", func(t *testing.T) {
		modern := answers("initialize", refusal(-32022, "unsupported protocol version", `{"supported":["2026-07-28"]}`))
		_, err := dial(t, transports.Options{Capabilities: json.RawMessage(withFields)}, modern, greets(modernHello))
		must(t, err)
	})
}

// An exiting stream ends as a process does, with an error that quotes its stderr.
type exiting struct {
	io.ReadWriteCloser
	stderr string
}

func (e exiting) Read(p []byte) (int, error) {
	n, err := e.ReadWriteCloser.Read(p)
	if err != nil {
		err = errors.New(e.stderr)
	}
	return n, err
}

func TestAServerThatExitsOverTheFieldsIsAskedWithout(t *testing.T) {
	for stderr, want := range map[string]int{`Unrecognized field "form" (class Elicitation)`: 2, `unknown field "port" in config`: 1} {
		bubble(t, stderr, func(t *testing.T) {
			starts := 0
			c, err := transports.Stdio(t.Context(), func(context.Context) (io.ReadWriteCloser, error) {
				starts++
				stream, p := pipe(t)
				go func() {
					if m := p.expect("initialize"); strings.HasSuffix(asked(m), noFields) {
						p.say(m.reply(legacyHello))
						p.expect("notifications/initialized")
					} else {
						stream.Close()
					}
				}()
				return exiting{stream, stderr}, nil
			}, transports.Options{Capabilities: json.RawMessage(withFields)})
			_, err = closeLater(t, c, err)
			equal(t, starts, want)
			equal(t, err == nil, want == 2)
		})
	}
}

func TestASessionThatRefusesEverythingIsDead(t *testing.T) {
	works := always(200, "application/json", good)
	for name, refuse := range map[string]func(visit){
		"invalid params": always(200, "application/json", refusal(-32602, "Invalid request parameters", "null")),
		"in a stream":    func(v visit) { v.events("data: " + refusal(-32603, "oops", "null") + "\n\n"); v.hang() },
		"500":            always(500, "application/json", refusal(1, "oops", "null")),
		"403":            always(403, "", "Forbidden"),
		"422":            always(422, "", "Unexpected message"),
		"a page":         always(200, "text/html", "<p>Please sign in"),
		"202":            always(202, "", ""),
	} {
		bubble(t, name, func(t *testing.T) {
			c, _, _ := connectSite(t, small, routes{"tools/call": refuse, "ping": refuse, "tools/list": refuse})
			wantFailure(t, send(c).wait(t).err, failure.Expired, false, "the session has expired")
			equal(t, failure.Of(c.Err()).Class, failure.Expired)

			for _, sound := range []routes{{"ping": works, "tools/list": refuse}, {"ping": refuse, "tools/list": works}} {
				sound["tools/call"] = refuse
				c, _, _ = connectSite(t, small, sound)
				equal(t, failure.Of(send(c).wait(t).err).Class == failure.Expired, false)
				must(t, c.Err())
			}
		})
	}
	for dead, ping := range map[bool]string{true: refusal(-32602, "no", "null"), false: good} {
		bubble(t, fmt.Sprint("legacy SSE, dead ", dead), func(t *testing.T) {
			replies := make(chan string, 1)
			defer close(replies)
			onStream := func(reply string) func(visit) {
				return func(v visit) { replies <- v.expand(reply); v.answer(202, "", "") }
			}
			refuse := onStream(refusal(-32602, "no", "null"))
			c, _, _ := connectSite(t, config.Server{Transport: config.SSE}, routes{
				"initialize": func(v visit) { onStream(v.reply(legacyHello))(v) },
				"tools/call": refuse, "tools/list": refuse, "ping": onStream(ping),
				"GET": func(v visit) {
					v.events("event: endpoint\ndata: /post?session=1\n\n")
					for reply := range replies {
						v.events("data: " + reply + "\n\n")
					}
				},
			})
			equal(t, transports.Unsent(send(c).wait(t).err), false)
			synctest.Wait()
			equal(t, failure.Of(c.Err()).Class == failure.Expired, dead)
		})
	}
	bubble(t, "a mute ping delays one error", func(t *testing.T) {
		var pings atomic.Int32
		c, _, _ := connectSite(t, small, routes{
			"tools/call": always(200, "application/json", refusal(-32602, "bad", "null")),
			"ping":       func(v visit) { pings.Add(1); v.hang() },
		})
		for _, want := range []time.Duration{2 * time.Second, 0} {
			began := time.Now()
			_, own := send(c).wait(t).err.(*messages.RPCError) //nolint:errorlint // It must be the server's error itself.
			equal(t, own, true)
			equal(t, time.Since(began), want)
		}
		equal(t, pings.Load(), 1)
	})
}
