package transports_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"testing"
	"testing/synctest"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/transports"
)

func greets(hello string) func(*peer) { return func(p *peer) { p.greet(hello) } }

// answers replies to the handshake, and requires that the stream is then closed.
func answers(method, reply string) func(*peer) {
	return func(p *peer) {
		p.say(p.expect(method).expand(reply))
		if rest, err := io.ReadAll(p.lines); err != nil || len(rest) > 0 {
			p.Errorf("after %s the server read %q, %v", method, rest, err)
		}
	}
}

func exits(method string) func(*peer) {
	return func(p *peer) {
		p.expect(method)
		p.Close()
	}
}

const unknownMethod = `{"jsonrpc":"2.0","id":$ID,"error":{"code":-32601,"message":"unknown method"}}`

const anonymousError = `{"jsonrpc":"2.0","id":null,"error":{"code":-32600,"message":"?"}}`

func TestProtocolChoice(t *testing.T) {
	type scripts = []func(*peer)
	noInitialize, noDiscover := answers("initialize", unknownMethod), answers("server/discover", unknownMethod)
	for name, tt := range map[string]struct {
		protocol      config.Protocol
		scripts       scripts
		revision, err string
	}{
		"auto":            {config.Auto, scripts{greets(legacyHello)}, "2025-06-18", ""},
		"auto, refused":   {config.Auto, scripts{noInitialize, greets(modernHello)}, "2026-07-28", ""},
		"auto, both":      {config.Auto, scripts{noInitialize, exits("server/discover")}, "", "initialize: unknown method"},
		"auto, exit":      {config.Auto, scripts{exits("initialize")}, "", "EOF"},
		"legacy, refused": {config.Legacy, scripts{noInitialize}, "", "unknown method"},
		"stateless":       {config.Stateless, scripts{greets(modernHello)}, "2026-07-28", ""},
		"refused":         {config.Stateless, scripts{noDiscover, greets(legacyHello)}, "2025-06-18", ""},
		"exit":            {config.Stateless, scripts{exits("server/discover"), greets(legacyHello)}, "2025-06-18", ""},
		"any result":      {config.Stateless, scripts{answers("server/discover", good), greets(legacyHello)}, "2025-06-18", ""},
		"null id, then exit": {config.Auto, scripts{func(p *peer) {
			p.expect("initialize")
			p.say(anonymousError)
			p.Close()
		}, greets(modernHello)}, "2026-07-28", ""},
		"null id, then the reply": {config.Auto, scripts{func(p *peer) {
			m := p.expect("initialize")
			p.say(anonymousError + "\n" + m.reply(legacyHello))
			p.expect("notifications/initialized")
		}}, "2025-06-18", ""},
		"null id": {
			config.Stateless,
			scripts{answers("server/discover", `{"id":null,"error":{"code":-32601}}`), greets(legacyHello)},
			"2025-06-18", "",
		},
	} {
		bubble(t, name, func(t *testing.T) {
			c, err := dial(t, transports.Options{Server: &config.Server{Protocol: tt.protocol}}, tt.scripts...)
			if tt.err != "" {
				wantError(t, err, tt.err)
				return
			}
			must(t, err)
			info := c.Info()
			equal(t, info.Revision, tt.revision)

			// What worked is tried first the next time.
			_, err = dial(t, transports.Options{Server: &config.Server{Protocol: tt.protocol}, Memory: info.Memory}, tt.scripts[len(tt.scripts)-1])
			must(t, err)
			synctest.Wait()
		})
	}
}

func TestOfferedRevisionIsTriedOnceMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, err := dial(t, transports.Options{Server: &stateless}, func(p *peer) {
			p.say(p.expect("server/discover").expand(`{"id":$ID,"error":{"code":-32022,"data":{"supported":["2026-07-28"]}}}`))
			p.greet(modernHello)
		})
		must(t, err)
	})
}

func TestSilenceIsNotARefusal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, err := dial(t, transports.Options{Server: &stateless}, func(p *peer) { _, _ = io.ReadAll(p.lines) })
		equal(t, errors.Is(err, context.DeadlineExceeded), true)
	})
}

func TestSloppyHandshake(t *testing.T) {
	for hello, want := range map[string][3]string{
		`{"protocolVersion":"2024-11-05","capabilities":{"tools":true,"x":1e999},"serverInfo":{"version":1},"instructions":7}`: {"2024-11-05", `{"tools":true,"x":1e999}`, `{"version":1}`},
		`{"protocolVersion":"2025-01-01","capabilities":{},"serverInfo":"me"}`:                                                 {"2025-01-01", `{"tools":{}}`, "{}"},
		`{"protocolVersion":"2099-01-01","capabilities":{}}`:                                                                   {"2025-11-25", `{"tools":{}}`, "{}"},
		`{}`: {"2025-03-26", `{"tools":{}}`, "{}"},
	} {
		bubble(t, hello, func(t *testing.T) {
			c, _, _ := connect(t, config.Server{}, hello)
			info := c.Info()
			equal(t, [3]string{info.Revision, string(info.Capabilities), string(info.ServerInfo)}, want)
			equal(t, info.Modern, false)
		})
	}
	bubble(t, "no revision", func(t *testing.T) {
		_, err := dial(t, transports.Options{}, answers("initialize", `{"id":$ID,"result":{"protocolVersion":"banana"}}`))
		wantFailure(t, err, failure.Permanent, false, "banana")
	})
}

func TestOnlyGivenCapabilitiesAreAdvertised(t *testing.T) {
	for given, want := range map[string]string{"": "{}", `{"sampling":{"new":{}}}`: `{"sampling":{"new":{}}}`} {
		bubble(t, want, func(t *testing.T) {
			_, err := dial(t, transports.Options{Capabilities: json.RawMessage(given)}, func(p *peer) {
				m := p.expect("initialize")
				equal(t, string(jsonrpc.Get(m.Params, "capabilities")), want)
				p.say(m.reply(legacyHello))
			})
			must(t, err)
		})
	}
}

func TestTheConnsOwnRequests(t *testing.T) {
	const (
		client = `{"name":"hermes-mcp","version":"(devel)"}`
		meta   = `{"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientInfo":` +
			client + `,"io.modelcontextprotocol/clientCapabilities":{"extensions":{"io.modelcontextprotocol/tasks":{}}}}}`
	)
	serve := func(p *peer, method, params, result string) {
		m := p.expect(method)
		if string(m.Params) != params {
			p.Errorf("%s had the params %s, want %s", method, m.Params, params)
		}
		if m.ID != nil {
			p.say(m.reply(result))
		}
	}
	bubble(t, "legacy", func(t *testing.T) {
		c, err := dial(t, transports.Options{}, func(p *peer) {
			serve(p, "initialize", `{"clientInfo":`+client+`,"protocolVersion":"2025-11-25","capabilities":{}}`, legacyHello)
			serve(p, "notifications/initialized", "", "")
			serve(p, "ping", "", "{}")
			serve(p, "resources/subscribe", `{"uri":"a:<b>"}`, "{}")
			serve(p, "resources/unsubscribe", `{"uri":"a:<b>"}`, "{}")
		})
		must(t, err)
		must(t, c.Probe(t.Context()))
		must(t, c.Subscribe(t.Context(), "a:<b>"))
		must(t, c.Unsubscribe(t.Context(), "a:<b>"))
		must(t, c.Close())
		wantFailure(t, c.Subscribe(t.Context(), "a:<b>"), failure.Transient, true, "closed")
	})
	bubble(t, "modern", func(t *testing.T) {
		c, err := dial(t, transports.Options{Server: &stateless}, func(p *peer) {
			serve(p, "server/discover", meta, modernHello)
			serve(p, "server/discover", meta, modernHello)
		})
		must(t, err)
		must(t, c.Probe(t.Context()))
	})
}
