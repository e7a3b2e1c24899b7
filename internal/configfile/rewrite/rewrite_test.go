package rewrite

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/hermes-mcp/hermes-mcp/internal/configfile/document"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv/platform"
)

func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

func parse(name, text string) (*Document, error) {
	root, err := document.Parse(name, text)
	return &Document{&File{Path: name, Text: text}, root}, err
}

func TestEditsKeepEverythingElse(t *testing.T) {
	x, table := document.Text("x"), nested(document.Text("x"), []string{"k"})
	for _, tc := range []struct {
		format, before, path string
		value                *document.Node
		after                string
	}{
		{"toml", "", "s.a", table, "[s.a]\nk = \"x\"\n"},
		{"toml", "[s.a] # one\nk = 1\n\n# other\n[t]\n", "s.b", table, "[s.a] # one\nk = 1\n\n[s.b]\nk = \"x\"\n\n# other\n[t]\n"},
		{"toml", "s = { a = { k = 1 } } # c", "s.b", table, `s = { a = { k = 1 }, b = { k = "x" } } # c`},
		{"toml", "s = {}", "s.b.k", x, `s = { b.k = "x" }`},
		{"toml", "s.a.k = 1 # c\nt = 2\n", "s.a.j", x, "s.a.k = 1 # c\ns.a.j = \"x\"\nt = 2\n"},
		{"toml", "[s.a]\n  k = 1\n[s.a.e]\nv = 1\n", "s.a.t.i", x, "[s.a]\n  k = 1\n  t.i = \"x\"\n[s.a.e]\nv = 1\n"},
		{"toml", "[s.'a b']\nk = [\n 1, # ]\n] # c\n", "s.a b.k", x, "[s.'a b']\nk = \"x\" # c\n"},
		{"toml", "t = '''\n[s.a]\n'''\n[s.a]\nk = \"\"\"\n[u]\"\"\"\"\n# c\n[u]\n", "s.a", nil, "t = '''\n[s.a]\n'''\n# c\n[u]\n"},
		{"toml", "s = { a = 1, b = 2, c = 3 }", "s.b", nil, "s = { a = 1, c = 3 }"},
		{"toml", "s = { a = 1, b.k = 2 }", "s.b", nil, "s = { a = 1 }"},
		{"json", "{\n  \"a\": 1 // one\n}", "b.k", x, "{\n  \"a\": 1, // one\n  \"b\": {\"k\": \"x\"}\n}"},
		{"json", "{\n\t\"a\": 1,\n}", "b", x, "{\n\t\"a\": 1,\n\t\"b\": \"x\",\n}"},
		{"json", `{"n": 1e400, "a": /* c */ 1}`, "a", x, `{"n": 1e400, "a": /* c */ "x"}`},
		{"json", "{\n  \"a\": 1, // one\n  \"b\": 2\n}", "b", nil, "{\n  \"a\": 1 // one\n}"},
		{"json", `{"a": 1, "b": 2, "a": 3}`, "a", nil, `{"b": 2}`},
		{"yaml", "s:\n    a:\n        k: 1  # c\n\n    # b\n    b: 2", "s.a.k", x, "s:\n    a:\n        k: \"x\" # c\n\n    # b\n    b: 2"},
		{"yaml", "s:\n  a:\n    l:\n    - 1\n    k: |\n      # text\n      2\n# c\n", "s.a.l", nil, "s:\n  a:\n    k: |\n      # text\n      2\n# c\n"},
		{"yaml", "s:\n  a: {k: 1, on: yes} # c\n  b: {k: 2}\n", "s.a.k", x, "s:\n  a: {k: \"x\", on: yes} # c\n  b: {k: 2}\n"},
		{"yaml", "s: {é: 'it''s', l: [1, 2]}", "s.k", x, `s: {é: 'it''s', l: [1, 2], k: "x"}`},
		{"yaml", `{"s": {"a": 1}}`, "s.k", x, `{"s": {"a": 1, "k": "x"}}`},
		{"yaml", "s: {a: 1, l: [1, 2 ], b: 2}", "s.l", nil, "s: {a: 1, b: 2}"},
		{"yaml", "s:\n  a: {k: 1, on: yes} # c\n", "s.a.k", nil, "s:\n  a: # c\n    \"on\": \"yes\"\n"},
		{"yaml", "s:\n- a: 1\n- a: 2 # c\n", "s.0.k", x, "s:\n- a: 1\n  k: \"x\"\n- a: 2 # c\n"},
		{"json", `{"s": [{"a": 1}, {"a": 2}]}`, "s.1.k", x, `{"s": [{"a": 1}, {"a": 2, "k": "x"}]}`},
		{"yaml", "b: &b {k: 1, j: true}\ns:\n  a:\n    <<: *b\n", "s.a.k", nil, "b: &b {k: 1, j: true}\ns:\n  a:\n    j: true\n"},
		// What another key shares cannot change alone.
		{"yaml", "s:\n  a: &a\n    k: 1\n  b: *a\n", "s.a.k", x, ""},
		{"toml", "s = 1", "s.a", x, ""},
	} {
		d, err := parse("f."+tc.format, tc.before)
		if err != nil {
			t.Fatal(err)
		}
		err = d.Set(tc.value, strings.Split(tc.path, ".")...)
		want := tc.after
		if want == "" {
			want = tc.before
		}
		if d.Text != want || (err != nil) != (tc.after == "") {
			t.Errorf("%s in %q:\n got %q, %v\nwant %q", tc.path, tc.before, d.Text, err, want)
		}
	}
}

func TestEditsInPlaceCanBeTakenBack(t *testing.T) {
	for _, tc := range []struct{ format, before, after string }{
		{"json", `{"c": "old", "l": ["a" /* c */, 1.50]}`, `{"c": "/new", "l": ["x", "y", "a" /* c */, 1.50]}`},
		{"json", "{\"c\": \"old\", \"l\": [\n\t\"a\", // c\n]}", "{\"c\": \"/new\", \"l\": [\n\t\"x\",\n\t\"y\",\n\t\"a\", // c\n]}"},
		{"json", `{"c": "old", "l": [ /* c */ ]}`, `{"c": "/new", "l": ["x", "y" /* c */ ]}`},
		{"toml", "c = 'old' # c\nl = [\n  'C:\\a', # c\n]\n", "c = '/new' # c\nl = [\n  \"x\",\n  \"y\",\n  'C:\\a', # c\n]\n"},
		{"yaml", "c: old  # c\nl:\n  - a # c\n  - ~\n", "c: /new  # c\nl:\n  - \"x\"\n  - \"y\"\n  - a # c\n  - ~\n"},
		{"yaml", "{é: 1, c: 'old', l: [-y, a]}", `{é: 1, c: '/new', l: ["x", "y", -y, a]}`},
		{"yaml", "c: \"old\"\nl: []", "c: \"/new\"\nl: [\"x\", \"y\"]"},
	} {
		d, err := parse("f."+tc.format, tc.before)
		must(t, err)
		must(t, d.SetText("/new", "c"))
		must(t, d.ReplaceFirst(0, []string{"x", "y"}, "l"))
		after := d.Text
		must(t, d.SetText("old", "c"))
		must(t, d.ReplaceFirst(2, nil, "l"))
		if after != tc.after || d.Text != tc.before {
			t.Errorf("%q became %q, and then %q", tc.before, after, d.Text)
		}
	}
}

func styles() map[string]string {
	return map[string]string{
		"tables.toml": "# keep\n[s.a]\nk = 1\n\n[s.a.b]\nk = '''\n[x]'''\n\n[[t]]\nk = [{a = 1}]\n",
		"inline.toml": "# keep\n[s]\na = {k = 1, b = {k = 2}}\nb = {\n  k = 1, # c\n}\n",
		"dotted.toml": "# keep\ns.a.k = 1\n\"s\" . 'a'.b.k = 2",
		"closed.toml": "# keep\ns = {a.k = 1}\n",
		"plain.json":  "// keep\n{\n  \"s\": {\"a\": {\"k\": 1, \"b\": {},},\n    \"b\": null /* c */\n  }\n}",
		"block.yaml":  "# keep\ns:\n  a:\n    k:\n    - 1\n    b: {k: 2}\nt: >\n  text\n",
	}
}

// Set checks that an edit is right, so what is left to show is that it finds one.
func TestAnyEditOfAnyStyleSucceeds(t *testing.T) {
	for name, text := range styles() {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			d, err := parse(name, text)
			if err != nil {
				t.Fatal(err)
			}
			for range 6 {
				path := []string{"s", rapid.SampledFrom([]string{"a", "b", "c.d", "é \""}).Draw(t, "entry")}
				value := document.Texts(rapid.StringMatching(`[ -~\n\t\x00é😀]*`).Draw(t, "text"))
				if depth := rapid.IntRange(0, 2).Draw(t, "depth"); depth == 0 {
					value = nested(value, []string{"b", "k"})
				} else {
					path = append(path, []string{"b", "k"}[2-depth:]...)
				}
				if rapid.Bool().Draw(t, "delete") {
					value = nil
				}
				if err := d.Set(value, path...); err != nil || !strings.Contains(d.Text+"\n", " keep\n") {
					t.Fatalf("%v in:\n%s", err, d.Text)
				}
			}
		}))
	}
}

func FuzzSet(f *testing.F) {
	for name, text := range styles() {
		f.Add(filepath.Ext(name), text, "s.a.k")
	}
	f.Fuzz(func(t *testing.T, ext, text, path string) {
		d, err := parse("f"+ext, text)
		if err != nil {
			return
		}
		keys := strings.Split(path, ".")
		if d.ReplaceFirst(0, []string{"y"}, keys...) == nil && d.Root.At(keys...).At("0").Text != "y" {
			t.Errorf("not added in %q", d.Text)
		}
		if d.SetText("x", keys...) == nil && d.Root.At(keys...).Text != "x" {
			t.Errorf("not set in %q", d.Text)
		}
		inList := d.Root.At(keys[:len(keys)-1]...).Kind == document.List // The next item takes its index.
		if d.Set(nil, keys...) == nil && d.Root.Has(keys...) && !inList {
			t.Errorf("not deleted from %q", d.Text)
		}
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestSaveKeepsEncodingPermissionsAndLinks(t *testing.T) {
	platform.Unix(t, "makes links and sets file modes")
	for before, after := range map[string]string{
		"\ufeffa: 1\r\nb: 2\r\n":             "\ufeffa: 3\r\nb: 2\r\n",
		"b: 2\na: 1\r\n\r\nc: 2":             "b: 2\na: 3\r\n\r\nc: 2",
		"a: 1\rb: 2\r":                       "a: 3\rb: 2\r",
		"\xff\xfea\x00:\x00 \x001\x00\n\x00": "\xff\xfea\x00:\x00 \x003\x00\n\x00",
	} {
		target, link := filepath.Join(t.TempDir(), "real"), filepath.Join(t.TempDir(), "f.yaml")
		must(t, os.WriteFile(target, []byte(before), 0o600))
		must(t, os.Chmod(target, 0o664))
		must(t, os.Symlink(target, link))
		d, err := Open(link)
		must(t, err)
		must(t, d.Set(document.Bare("3"), "a"))
		must(t, d.Save())
		got, err := os.ReadFile(target)
		must(t, err)
		info, err := os.Stat(target)
		must(t, err)
		if string(got) != after || info.Mode().Perm() != 0o664 {
			t.Errorf("got %q with mode %v, want %q", got, info.Mode(), after)
		}
	}
}

func TestSaveSparesAnotherProgramsWrite(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f.json")
	d, err := Open(path)
	must(t, err)
	must(t, d.Set(document.Text("ours"), "a"))
	must(t, os.WriteFile(path, []byte("theirs"), 0o600))
	err = d.Save()
	if got, _ := os.ReadFile(path); err == nil || string(got) != "theirs" {
		t.Errorf("the file holds %q after %v", got, err)
	}
}
