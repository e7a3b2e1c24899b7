package transports_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
)

func TestARateLimitProvesLife(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for status, alive := range map[int]bool{429: true, 502: false} {
			c, _, _ := connectSite(t, small, routes{"ping": always(status, "", "")})
			equal(t, c.Probe(t.Context()) == nil, alive)
		}
	})
}

func TestAProbeAsksForAListAtOnceIfPingIsUnsupported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, s, _ := connectSite(t, small, routes{"ping": always(405, "", ""), "tools/list": always(200, "", good)})
		start := time.Now()
		must(t, c.Probe(t.Context()))
		must(t, c.Probe(t.Context()))
		equal(t, time.Since(start), 0)
		equalAll(t, []int{s.count("ping"), s.count("tools/list")}, 1, 2)
	})
}

func TestAnUpgradedServerNeedsANewHandshake(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, code := range []int{-32022, -32020} {
			refuse := func(v visit) { v.json(400, v.reject(code, "not that revision")) }
			c, _, _ := connectSite(t, small, routes{"tools/call": refuse, "ping": refuse})
			wantFailure(t, send(c).wait(t).err, failure.Expired, true, "not that revision")
			equal(t, failure.Of(c.Err()).Class, failure.Expired)

			// If a ping works, it is the tool that has used the code.
			c, _, _ = connectSite(t, small, routes{"tools/call": refuse, "ping": always(200, "application/json", good)})
			err := send(c).wait(t).err
			wantError(t, err, "not that revision")
			equal(t, failure.Of(err).Unsent, false)
			must(t, c.Err())
		}
	})
}

func TestAnAnswerIsPostedAgainWhileThatMayHelp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for status, posts := range map[int]int{202: 1, 400: 1, 429: 4, 503: 4} {
			_, s, _ := connectSite(t, small, routes{
				"initialize":                func(v visit) { v.json(200, v.reply(legacyHello)) },
				"notifications/initialized": always(202, "", ""),
				"POST":                      always(status, "", ""),
				"GET": func(v visit) {
					v.events(`data: {"jsonrpc":"2.0","id":"q","method":"ping"}` + "\n\n")
					v.hang()
				},
			})
			time.Sleep(time.Minute)
			equal(t, s.count("POST"), posts)
		}
	})
}

func TestAGapInTheGETStreamMayHideAChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for stream, changes := range map[string]int{": no position\n\n": 1, "id: 7\n\n": 0} {
			_, s, rec := connectSite(t, small, routes{
				"initialize": func(v visit) {
					v.json(200, v.reply(`{"protocolVersion":"2025-06-18","capabilities":{"tools":{"listChanged":true},"prompts":{}}}`))
				},
				"GET": func(v visit) { v.events(stream) },
			})
			time.Sleep(2 * time.Second)
			equal(t, s.count("GET"), 2)
			equal(t, len(rec.settled().notes), changes)
		}
	})
}
