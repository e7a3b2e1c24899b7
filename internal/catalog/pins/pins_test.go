package pins

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog"
	"github.com/hermes-mcp/hermes-mcp/internal/util/store"
)

// listing has a tool for each "name:description".
func listing(tools ...string) *catalog.Listing {
	var raw catalog.Raw
	for _, tool := range tools {
		name, description, _ := strings.Cut(tool, ":")
		raw.Tools = append(raw.Tools, fmt.Appendf(nil, `{"name": %q, "description": %q, "inputSchema": {"type": "object"}}`, name, description))
	}
	return catalog.Parse("s", raw)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantWithheld(t *testing.T, s *Store, l *catalog.Listing, want ...string) {
	t.Helper()
	withheld, err := s.Check(fromFile(), l)
	must(t, err)
	var got []string
	for _, w := range withheld {
		got = append(got, w.Tool)
		if !strings.Contains(w.Reason, "`hermes-mcp approve --profile work s`") {
			t.Errorf("the reason is %q", w.Reason)
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("withheld %q, want %q", got, want)
	}
}

func TestPinAndApprove(t *testing.T) {
	for name, dir := range map[string]string{"memory": "", "disk": filepath.Join(t.TempDir(), "pins")} {
		t.Run(name, func(t *testing.T) {
			s := New(dir, "work")
			wantWithheld(t, s, nil)
			wantWithheld(t, s, listing("a:one", "b:one", "c:one"))
			shown := listing("a:one", "b:two", "d:one")
			wantWithheld(t, s, shown, "b", "d")

			changes, err := s.Changes("s", shown)
			must(t, err)
			if !bytes.Contains(changes[0].Before, []byte("one")) || !bytes.Contains(changes[0].After, []byte("two")) || changes[1].Before != nil {
				t.Errorf("changes = %s", changes)
			}
			must(t, s.Approve("s", changes))
			wantWithheld(t, s, shown)
			wantWithheld(t, s, listing("b:three", "c:one", "d:one"), "b")
			if s.Approve("s", []Change{{Tool: "b"}}) == nil {
				t.Error("an empty definition was approved")
			}

			must(t, s.Forget("s"))
			must(t, s.Forget("s"))
			wantWithheld(t, s, listing())
			wantWithheld(t, s, listing("a:one"), "a")
		})
	}
}

func TestStoresShareADirectory(t *testing.T) {
	dir := t.TempDir()
	running := New(dir, "work")
	wantWithheld(t, New(dir, "work"), listing())
	names := strings.Fields("a b c d e f g h")
	l := listing(names...)
	wantWithheld(t, running, l, names...)

	changes, err := running.Changes("s", l)
	must(t, err)
	var wg sync.WaitGroup
	for _, change := range changes {
		wg.Go(func() {
			if err := New(dir, "work").Approve("s", []Change{change}); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	wantWithheld(t, running, l)
}

func TestOnlyOneListingIsFirst(t *testing.T) {
	dir := t.TempDir()
	withheld := make([]int, 6)
	var wg sync.WaitGroup
	for i := range withheld {
		wg.Go(func() {
			w, err := New(dir, "work").Check(fromFile(), listing(fmt.Sprint("a:", i)))
			if err != nil {
				t.Error(err)
			}
			withheld[i] = len(w)
		})
	}
	wg.Wait()
	slices.Sort(withheld)
	if !slices.Equal(withheld, []int{0, 1, 1, 1, 1, 1}) {
		t.Errorf("withheld %v", withheld)
	}
}

func TestUnreadableFileFailsClosed(t *testing.T) {
	for _, content := range []string{``, `{"version":1,"da`, `{"version":1,"data":null}`, `{"version":2,"data":{}}`} {
		dir := t.TempDir()
		s, l, path := New(dir, "work"), listing("a", "b"), filepath.Join(dir, "s.json")
		wantWithheld(t, s, l)
		wantWithheld(t, s, l)
		must(t, os.WriteFile(path, []byte(content), 0o600))

		if withheld, err := s.Check(fromFile(), l); len(withheld) != 2 || err == nil || !strings.Contains(err.Error(), path) {
			t.Errorf("%q gave %v, %v", content, withheld, err)
		}
		if s.Approve("s", []Change{{Tool: "a", After: l.Tools[0].Raw}}) == nil || s.Forget("s") == nil {
			t.Errorf("%q could be edited", content)
		}
		if got, err := os.ReadFile(path); err != nil || string(got) != content {
			t.Errorf("%q became %q, %v", content, got, err)
		}
		must(t, os.Remove(path))
		wantWithheld(t, s, l)
	}
}

func TestFrozenLockHolderFailsClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		unlock, err := store.Lock(t.Context(), filepath.Join(dir, "s.json.lock"), lockWait)
		must(t, err)
		s := New(dir, "work")
		if withheld, err := s.Check(fromFile(), listing("a")); len(withheld) != 1 || err == nil {
			t.Errorf("Check gave %v, %v", withheld, err)
		}
		unlock()
		wantWithheld(t, s, listing("a"))
	})
}

var pairs = []struct {
	a, b string
	same bool
}{
	{`{"a":1,"b":[true,null]}`, ` { "b" : [ true, null ], "\u0061" : 1 }`, true},
	{`"é<"`, `"\u00e9\u003c"`, true},
	{`[100,0,-0.05]`, `[1.0E+2,-0.0,-5e-2]`, true},
	{`9007199254740993`, `9007199254740992`, false},
	{`1e99999999999`, `1e99999999998`, false},
	{`10`, `1`, false},
	{`-1`, `1`, false},
	{`1`, `"1"`, false},
	{`null`, `""`, false},
	{`[1,2]`, `[2,1]`, false},
	{`{"a":1}`, `{"a":1,"b":null}`, false},
	{`{"a":1}`, `{"a":2,"a":1}`, false},
	{`{"a":1,"a":2}`, `{"a":2,"a":1}`, false},
}

func TestEquivalent(t *testing.T) {
	for _, p := range pairs {
		if equivalent([]byte(p.a), []byte(p.b)) != p.same || equivalent([]byte(p.b), []byte(p.a)) != p.same {
			t.Errorf("equivalent(%s, %s) is not %v", p.a, p.b, p.same)
		}
	}
}

func FuzzEquivalent(f *testing.F) {
	for _, p := range pairs {
		f.Add([]byte(p.a), []byte(p.b))
	}
	f.Fuzz(func(t *testing.T, a, b []byte) {
		var indented bytes.Buffer
		if json.Indent(&indented, a, "", " ") != nil || !json.Valid(b) {
			return
		}
		if !equivalent(a, indented.Bytes()) || equivalent(a, b) != equivalent(b, indented.Bytes()) {
			t.Errorf("spacing or order matters to %s and %s", a, b)
		}
	})
}

func fromFile() *config.Server { return &config.Server{Name: "s", Source: "mcp.toml"} }
