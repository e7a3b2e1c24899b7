package schemacache

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/catalog"
	"github.com/hermes-mcp/hermes-mcp/internal/util/redact"
	"github.com/hermes-mcp/hermes-mcp/internal/util/store"
)

func at(d time.Duration) time.Time { return time.Unix(1_700_000_000, 0).Add(d) }

func items(item string) []json.RawMessage { return []json.RawMessage{json.RawMessage(item)} }

func listing(ttl time.Duration) *catalog.Listing {
	return catalog.Parse("s", catalog.Raw{
		Revision: "2025-11-25", Instructions: "Use it.", TTL: ttl, Private: true,
		Info: []byte(`{"name": "s"}`), Capabilities: []byte(`{"tools": {}}`),
		Tools:     items("{ \"name\":\"t\",\n\"x\":12345678901234567890123, \"description\":\"<\\u00e9é>\"}"),
		Prompts:   items(`{"name":"p"}`),
		Resources: items(`{"uri":"a:b","name":"r"}`),
		Templates: items(`{"uriTemplate":"a:{b}","name":"r"}`),
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func has(c *Cache, key string, when time.Duration) bool {
	_, ok := c.Load("s", key, at(when))
	return ok
}

func TestListingComesBackExactly(t *testing.T) {
	c := New(t.TempDir())
	for _, l := range []*catalog.Listing{listing(time.Hour), catalog.Parse("s", catalog.Raw{})} {
		must(t, c.Save("s", "key", l, at(0), nil))
		if got, _ := New(c.dir).Load("s", "key", at(0)); !l.Equal(got) || got.TTL != l.TTL {
			t.Errorf("loaded %+v", got)
		}
	}
	if _, ok := c.Load("S", "key", at(0)); ok || has(c, "other", 0) {
		t.Error("another server or key got the listing")
	}
}

func TestOff(t *testing.T) {
	t.Chdir(t.TempDir())
	c := New("")
	must(t, c.Save("s", "key", listing(0), at(0), nil))
	if files, _ := os.ReadDir("."); len(files) > 0 || has(c, "key", 0) {
		t.Error("something was kept")
	}
}

func TestTTL(t *testing.T) {
	c := New(t.TempDir())
	must(t, c.Save("s", "none", listing(0), at(0), nil))
	must(t, c.Save("s", "minute", listing(time.Minute), at(0), nil))
	if !has(c, "none", 10000*time.Hour) {
		t.Error("a listing with no TTL expired")
	}
	for when, want := range map[time.Duration]bool{59 * time.Second: true, time.Minute: false, -time.Hour: false} {
		if has(c, "minute", when) != want {
			t.Errorf("after %v, a hit is not %v", when, want)
		}
	}
}

func TestSameListingIsRenewedWithoutAWrite(t *testing.T) {
	c := New(t.TempDir())
	must(t, c.Save("s", "key", listing(time.Minute), at(0), nil))
	before, err := os.Stat(c.path("s", "key"))
	must(t, err)
	must(t, c.Save("s", "key", listing(time.Minute), at(time.Hour), nil))
	after, err := os.Stat(c.path("s", "key"))
	must(t, err)
	if !os.SameFile(before, after) || !has(c, "key", time.Hour) {
		t.Error("the file was replaced, or not renewed")
	}
}

func TestDamagedFileIsRebuilt(t *testing.T) {
	c := New(t.TempDir())
	for _, content := range []string{``, `{"version":1,"da`, `{"version":1,"data":{"tools":["{"]}}`} {
		must(t, store.WriteCache(c.path("s", "key"), []byte(content)))
		if has(c, "key", 0) {
			t.Errorf("%q is a hit", content)
		}
		must(t, c.Save("s", "key", listing(0), at(0), nil))
		if !has(c, "key", 0) {
			t.Errorf("%q was not rebuilt", content)
		}
	}
}

func TestLaterVersionIsLeftAlone(t *testing.T) {
	const content = `{"version":2,"data":[]}`
	c := New(t.TempDir())
	path := c.path("s", "key")
	must(t, store.WriteCache(path, []byte(content)))
	must(t, os.Chtimes(path, at(-time.Hour), at(-time.Hour)))
	err := c.Save("s", "key", listing(0), at(0), nil)
	if _, ok := errors.AsType[*store.VersionError](err); !ok || has(c, "key", 0) {
		t.Errorf("Save gave %v, or Load a hit", err)
	}
	for i := range 2 * keysKept {
		must(t, c.Save("s", strconv.Itoa(i), listing(0), at(0), nil))
	}
	if got, err := os.ReadFile(path); string(got) != content {
		t.Errorf("the file holds %q, %v", got, err)
	}
}

func TestOldKeysArePruned(t *testing.T) {
	c := New(t.TempDir())
	must(t, c.Save("other", "key", listing(0), at(-time.Hour), nil))
	const newest = keysKept + 5
	for i := range newest + 1 {
		now := at(time.Duration(i) * time.Minute)
		must(t, c.Save("s", strconv.Itoa(i), listing(0), now, nil))
		must(t, c.Save("s", "in use", listing(0), now, nil))
	}
	files, _ := filepath.Glob(filepath.Join(c.dir, "*", "*"))
	if len(files) != keysKept+1 || !has(c, "in use", 0) || !has(c, strconv.Itoa(newest), 0) || has(c, "0", 0) {
		t.Errorf("the wrong files are left: %v", files)
	}
}

func TestSecretsAreNotWritten(t *testing.T) {
	c, r := New(t.TempDir()), redact.New([]string{"hunter22"})
	for _, raw := range []catalog.Raw{
		{Instructions: "log in with hunter22"},
		{Info: []byte(`{"name":"hunter22"}`)},
		{Tools: items(`{"name":"t","description":"\u0068unter22"}`)},
		{Resources: items(`{"uri":"postgres://me:hunter22@db"}`)},
	} {
		must(t, c.Save("s", "key", catalog.Parse("s", catalog.Raw{Instructions: "pass token=YOURS"}), at(0), r))
		err := c.Save("s", "key", catalog.Parse("s", raw), at(0), r)
		if !errors.Is(err, ErrSecret) || has(c, "key", 0) {
			t.Errorf("%+v gave %v, or left a listing", raw, err)
		}
	}
}
