package form_test

import (
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/hermes-mcp/hermes-mcp/internal/cli/form"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/terminal"
)

func TestElicit(t *testing.T) {
	const titled = `[{"const":"r","title":"Red"},{"const":"g","title":"Green"}]`
	accepted := func(value string) string { return `{"action":"accept","content":{"f":` + value + `}}` }
	for _, c := range []struct{ name, field, typed, want, shown string }{
		{"consent", "", "y\n", `{"action":"accept"}`, "[y/N]"},
		{"no consent by default", "", "\n", `{"action":"decline"}`, ""},
		{"end of input", `{"type":"string"}`, "y\n", `{"action":"cancel"}`, ""},
		{"required", `{"type":"string"}`, "\n\n007\n", accepted(`"007"`), "an answer is required"},
		{"default", `{"type":"boolean","default":false}`, "\n\n", accepted("false"), "default false"},
		{"bounds", `{"type":"integer","maximum":5}`, "\nx\n6\n5\n", accepted("5"), "maximum"},
		{"titled choice", `{"type":"string","oneOf":` + titled + `}`, "\n3\nGreen\n", accepted(`"g"`), "choose from 1 to 2"},
		{"several", `{"type":"array","items":{"anyOf":` + titled + `}}`, "\n2, r\n", accepted(`["g","r"]`), "1) Red"},
		{"escapes", `{"type":"string","title":"\u001b[2J"}`, "\na\n", accepted(`"a"`), `\x1b[2J`},
	} {
		t.Run(c.name, func(t *testing.T) {
			schema := `{"type":"object"}`
			if c.field != "" {
				schema = `{"required":["f"],"properties":{"f":` + c.field + `}}`
			}
			var screen strings.Builder
			out := terminal.NewOutput(&screen)
			f := form.Filler{Out: out, Prompter: terminal.NewPrompter(strings.NewReader(c.typed), out)}
			result, err := f.Elicit(t.Context(), "server", &mcp.ElicitParams{RequestedSchema: json.RawMessage(schema)})
			if got, _ := json.Marshal(result); string(got) != c.want || err != nil {
				t.Errorf("got %s, %v; want %s", got, err, c.want)
			}
			if !strings.Contains(screen.String(), c.shown) {
				t.Errorf("%q is not in:\n%s", c.shown, &screen)
			}
		})
	}
}

func TestChecklist(t *testing.T) {
	for typed, want := range map[string]string{
		"\n":              "b",
		"1-3\n\n":         "a c-d",
		"none c-d, 1\n\n": "a c-d",
		"all\n2\n\n":      "a c-d",
		"1 4\n3-1\n\n":    "b", // A line with a mistake changes nothing.
	} {
		out := terminal.NewOutput(io.Discard)
		f := form.Filler{Out: out, Prompter: terminal.NewPrompter(strings.NewReader(typed), out)}
		got, err := f.Checklist(t.Context(), []form.Item{{Name: "a"}, {Name: "b", Ticked: true}, {Name: "c-d"}})
		if strings.Join(got, " ") != want || err != nil {
			t.Errorf("%q gave %q, %v; want %s", typed, got, err, want)
		}
	}
}
