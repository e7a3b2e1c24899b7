package hostpattern

import (
	"net/netip"
	"strings"
	"testing"
)

func TestNames(t *testing.T) {
	for _, tc := range []struct {
		pattern, name string
		port          uint16
		want          bool
	}{
		{"API.example.com.", "api.example.com", 443, true},
		{"example.com", "api.example.com", 443, false},
		{"*.example.com", "a.b.example.com", 80, true},
		{"*.example.com", "example.com", 80, false},
		{"*.example.com", "badexample.com", 80, false},
		{"example.com:443", "example.com", 443, true},
		{"example.com:443", "example.com", 80, false},
		{"example.com:443", "example.com", 0, true},
		{"example.com:*", "example.com", 80, true},
		{"*:443", "example.com", 443, true},
		{"*:443", "example.com", 22, false},
		{"bücher.example", "xn--bcher-kva.example", 443, true},
		{"127.0.0.1", "localhost", 80, false},
	} {
		p, err := Parse(tc.pattern)
		if got := p.HasName(Normal(tc.name), tc.port); err != nil || got != tc.want {
			t.Errorf("%+v: got %t, %v", tc, got, err)
		}
	}
}

func TestAddresses(t *testing.T) {
	for _, tc := range []struct {
		pattern, to string
		want        bool
	}{
		{"127.0.0.1", "127.0.0.1:80", true},
		{"127.0.0.1:80", "[::ffff:127.0.0.1]:80", true},
		{"127.0.0.1:80", "127.0.0.1:81", false},
		{"::1", "[::1]:80", true},
		{"[::1]", "[::1]:80", true},
		{"[::1]:80", "127.0.0.1:80", false},
		{"*", "127.0.0.1:80", false},
	} {
		p, err := Parse(tc.pattern)
		to := netip.MustParseAddrPort(tc.to)
		if got := p.IsAddr(to.Addr(), to.Port()); err != nil || got != tc.want {
			t.Errorf("%+v: got %t, %v", tc, got, err)
		}
	}
}

func TestBadPatterns(t *testing.T) {
	for _, text := range []string{"", "https://me:hunter2@example.com", "10.0.0.0/8", "a:0", "a:65536", "a:hunter2", "127.1", "a.*.com", "*a.com", "a b", "a..b"} {
		if _, err := Parse(text); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"*.example.com:443", "[::1]:80", "bücher.example"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if p, err := Parse(text); err == nil && !strings.Contains(text, "*") && p.HasName("a.test", 0) && p.HasName("b.test", 0) {
			t.Errorf("%q has no wildcard, and covers two names", text)
		}
	})
}
