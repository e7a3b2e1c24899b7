package tokenstore

import (
	"context"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/gofrs/flock"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func at(t *testing.T, home, name, rawURL string) *Store {
	u, err := url.Parse(rawURL)
	must(t, err)
	return New(home, name, u)
}

func TestStem(t *testing.T) {
	for name, want := range map[string]string{
		"my-server_1": "my-server_1", "../a b.c/": "a_b_c", "café": "café", "..": "default",
		strings.Repeat("x", 200): strings.Repeat("x", maxStem),
	} {
		if got := stem(name); got != want {
			t.Errorf("stem(%q) = %q, want %q", name, got, want)
		}
	}
}

func TestLoginIsBoundToNameAndURL(t *testing.T) {
	home := t.TempDir()
	saved := Login{
		Token:   Token{Access: "a", Refresh: "r", Scope: "s", Expiry: time.Unix(2e9, 0), Lifetime: time.Hour},
		Binding: Binding{Issuer: "i", TokenEndpoint: "t", Resource: "res", Client: Client{ID: "c"}},
	}
	s := at(t, home, "a.b", "https://mcp.test/mcp?key=planted")
	must(t, s.Save(&saved))

	if got, err := at(t, home, "a.b", "https://MCP.test:443/mcp/?key=planted").Read(); err != nil || *got != saved {
		t.Errorf("Read = %+v, %v; want %+v", got, err, saved)
	}
	for _, other := range [][2]string{
		{"a.b", "http://mcp.test/mcp?key=planted"},
		{"a.b", "https://mcp.test:8443/mcp?key=planted"},
		{"a.b", "https://mcp.test/other?key=planted"},
		{"a.b", "https://mcp.test/mcp?key=other"},
	} {
		if _, err := at(t, home, other[0], other[1]).Read(); !errors.Is(err, ErrElsewhere) {
			t.Errorf("Read for %s: %v", other, err)
		}
	}

	path := filepath.Join(home, "mcp-tokens", "a_b.json")
	data, err := os.ReadFile(path)
	must(t, err)
	if strings.Contains(string(data), "planted") {
		t.Errorf("the file holds the URL's key: %s", data)
	}
	for _, path := range []string{path, filepath.Dir(path)} {
		if info, err := os.Stat(path); err != nil || runtime.GOOS != "windows" && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s is not private: %v", path, err)
		}
	}
}

func TestNamesWithOneStemKeepTheirOwnLogins(t *testing.T) {
	home := t.TempDir()
	first, second := at(t, home, "a.b", "https://mcp.test"), at(t, home, "a_b", "https://mcp.test")
	logIn := func(s *Store) {
		must(t, s.Save(&Login{Token: Token{Access: s.name}}))
		must(t, s.Bind(Binding{}))
	}
	expect := func(when string, want ...string) {
		t.Helper()
		for i, s := range []*Store{first, second} {
			got, err := s.Read()
			if want[i] == "" && !errors.Is(err, ErrNone) || want[i] != "" && (err != nil || got.Access != want[i]) {
				t.Fatalf("%s, %s reads %+v, %v; want %q", when, s.name, got, err, want[i])
			}
		}
	}
	logIn(first)
	must(t, second.Clear())
	expect("after a needless logout", "a.b", "")
	logIn(second)
	expect("after both logins", "a.b", "a_b")

	must(t, os.WriteFile(filepath.Join(home, "mcp-tokens", "a_b.json"), []byte(`{"access_token":"refreshed"}`), 0o600))
	must(t, second.Clear())
	expect("after Hermes's refresh and a logout", "refreshed", "")

	logIn(second)
	must(t, first.Clear())
	expect("after the first's logout", "", "a_b")
	must(t, second.Clear())
	if left, _ := os.ReadDir(filepath.Join(home, "mcp-tokens")); len(left) > 0 {
		t.Errorf("both logouts left %v", left)
	}
}

func TestExpiryInHermesFiles(t *testing.T) {
	written := time.Unix(1e9, 0)
	for fields, want := range map[string]time.Time{
		`,"expires_in":60,"expires_at":1700000000.25`: time.UnixMilli(1700000000250),
		`,"expires_at":0`:    time.Unix(0, 0),
		`,"expires_in":60`:   written.Add(time.Minute),
		`,"expires_in":"60"`: written.Add(time.Minute),
		`,"expires_in":null`: {},
	} {
		s := at(t, t.TempDir(), "docs", "https://mcp.test")
		must(t, s.locate().write(tokenFile, []byte(`{"access_token":"a"`+fields+`}`)))
		must(t, os.Chtimes(s.locate().path(tokenFile), written, written))
		if got, err := s.Read(); err != nil || !got.Unbound || !got.Expiry.Equal(want) {
			t.Errorf("%s: Read = %+v, %v; want it unbound until %s", fields, got, err, want)
		}
	}
}

func TestLockIsTheOneThatHermesTakes(t *testing.T) {
	home := t.TempDir()
	s := at(t, home, "docs", "https://mcp.test")
	unlock, err := s.Lock(t.Context())
	must(t, err)
	hermes := flock.New(filepath.Join(home, "mcp-tokens", "docs.json.refresh.lock"))
	if got, err := hermes.TryLock(); got || err != nil {
		t.Fatalf("TryLock = %t, %v while we hold the lock", got, err)
	}
	unlock()

	must(t, hermes.Lock())
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if _, err := s.Lock(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("Lock = %v while Hermes holds it", err)
	}
	must(t, hermes.Close())
	unlock, err = s.Lock(t.Context())
	must(t, err)
	unlock()
}

// FuzzRead checks that a file is either refused, or survives a Save.
func FuzzRead(f *testing.F) {
	for _, seed := range []string{
		`{"access_token":"a","refresh_token":"r","expires_at":1e300,"x":[1]}`, `null`, `[]`, `{"access_token":1}`,
		`{"access_token":"a","hermes_mcp":{"version":9}}`, `{"access_token":"a","expires_in":-5}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		s := at(t, "", "docs", "https://mcp.test")
		must(t, s.locate().write(tokenFile, data))
		login, err := s.Read()
		if err != nil {
			return
		}
		must(t, s.Save(login))
		if again, err := s.Read(); err != nil || again.Access != login.Access || again.Unbound {
			t.Errorf("Read = %+v, %v; want %+v, bound", again, err, login)
		}
	})
}
