//go:build unix

package integration_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// Promise 6: arguments, results and definitions pass through unchanged.

// awkward is what decoding and encoding again would change.
const awkward = `{"z":9007199254740993,"a":123456789012345678901234567890,"f":1.10,"e":1E+400,"n":-0,` +
	`"s":"<&>\u00e9é\ud800\/", "dup":1,"dup":2,"unknown":{"b":[],"a":null}}`

func TestBytesPassUnchanged(t *testing.T) {
	t.Parallel()
	const (
		definition = `{"x-vendor":` + awkward + `,"inputSchema":{"properties":{"z":{"maximum":9007199254740993},"a":{}},"type":"object"},"name":"odd"}`
		result     = `{"x-vendor":true,"structuredContent":` + awkward + `,"content":[{"type":"hologram","depth":1.0}]}`
	)
	onEachWire(t, func(t *testing.T, on wire) {
		h := start(t, on(faults.Script{Tools: []string{"echo", "raw", "params"}, RawTools: []string{definition}}).Server)
		equal(t, "arguments", h.call("s", "echo", awkward), awkward)
		equal(t, "line breaks", h.call("s", "echo", "{\r\n\"a\":\"\\n\"\n}"), `{  "a":"\n" }`)
		equal(t, "the definition", string(h.Tools()[3].Raw), definition)

		res, err := h.try("s", "raw", encode(map[string]string{"result": result}))
		must(t, err)
		equal(t, "the result", string(res.Raw), result)

		req := request("s", "params", "")
		req.Meta, req.Extra = json.RawMessage(`{"example.com/trace":9007199254740993}`), json.RawMessage(`{"future":1.10}`)
		res, err = h.Do(h.ctx, req)
		must(t, err)
		contains(t, res.Text(), `"example.com/trace":9007199254740993`, `"future":1.10`)
	})
}

func TestCachedDefinitionsAreExactToo(t *testing.T) {
	t.Parallel()
	const definition = `{"name":"odd", "inputSchema":{"type":"object"},"x-vendor":` + awkward + `}`
	s := child(t, "s", faults.Script{Tools: []string{"echo"}, RawTools: []string{definition}})
	h := startWith(t, warmCache(t, &s), s.Server)
	equal(t, "the state", h.status("s").State, messages.Idle)
	equal(t, "the definition", string(h.Tools()[1].Raw), definition)
}

func TestABrokenDefinitionCostsOnlyItself(t *testing.T) {
	t.Parallel()
	h := start(t, child(t, "s", faults.Script{Tools: []string{"echo"}, RawTools: []string{
		`7`, `{"description":"no name"}`, `{"name":"bare","inputSchema":null}`,
	}}).Server)
	equal(t, "tools", fmt.Sprint(h.tools("s")), "[echo bare]")
	equal(t, "the repaired schema", string(h.Tools()[1].InputSchema), `{"type":"object","properties":{}}`)
	equal(t, "the call", h.call("s", "bare", ""), "called bare")
}

func TestBadArgumentsAreNeverSent(t *testing.T) {
	t.Parallel()
	s := child(t, "s", faults.Script{})
	h := start(t, s.Server)
	for _, args := range []string{`{"a":`, `[]`, `{}}`, "{}\n{}", `{"a":` + strings.Repeat("[", 2000) + strings.Repeat("]", 2000) + `}`} {
		h.fails(messages.InvalidRequest, "s", "echo", args)
	}
	h.call("s", "echo", "")
	equal(t, "calls", s.count(faults.Called), 1)
}
