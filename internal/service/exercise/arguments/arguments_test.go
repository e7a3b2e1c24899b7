package arguments

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

const scratch = Scratch("/scratch")

func maker(schema string, seed uint64) *Maker {
	return New(messages.Tool{Original: "t", InputSchema: []byte(schema)}, seed, scratch)
}

func object(property string) string {
	return `{"type":"object","required":["v"],"properties":{"v":` + property + `}}`
}

func schemas() []string {
	return []string{
		`{"type":"object"}`,
		object(`{"type":"string","minLength":12,"maxLength":14}`),
		object(`{"type":"string","pattern":"^[A-Z]{3}-\\d{2,4}$"}`),
		object(`{"type":"integer","exclusiveMinimum":10,"multipleOf":5}`),
		object(`{"type":["number","null"],"maximum":-2}`),
		object(`{"enum":["a",2,null]}`),
		object(`{"anyOf":[{"type":"null"},{"type":"array","minItems":2,"uniqueItems":true,"items":{"type":"string"}}]}`),
		object(`{"type":"array","prefixItems":[{"type":"boolean"},{"const":7}]}`),
		object(`{"type":"object","required":["n"],"properties":{"n":{"type":"integer"},"next":{"$ref":"#/properties/v"}}}`),
	}
}

// everything returns all the arguments that a run could send.
func everything(m *Maker) []json.RawMessage {
	base := m.Least()
	all := slices.Concat([]json.RawMessage{base, m.Full(), m.Varied()}, m.Cases(base), m.Combinations())
	for _, ladder := range m.Ladders(base) {
		all = append(all, ladder.Steps...)
	}
	return all
}

func TestOrdinaryArgumentsFitAndOthersDoNot(t *testing.T) {
	for _, schema := range schemas() {
		for seed := range uint64(5) {
			m := maker(schema, seed)
			for _, args := range []json.RawMessage{m.Least(), m.Full(), m.Varied()} {
				if m.validator == nil || m.Class(args) != Valid {
					t.Errorf("%s got %s", schema, args)
				}
			}
			if schema != schemas()[0] && !slices.ContainsFunc(m.Cases(m.Least()), func(args json.RawMessage) bool { return m.Class(args) == Malformed }) {
				t.Errorf("%s got nothing malformed", schema)
			}
		}
	}
}

func TestTheSeedDecides(t *testing.T) {
	draw := func(seed uint64) string {
		return fmt.Sprintf("%.99s", everything(maker(object(`{"type":"string"}`), seed)))
	}
	if first := draw(1); first != draw(1) || first == draw(2) {
		t.Error("the seed does not decide")
	}
}

func TestNothingRealIsNamed(t *testing.T) {
	m := maker(`{"type":"object","required":["filePath","url","host","pid"],"properties":{
		"filePath":{"type":"string","default":"/etc/hosts"},"url":{"type":"string","examples":["https://example.com"]},
		"host":{"type":"string","default":"localhost"},"pid":{"type":"integer","maximum":100}}}`, 1)
	check := func(args json.RawMessage) bool {
		for key, harmless := range map[string]func(string) bool{
			"filePath": func(s string) bool { return strings.HasPrefix(s, scratch.prefix()) && !strings.Contains(s, "..") },
			"url": func(s string) bool {
				return strings.HasPrefix(s, "https://sample.invalid/") || !strings.ContainsAny(s, ".:/")
			},
			"host": func(s string) bool { return strings.HasSuffix(s, ".invalid") },
		} {
			if text, ok := jsonrpc.String(jsonrpc.Get(args, key)); ok && !harmless(text) {
				t.Errorf("%s is %.99q", key, text)
			}
		}
		if pid := jsonrpc.Get(args, "pid"); !jsonrpc.IsNull(pid) && string(pid) != fmt.Sprint(noProcess) {
			t.Errorf("pid is %s", pid)
		}
		return len(jsonrpc.ParseObject(args)) == 4
	}
	for _, args := range everything(m) {
		check(args)
	}
	m.Shrink(m.Full(), check)
}

func TestShrink(t *testing.T) {
	const args = `{"a":"one 😀 two","n":4000,"list":[1,2,{"x":true,"y":1},3]}`
	for want, fails := range map[string]func(json.RawMessage) bool{
		`{}`:                    func(json.RawMessage) bool { return true },
		`{"a":"😀"}`:             func(v json.RawMessage) bool { return strings.Contains(jsonrpc.GetString(v, "a"), "😀") },
		`{"list":[{"x":true}]}`: func(v json.RawMessage) bool { return strings.Contains(string(v), "true") },
		`{"n":257}`: func(v json.RawMessage) bool {
			var got struct{ N int }
			return json.Unmarshal(v, &got) == nil && got.N > 256
		},
	} {
		if got := maker("{}", 1).Shrink([]byte(args), fails); string(got) != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestWait(t *testing.T) {
	m := maker(`{"properties":{"duration":{"type":"number","default":10},"delayMs":{"type":"integer"},"times":{"type":"integer"},"timeout":{"type":"integer"}}}`, 1)
	for args, want := range map[string]time.Duration{
		`{}`: 10 * time.Second, `{"duration":0,"delayMs":20}`: 20 * time.Millisecond, `{"duration":0,"times":50,"timeout":50}`: 0,
	} {
		if got := m.Wait([]byte(args)); got != want {
			t.Errorf("%s: got %v, want %v", args, got, want)
		}
	}
}

func FuzzSchemas(f *testing.F) {
	for _, schema := range append(schemas(), `{"$ref":"#"}`, object(`{"type":"array","minItems":1e9,"items":{"$ref":"#"}}`), object(`{"minLength":9,"maxLength":-1}`)) {
		f.Add(schema)
	}
	f.Fuzz(func(t *testing.T, schema string) {
		if jsonrpc.ValidObject([]byte(schema)) == nil {
			return
		}
		for _, args := range everything(maker(schema, 1)) {
			if args != nil && !json.Valid(args) {
				t.Fatalf("%.200s is not JSON", args)
			}
		}
	})
}
