package questions

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/extension"
)

func TestAdvertised(t *testing.T) {
	plain := entry(config.Server{})
	strict := entry(config.Server{Untrusted: true, Roots: []string{"/a"}, Elicitation: config.Elicitation{Disabled: true}})
	want(t, string(Advertised(plain, false, false)), `{}`)
	want(t, string(Advertised(plain, true, true)), `{"elicitation":{"form":{}},"sampling":{"tools":{}}}`)
	want(t, string(Advertised(strict, true, true)), `{"roots":{}}`)
	want(t, string(Advertised(sampler(config.Sampling{MaxToolRounds: config.Off}), false, true)), `{"sampling":{}}`)
}

func TestNarrow(t *testing.T) {
	caller := json.RawMessage(`{"elicitation":{"url":{}},"sampling":{"context":{},"tools":{}},"extensions":{"x":1.0}}`)
	plain := entry(config.Server{})
	strict := entry(config.Server{Untrusted: true, Elicitation: config.Elicitation{Disabled: true}})
	want(t, string(Narrow(plain, caller)), string(caller))
	want(t, string(Narrow(strict, caller)), `{"extensions":{"x":1.0}}`)
	want(t, string(Narrow(sampler(config.Sampling{MaxToolRounds: config.Off}), caller)), strings.Replace(string(caller), `,"tools":{}`, "", 1))
	want(t, string(Narrow(plain, []byte(`{"tasks":{},"extensions":{"`+extension.Tasks+`":{}}}`))), `{"extensions":{}}`)
	if got := Narrow(strict, nil); got != nil {
		t.Errorf("no capabilities became %s", got)
	}
	if n := testing.AllocsPerRun(10, func() { Narrow(plain, caller) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestRoots(t *testing.T) {
	want(t, string(Roots(nil)), `{"roots":[]}`)
	for _, dir := range []string{"a b#c", filepath.Join(t.TempDir(), "a b#c")} {
		got := string(Roots([]string{dir}))
		if !strings.HasPrefix(got, `{"roots":[{"uri":"file:///`) || !strings.HasSuffix(got, `/a%20b%23c","name":"a b#c"}]}`) {
			t.Errorf("Roots(%q) = %s", dir, got)
		}
	}
}
