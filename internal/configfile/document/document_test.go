package document

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/internal/util/textfile"
)

// show writes a tree with each key's line after an @.
func show(n *Node) string {
	var parts []string
	for _, item := range n.Items {
		parts = append(parts, show(item))
	}
	for _, m := range n.Members {
		parts = append(parts, fmt.Sprintf("%s@%d:%s", m.Key, m.Line, show(m.Value)))
	}
	for _, m := range n.Shadowed {
		parts = append(parts, fmt.Sprintf("shadowed %s@%d", m.Key, m.Line))
	}
	inner := strings.Join(parts, " ")
	return [...]string{Null: "null", Scalar: n.Text, List: "[" + inner + "]", Map: "{" + inner + "}"}[n.Kind]
}

var trees = []struct{ name, text, want string }{
	{"f.yaml", "", "null"},
	{"f.yaml", "---\nz: [1.10, 007, 0x1F, 123456789012345678901234567890, No, 2026-07-28]\na:\n---\n",
		"{z@2:[1.10 007 0x1F 123456789012345678901234567890 No 2026-07-28] a@3:null}"},
	{"f.yml", "a: 1\nb: 2\na: 3", "{a@3:3 b@2:2 shadowed a@1}"},
	{"f.yaml", "p: &p {x: 1, y: 1}\nq: &q {y: 2, z: 2}\nr:\n  <<: [*p, *q]\n  x: 3\n  '<<': 4",
		"{p@1:{x@1:1 y@1:1} q@2:{y@2:2 z@2:2} r@3:{x@5:3 <<@6:4 y@1:1 z@2:2}}"},
	{"f.json", " // nothing\n/* at all */", "null"},
	{"f.JSON", "{\"z\": [1.10, 1e3, true, null, \"http://x/*\\u00e9\",], // c\n\"a\": {\n\"b\": 1, \"b\": 2}} // end",
		"{z@1:[1.10 1e3 true null http://x/*é] a@2:{b@3:2 shadowed b@3}}"},
	{"f.toml", "z = [1.10, 007, 1_000, 123456789012345678901234567890, true, # 1 = [\n 1979-05-27 07:32:00Z, -inf]\n1 = 2\n",
		"{z@1:[1.10 007 1_000 123456789012345678901234567890 true 1979-05-27 07:32:00Z -inf] 1@3:2}"},
	{"f.toml", "[s.'b=[']\nx = \"\"\"\na = \\\"\"\"\"\"\ny = 'C:\\'\n[s.a]\ne = {k = 1.0, 2 = [{n = 3}],\n m = ''}\nd.e = 4\n[[t]]\nu = 5",
		`{s@1:{b=[@1:{x@2:a = "" y@4:C:\} a@5:{e@6:{k@6:1.0 2@6:[{n@6:3}] m@7:} d@8:{e@8:4}}} t@9:[{u@10:5}]}`},
	{"f", "# c\n[a]\nb = 1", "{a@2:{b@3:1}}"},
	{"f", "a.b = 1", "{a@1:{b@1:1}}"},
	{"f", "// c\n{\"a\": 1,}", "{a@2:1}"},
	{"f", "a: b=c", "{a@1:b=c}"},
}

func TestParse(t *testing.T) {
	for _, tc := range trees {
		n, err := Parse(tc.name, tc.text)
		if err != nil {
			t.Errorf("%s %q: %v", tc.name, tc.text, err)
		} else if got := show(n); got != tc.want {
			t.Errorf("%s %q:\n got %s\nwant %s", tc.name, tc.text, got, tc.want)
		}
	}
}

func TestErrorsGiveTheLineAndQuoteNothing(t *testing.T) {
	var aliases strings.Builder
	for i := 1; i < 30; i++ {
		fmt.Fprintf(&aliases, "a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 10))
	}
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n" + aliases.String()
	for _, tc := range []struct {
		name, text string
		line       int
		want       string
	}{
		{"f.yaml", "a: hunter2: x", 1, "mapping values"},
		{"f.yaml", "s:\n  a:\n    b: 1\n    c: 2\n   d: hunter2\n  e: 3", 5, "expected key"},
		{"f.yaml", "s:\n  a: 1\n\tb: hunter2", 3, "a tab"},
		{"f.yaml", "a: 1\nb: *hunter2\nc: 2", 2, "no anchor"},
		{"f.yaml", "a: 1\nb: !hunter2\n", 2, "tags"},
		{"f.yaml", "a: 1\nb: [@hunter2]\n", 2, "in quotes"},
		{"f.yaml", "a: 1\nb: \"hunter2\nc: 2", 2, "end of stream"},
		{"f.yaml", "a: 1\n---\nb: 2", 3, "second YAML document"},
		{"f.yaml", "a: &a\n  b: *a", 2, "contains it"},
		{"f.yaml", "a:\n  <<: 1", 2, "takes a map"},
		{"f.yaml", "a:\n\u00a0\u00a0b: 1", 2, "no-break space"},
		{"f.toml", "a = 1\nb =\u00a01", 2, "no-break space"},
		{"f.json", "{\n“a”: 1}", 2, "curly quotes"},
		{"f.json", "```json\n{}\n```", 1, "Markdown fence"},
		{"f.yaml", bomb, 6, "aliases expand"},
		{"f.yaml", strings.Repeat("[", 200) + strings.Repeat("]", 200), 1, "nested"},
		{"f.json", "{\n\"a\": hunter2}", 2, "double quotes"},
		{"f.json", "{\n\"a\": \"C:\\hunter2\"}", 2, "backslash"},
		{"f.json", "{\"a\": 1\n\"b\": 2}", 2, "after object value"},
		{"f.json", "/* open", 1, "comment"},
		{"f.json", strings.Repeat("[", 1<<20), 1, "nested"},
		{"f.toml", "a = 1\nb = hunter2", 2, "text goes in quotes"},
		{"f.toml", "a = 1\nb = thunter2", 2, "text goes in quotes"},
		{"f.toml", "a = 1\nb = \"hunter2\\uZ\"", 2, "single quotes"},
		{"f.toml", "a = 1\nb = \"hunter2\nc = 1", 2, "newlines"},
		{"f.toml", "a = 1\nb = 31337313373133731337x", 2, "invalid TOML"},
		{"f.toml", "a = 1\nb = 031337x", 2, "invalid TOML"},
		{"f.toml", "[a]\n[b]\n[a]", 3, "already been defined"},
		{"f.toml", "a = " + strings.Repeat("[", 1<<20), 1, "nested"},
		{"f.toml", strings.Repeat("a.", 1<<16) + "a = 1", 1, "nested"},
	} {
		_, err := Parse(tc.name, tc.text)
		fault, ok := errors.AsType[*textfile.Error](err)
		if !ok || fault.Line != tc.line || !strings.Contains(fault.Reason, tc.want) ||
			strings.Contains(fault.Reason, "hunter") || strings.Contains(fault.Reason, "31337") {
			t.Errorf("%s %.40q: %v, want line %d and %q", tc.name, tc.text, err, tc.line, tc.want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, tc := range trees {
		f.Add(tc.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, name := range []string{"f.yaml", "f.toml", "f.json"} {
			n, err := Parse(name, text)
			if _, typed := errors.AsType[*textfile.Error](err); typed == (n != nil) {
				t.Errorf("%s: tree %v, error %v", name, n, err)
			}
		}
	})
}
