package httpclient

import (
	"context"
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/config"
)

// The addresses in this file are only judged. None is dialled or looked up.
func fakeLookup(_ context.Context, _, host string) ([]netip.Addr, error) {
	public, private := netip.MustParseAddr("203.0.113.1"), netip.MustParseAddr("10.0.0.1")
	switch host {
	case "public.test", "login.test":
		return []netip.Addr{public}, nil
	case "intranet.test":
		return []netip.Addr{private}, nil
	case "both.test":
		return []netip.Addr{public, private}, nil
	}
	return nil, errors.New("no such host")
}

func parse(t *testing.T, raw string) *url.URL {
	t.Helper()
	u, err := url.Parse(raw)
	must(t, err)
	return u
}

func guardOf(t *testing.T, server string) *Guard {
	g := NewGuard(parse(t, server))
	g.lookup = fakeLookup
	return g
}

func TestGuard(t *testing.T) {
	// By server, what it may point to, and what not and why.
	tests := map[string]map[string]string{
		"https://public.test": {
			"https://login.test":          "",
			"https://behind-a-proxy.test": "",
			"http://login.test":           "plain HTTP",
			"http://public.test":          "plain HTTP",
			"ftp://login.test":            "not a web address",
			"https:///path":               "not a web address",
			"https://intranet.test":       "private",
			"https://both.test":           "private",
			"https://192.168.1.1":         "private",
			"https://100.64.0.1":          "private",
			"https://[fd00::1]":           "private",
			"https://[::ffff:10.0.0.1]":   "private",
			"https://[64:ff9b::a00:1]":    "private",
			"http://LOCALHOST.:8080":      "loopback",
			"http://app.localhost":        "loopback",
			"https://[::1]":               "loopback",
			"https://0.0.0.0":             "reserved",
			"https://2130706433":          "reserved",
			"https://0x7f.0x1":            "reserved",
			"https://[fe80::1%25eth0]":    "link-local",
		},
		"https://both.test":    {"https://10.0.0.2": "private"},
		"https://unknown.test": {"https://10.0.0.2": "private"},
		"http://intranet.test": {
			"http://INTRANET.test:80/token": "",
			"https://10.0.0.2":              "",
			"https://login.test":            "",
			"http://10.0.0.2":               "plain HTTP",
			"http://localhost":              "loopback",
		},
		"http://localhost:1": {"http://127.0.0.1:2": "", "https://intranet.test": "", "https://169.254.0.1": "link-local"},
	}
	for server, targets := range tests {
		for target, want := range targets {
			t.Run(server+" to "+target, func(t *testing.T) {
				if err := guardOf(t, server).Check(t.Context(), parse(t, target)); want == "" {
					must(t, err)
				} else {
					isPermanent(t, err, want)
				}
			})
		}
	}
}

func TestChangingADNSRecordGainsNothing(t *testing.T) {
	g := guardOf(t, "https://public.test")
	must(t, g.checkDial(t.Context(), "tcp", "203.0.113.2:443", nil))
	isPermanent(t, g.checkDial(t.Context(), "tcp", "10.0.0.2:443", nil), "private")
	must(t, g.checkDial(throughProxy(t.Context()), "tcp", "10.0.0.2:3128", nil))

	g = guardOf(t, "https://intranet.test")
	must(t, g.recordOriginZone(throughProxy(t.Context()), "tcp", "203.0.113.9:3128", nil))
	must(t, g.checkDial(t.Context(), "tcp", "10.0.0.2:443", nil))
	must(t, g.recordOriginZone(t.Context(), "tcp", "203.0.113.1:443", nil))
	isPermanent(t, g.checkDial(t.Context(), "tcp", "10.0.0.2:443", nil), "private")
}

func TestClientsApplyTheGuard(t *testing.T) {
	c := open(t, config.Server{URL: "https://public.test"}, &http.Client{Transport: Func(func(r *http.Request) (*http.Response, error) {
		if r.URL.Host != "public.test" {
			t.Errorf("a request went to %s", r.URL)
		}
		header := http.Header{"Location": {"https://intranet.test"}}
		return &http.Response{StatusCode: http.StatusTemporaryRedirect, Header: header, Body: http.NoBody, Request: r}, nil
	})})
	c.guard.lookup = fakeLookup
	_, err := post(c.HTTP(nil), "https://public.test")
	isPermanent(t, err, "private")
	_, err = post(c.Plain(), "https://intranet.test")
	isPermanent(t, err, "private")
	_, err = post(c.Plain(), "http://login.test")
	isPermanent(t, err, "plain HTTP")
}
