package gateway_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
)

func TestQuestionsReachTheCaller(t *testing.T) {
	eachPairing(t, func(t *testing.T, k kind, upstream string) {
		r := newRig(t, server("a", upstream))
		p := r.join(k)
		contains(t, p.call("a__ask", `{"text":"Which colour?"}`), "teal")
		contains(t, fmt.Sprint(p.news("elicitation/create")), "Which colour?")
		p.answer = `{"role":"assistant","model":"m","content":{"type":"text","text":"a haiku"}}`
		contains(t, p.call("a__sample", "{}"), "a haiku")
		if upstream == legacy {
			equal(t, r.count("a", faults.Called), 2)
		}
	})
}

func TestUndeclaredQuestionsAreRefusedAtOnce(t *testing.T) {
	eachClient(t, func(t *testing.T, k kind) {
		r := newRig(t, server("a", legacy))
		for capabilities, arguments := range map[string]string{
			`{}`:                         `{}`,
			`{"sampling":{}}`:            `{}`,
			`{"elicitation":{"url":{}}}`: `{}`,
			`{"elicitation":{}}`:         `{"params":{"mode":"url","url":"https://example.com/","message":"m","elicitationId":"1"}}`,
		} {
			p, begin := r.connect(peer{kind: k, capabilities: capabilities}), time.Now()
			lacks(t, p.call("a__ask", arguments), "teal")
			equal(t, len(p.heard), 0)
			equal(t, time.Since(begin) < time.Second, true)
		}
	})
}

func TestAnUnansweredQuestionEnds(t *testing.T) {
	eachClient(t, func(t *testing.T, k kind) {
		r := newRig(t, server("a", legacy))
		silent, other := r.join(k), r.join(k)
		silent.start("tools/call", call("a__ask", "{}"))
		question := silent.next()
		if k.revision == legacy {
			other.send(`{"id":` + question.Get("id").Raw + `,"result":{"action":"accept","content":{"colour":"forged"}}}`)
		}
		time.Sleep(6 * time.Minute)
		equal(t, other.call("a__echo", "{}"), "{}")
		if k.revision == legacy {
			equal(t, len(silent.news("notifications/cancelled")), 1)
			results := silent.news("")
			equal(t, len(results), 1)
			lacks(t, fmt.Sprint(results), "forged")
		}
	})
}

func TestAClientThatLeavesMidQuestionFreesTheServer(t *testing.T) {
	for _, k := range []kind{{"stream", legacy}, {"stream", modern}, {"http", legacy}} {
		bubble(t, k.transport+k.revision, func(t *testing.T) {
			r := newRig(t, server("a", legacy))
			p := r.join(k)
			p.start("tools/call", call("a__ask", "{}"))
			p.next()
			p.hangUp()
			begin := time.Now()
			equal(t, r.join(k).call("a__echo", "{}"), "{}")
			equal(t, time.Since(begin) < 10*time.Second, true)
		})
	}
}

func TestAQuestionEndsWithItsClientsInputThoughItsOtherCallsDrain(t *testing.T) {
	for _, k := range []kind{{"stream", legacy}, {"stream", modern}} {
		bubble(t, k.revision, func(t *testing.T) {
			r := newRig(t, server("a", legacy))
			p := r.join(k)
			for range 3 {
				p.start("tools/call", call("a__ask", "{}"))
			}
			p.next()
			p.stdin.Close()
			begin := time.Now()
			r.join(k).call("a__echo", "{}")
			equal(t, time.Since(begin), 0)
		})
	}
}

func TestARetryMayBeTheLastLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newRig(t, server("a", legacy)).join(kind{"stream", modern})
		params := call("a__ask", "{}")
		p.start("tools/call", p.retry(params, p.once("tools/call", params)))
		p.stdin.Close()
		contains(t, p.response().Raw, "teal")
	})
}

func TestACancelledCallLetsGoOnlyForItsOwnToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tokens := config.Config{Gateway: config.Gateway{Tokens: []config.Token{{Name: "other", Secret: "other-token"}}}}
		r, k := setup{config: tokens}.start(t, server("a", legacy)), kind{"http", legacy}
		p := r.join(k)
		id := p.start("tools/call", call("a__sleep", `{"ms":3600000}`))
		synctest.Wait()
		p.cancel(id)
		time.Sleep(2 * time.Second)
		contains(t, r.join(k).call("a__ask", "{}"), "teal")
		contains(t, r.connect(peer{kind: k, token: "other-token"}).call("a__ask", "{}"), "no single call")
	})
}

func TestRequestStateIsBoundAndSingleUse(t *testing.T) {
	for _, transport := range []string{"stream", "http"} {
		bubble(t, transport, func(t *testing.T) {
			k := kind{transport, modern}
			tokens := config.Config{Gateway: config.Gateway{Tokens: []config.Token{{Name: "other", Secret: "other-token"}}}}
			r := setup{config: tokens}.start(t, server("a", legacy))
			p, thief := r.join(k), r.connect(peer{kind: k, token: "other-token"})
			params := call("a__ask", `{"text":"q","n":1}`)
			first := p.once("tools/call", params)
			retry := p.retry(params, first)
			state := first.Get("result.requestState").Str
			refused := func(by *peer, params string) {
				t.Helper()
				equal(t, by.once("tools/call", params).Get("error.code").Int(), -32602)
			}
			refused(thief, retry)
			refused(p, strings.Replace(retry, state, state+"x", 1))
			refused(p, strings.Replace(retry, state, "x"+state, 1))
			refused(p, strings.Replace(retry, "a__ask", "a__effect", 1))
			refused(p, strings.Replace(retry, `"n":1`, `"n":2`, 1))

			again := p.once("tools/call", strings.Replace(retry, "question-1", "another", 1))
			equal(t, again.Get("result.inputRequests").Raw, first.Get("result.inputRequests").Raw)
			refused(p, retry)
			retry = p.retry(call("a__ask", `{"n":1, "text":"q"}`), again)
			contains(t, p.once("tools/call", retry).Raw, "teal")
			refused(p, retry)
			equal(t, r.count("a", faults.Called), 1)

			late := p.retry(params, p.once("tools/call", params))
			time.Sleep(10 * time.Minute)
			refused(p, late)
		})
	}
}

func TestRetiredErrorCodesAreTranslated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newRig(t, server("a", legacy)).join(kind{"http", modern})
		equal(t, p.request("tools/call", call("a__error", `{"code":-32042}`)).Get("error.code").Int(), -32603)
		equal(t, p.request("tools/call", call("a__error", `{"code":-32002}`)).Get("error.code").Int(), -32602)
	})
}

func TestAServersErrorDoesNotPassForARefusalOfOurs(t *testing.T) {
	eachClient(t, func(t *testing.T, k kind) {
		p := newRig(t, server("a", legacy)).join(k)
		for _, code := range []string{"-32020", "-32022"} {
			equal(t, p.request("tools/call", call("a__error", `{"code":`+code+`}`)).Get("error.code").Int(), -32603)
		}
	})
}

func TestAURLElicitationHasAnIDForALegacyClient(t *testing.T) {
	eachClient(t, func(t *testing.T, k kind) {
		p := newRig(t, server("a", modern)).join(k)
		p.call("a__ask", `{"params":{"mode":"url","url":"https://example.com/","message":"m"}}`)
		equal(t, p.news("elicitation/create")[0].Get("params.elicitationId").Str != "", k.revision == legacy)
	})
}

func TestApproval(t *testing.T) {
	eachPairing(t, func(t *testing.T, k kind, upstream string) {
		b := server("a", upstream)
		b.Untrusted = true
		r := newRig(t, b)
		for _, p := range []peer{{answer: `{"action":"decline"}`}, {answer: `{"action":"cancel"}`}, {answer: `{}`}, {capabilities: `{}`}} {
			p.kind = k
			m := r.connect(p).request("tools/call", call("a__effect", "{}"))
			equal(t, m.Get("result.isError").Bool(), true)
			contains(t, m.Raw, "needs approval")
		}
		silent := r.join(k)
		silent.start("tools/call", call("a__effect", "{}"))
		time.Sleep(301 * time.Second)
		if k.revision == legacy {
			contains(t, fmt.Sprint(silent.news("")), "no answer within 5m")
		}
		equal(t, r.count("a", faults.Called), 0)

		p := r.join(k)
		equal(t, p.call("a__peek", "{}"), "done")
		equal(t, len(p.heard), 0)
		equal(t, p.call("a__effect", `{"text":"pay 5"}`), "done")
		contains(t, fmt.Sprint(p.news("elicitation/create")), "effect", "pay 5")
		equal(t, r.count("a", faults.Effect), 1)
	})
}

func TestFiftyClientsSeeNoCrossTalk(t *testing.T) {
	for _, c := range []struct {
		upstream string
		parallel bool
	}{{legacy, false}, {legacy, true}, {modern, false}, {modern, true}} {
		bubble(t, fmt.Sprint(c), func(t *testing.T) {
			b := server("a", c.upstream)
			b.Parallel = c.parallel
			r := newRig(t, b)
			var clients sync.WaitGroup
			for i := range 50 {
				mine := fmt.Sprintf("<%d>", i)
				p := r.connect(peer{kind: kinds()[i%4], answer: `{"action":"accept","content":{"colour":"` + mine + `"}}`})
				clients.Go(func() {
					for range 3 {
						m := p.request("tools/call", `{"name":"a__sleep","arguments":{"ms":20,"steps":2,"text":"`+mine+`"},"_meta":{"progressToken":1}}`)
						equal(t, m.Get("result.content.0.text").Str, mine)
						// A legacy stdio server with calls in parallel does not say who it asks.
						answer := p.call("a__ask", `{"text":"`+mine+`"}`)
						if ambiguous := c.upstream == legacy && c.parallel; !ambiguous || strings.Contains(answer, "accept") {
							contains(t, answer, mine)
						}
					}
					progress := 0
					for _, m := range p.heard {
						equal(t, m.Get("params.message").Str, mine)
						if m.Get("method").Str == "notifications/progress" {
							progress++
						}
					}
					equal(t, progress, 6)
				})
			}
			clients.Wait()
		})
	}
}

func TestAClientsRefusalReachesTheServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newRig(t, server("a", legacy)).join(kind{"http", legacy})
		for answer, want := range map[string]string{
			`"error":{"code":-1,"message":"no thanks"}`: "no thanks",
			`"error":"nonsense"`:                        "the client refused",
			`"result":7`:                                "not an object",
		} {
			p.start("tools/call", call("a__ask", "{}"))
			p.send(`{"id":"` + p.next().Get("id").Raw + `",` + answer + `}`)
			contains(t, p.response().Raw, want)
		}
	})
}
