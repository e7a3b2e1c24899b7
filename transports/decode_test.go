package transports_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

const (
	good   = `{"jsonrpc":"2.0","id":$ID,"result":{"n":9007199254740993}}`
	result = `{"n":9007199254740993}`
	note   = `{"jsonrpc":"2.0","method":"notifications/message"}`
)

var (
	small = config.Server{Policy: config.Policy{MaxMessageBytes: 8 << 10, MaxDepth: 10}}
	huge  = strings.Repeat("x", 100<<10)
)

// understood are outputs in which the result must be found.
var understood = map[string]string{
	"noise before":            "starting...\n\n{oops} 50% {\n" + good,
	"noise on the line":       "\x1b[32m[INFO] {x}\x1b[0m" + good + "\x1b[0m",
	"BOM":                     "\uFEFF" + good,
	"CRLF and spaces":         " " + good + "  \r",
	"JSON log":                `{"level":"info","id":$ID,"error":"no"}` + "\n" + good,
	"logged reply":            `{"log":{"jsonrpc":"2.0","id":$ID,"result":{}}}` + "\n" + good,
	"logged request":          `got {"jsonrpc":"2.0","id":$ID,"method":"tools/call"}` + "\n" + good,
	"JSON log of a result":    `{"level":"info","id":$ID,"result":"ok"}` + "\n" + good,
	"logged start of a reply": `sending {"jsonrpc":"2.0","id":$ID,"result":{"n...` + "\n" + good,
	"logged start, open":      `sending {"jsonrpc":"2.0","id":$ID,"result":{...` + "\n" + good,
	"printed object":          "config {\n  port: 1\n}\n" + good,
	"unclosed log":            `{"log":[` + "\n" + good,
	"batch":                   "[" + note + "," + good + "]",
	"indented batch":          "[\n  " + note + ",\n  {\n    \"id\": $ID,\n    \"result\": " + result + "\n  }\n]",
	"several on a line":       note + good + note,
	"indented":                "{\n  \"jsonrpc\": \"2.0\",\n\n  \"id\": $ID,\n  \"result\":\n  " + result + "\n}",
	"indented after noise":    "ready {\n{\n\"id\": $ID,\n\"result\": " + result + "\n}",
	"string id":               `{"jsonrpc":"2.0","id":"$ID","result":` + result + `}`,
	"float id":                `{"jsonrpc":"2.0","id":$ID.0,"result":` + result + `}`,
	"id last":                 `{"result":` + result + `,"jsonrpc":"2.0","id":$ID}`,
	"null error":              `{"jsonrpc":"2.0","id":$ID,"error":null,"result":` + result + `}`,
	"empty error":             `{"jsonrpc":"2.0","id":$ID,"error":{},"result":` + result + `}`,
	"method repeated":         `{"jsonrpc":"2.0","id":$ID,"method":"tools/call","result":` + result + `}`,
	"repeated":                good + "\n" + `{"jsonrpc":"2.0","id":$ID,"result":{}}`,
	"unknown id":              `{"jsonrpc":"2.0","id":7,"result":{}}` + "\n" + good,
	"null id first":           `{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"?"}}` + "\n" + good,
	"oversize noise":          huge + "\n" + good,
	"oversize note":           `{"jsonrpc":"2.0","method":"notifications/message","params":{"result":"` + huge + `"}}` + "\n" + good,
}

func TestSloppyOutputIsUnderstood(t *testing.T) {
	for name, output := range understood {
		bubble(t, name, func(t *testing.T) {
			c, p, rec := connect(t, small, legacyHello)
			for range 3 {
				e := send(c)
				p.say(p.expect("tools/call").expand(output))
				e.wantResult(t, result)
			}
			if h := rec.settled(); len(h.warnings) > 1 || h.closed != nil {
				t.Errorf("warnings %q, closed %v", h.warnings, h.closed)
			}
		})
	}
}

func TestBrokenReplyFailsOnlyItsCall(t *testing.T) {
	for name, tt := range map[string]struct {
		output, text string
		wait         time.Duration
	}{
		"syntax":            {output: `{"jsonrpc":"2.0","id":$ID,"result":{"n":NaN}}`, text: "not valid JSON"},
		"syntax, id last":   {output: `{"result":{"s":"a"b"},"jsonrpc":"2.0","id":$ID}`, text: "unusable"},
		"cut in a string":   {output: `{"jsonrpc":"2.0","id":$ID,"result":{"s":"a`, text: "ends before"},
		"cut elsewhere":     {output: `{"jsonrpc":"2.0","id":$ID,"result":{"s":[`, text: "ends before", wait: time.Second},
		"cut after noise":   {output: `50% {"jsonrpc":"2.0","id":$ID,"result":{"s":"a`, text: "ends before", wait: time.Second},
		"cut, then another": {output: `{"jsonrpc":"2.0","id":$ID,"result":{"s":[` + "\n" + note, text: "ends before"},
		"neither":           {output: `{"jsonrpc":"2.0","id":$ID}`, text: "neither"},
		"null result":       {output: `{"jsonrpc":"2.0","id":$ID,"result":null}`, text: "not an object"},
		"string result":     {output: `{"jsonrpc":"2.0","id":$ID,"result":"ok"}`, text: "not an object"},
		"deep":              {output: `{"jsonrpc":"2.0","id":$ID,"result":{"a":[[[[[[[[[[]]]]]]]]]]}}`, text: "too deeply"},
		"oversize":          {output: `{"jsonrpc":"2.0","id":$ID,"result":{"s":"` + huge + `"}}`, text: "8192 bytes"},
		"oversize, id last": {output: `{"result":{"s":"` + huge + `"},"jsonrpc":"2.0","id":$ID}`, text: "8192 bytes"},
		"oversize lines":    {output: "{\n\"id\":$ID,\n\"result\":[\n" + strings.Repeat("1,\n", 5000) + "1]}", text: "8192 bytes"},
	} {
		bubble(t, name, func(t *testing.T) {
			c, p, _ := connect(t, small, legacyHello)
			other, broken := send(c), send(c)
			first, second := p.expect("tools/call"), p.expect("tools/call")
			start := time.Now()
			p.say(second.expand(tt.output))
			wantFailure(t, broken.wait(t).err, failure.BadReply, false, tt.text)
			equal(t, time.Since(start), tt.wait)
			p.say(first.expand(good))
			other.wantResult(t, result)
		})
	}
}

func TestReplyWithoutIDFailsASoleCall(t *testing.T) {
	for name, output := range map[string]string{
		"syntax":   `{"jsonrpc":"2.0","result":{oops}}`,
		"error":    `{"jsonrpc":"2.0","id":null,"error":{"code":-32600,"message":"bad"}}`,
		"result":   `{"jsonrpc":"2.0","result":{}}`,
		"oversize": `{"result":{"s":"` + huge,
		"endless":  huge,
	} {
		bubble(t, name, func(t *testing.T) {
			c, p, _ := connect(t, small, legacyHello)
			a, b := send(c), send(c)
			first, _ := p.expect("tools/call"), p.expect("tools/call")
			p.say(output)
			time.Sleep(time.Minute)
			if !a.pending() || !b.pending() {
				t.Fatal("one of two calls was blamed")
			}
			p.say(first.expand(good))
			p.say(output)
			wantFailure(t, b.wait(t).err, failure.BadReply, false, "")
		})
	}
}

func TestAnswerToANotificationFailsNoCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, p, _ := connect(t, small, legacyHello)
		e := send(c)
		m := p.expect("tools/call")
		p.say(`{"jsonrpc":"2.0","id":null,"error":{"code":-32601,"message":"notifications/initialized"}}`)
		time.Sleep(time.Minute)
		p.say(m.expand(good))
		e.wantResult(t, result)
	})
}

func TestLooseErrorsAreTheServersOwn(t *testing.T) {
	for members, want := range map[string]string{
		`"error":{"code":-5,"message":"no","data":1e999}`: "no (code -5)",
		`"error":{"code":"-5","message":"no"}`:            "no (code -5)",
		`"result":{},"error":{"code":-5,"message":"no"}`:  "no (code -5)",
		`"result":null,"error":"no"`:                      "no (code -32603)",
	} {
		bubble(t, members, func(t *testing.T) {
			c, p, _ := connect(t, small, legacyHello)
			e := send(c)
			p.say(p.expect("tools/call").expand(`{"jsonrpc":"2.0","id":$ID,` + members + `}`))
			if rpc, ok := errors.AsType[*messages.RPCError](e.wait(t).err); !ok || rpc.Error() != want {
				t.Errorf("got %v, want %s", e.err, want)
			}
		})
	}
}

func TestInvalidUTF8IsReplaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, p, _ := connect(t, small, legacyHello)
		e := send(c)
		p.say(p.expect("tools/call").reply("{\"s\":\"a\xffb\"}"))
		e.wantResult(t, "{\"s\":\"a\uFFFDb\"}")
	})
}

func TestWarningsHoldNoSecretsOrControls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, p, rec := connect(t, config.Server{Secrets: []string{"hunter2hunter2"}}, legacyHello)
		p.say("\x1b[2J" + strings.Repeat(".", 288) + "hunter2hunter2")
		if w := rec.settled().warnings; len(w) != 1 || strings.Contains(w[0], "hunt") || strings.Contains(w[0], "\x1b") {
			t.Errorf("warnings = %q", w)
		}
	})
}

func FuzzOutput(f *testing.F) {
	for _, output := range understood {
		f.Add(output[:min(len(output), 500)])
	}
	f.Fuzz(func(t *testing.T, output string) {
		synctest.Test(t, func(t *testing.T) {
			c, p, _ := connect(t, small, legacyHello)
			e := send(c)
			m := p.expect("tools/call")
			p.say(m.expand(output))
			p.say(m.expand(good))
			if e.wait(t).err == nil && (!json.Valid([]byte(e.result)) || !utf8.ValidString(e.result)) {
				t.Errorf("handed on %q", e.result)
			}
		})
	})
}

func TestReplyWithoutALineBreak(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, p, rec := connect(t, small, legacyHello)
		for range 2 {
			e := send(c)
			_, err := p.Write([]byte(p.expect("tools/call").expand(good)))
			must(t, err)
			e.wantResult(t, result)
		}
		equalAll(t, rec.settled().warnings)
	})
}

func TestAnUnknownResultTypeIsInvalidFromAModernServer(t *testing.T) {
	const task = `{"resultType":"task"}`
	synctest.Test(t, func(t *testing.T) {
		c, p, _ := connect(t, stateless, modernHello)
		e := send(c)
		p.say(p.expect("tools/call").reply(task))
		wantFailure(t, e.wait(t).err, failure.BadReply, false, `resultType is unknown: "task"`)

		c, p, _ = connect(t, small, legacyHello)
		e = send(c)
		p.say(p.expect("tools/call").reply(task))
		e.wantResult(t, task)
	})
}

func TestAFaultThatRecursIsReportedEveryTenMinutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, p, rec := connect(t, small, legacyHello)
		for minute := range 25 {
			p.say("noise")
			equal(t, len(rec.settled().warnings), 1+minute/10)
			time.Sleep(time.Minute)
		}
		time.Sleep(time.Hour)
		equal(t, len(rec.settled().warnings), 3)
	})
}
