package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

func TestServeRefusesUnsafeOrWrongFlags(t *testing.T) {
	t.Setenv("HERMES_HOME", t.TempDir())
	for args, want := range map[string]string{
		"--no-auth":                                 "needs --http",
		"--http=":                                   "PORT or HOST:PORT",
		"--http localhost":                          "PORT or HOST:PORT",
		"--http 70000":                              "PORT or HOST:PORT",
		"--http http://localhost:1":                 "PORT or HOST:PORT",
		"--http 0 --no-auth --behind-proxy":         "loopback only",
		"--http 0 --tls-cert cert.pem":              "tls-key",
		"--http 0 --tls-cert none --tls-key none":   "open none",
		"--http 0 --allowed-host https://a.example": "one name",
		"--http 0 --config none.yaml":               "none.yaml",
	} {
		var stdout, stderr bytes.Buffer
		status := newApp(strings.NewReader(""), &stdout, &stderr).run(t.Context(), strings.Fields("serve "+args))
		if status != exitUsage || stdout.Len() > 0 || !strings.Contains(stderr.String(), want) {
			t.Errorf("%s: status %d, stdout %q, stderr %q; want a usage error with %q", args, status, &stdout, &stderr, want)
		}
	}
}

func TestServeSite(t *testing.T) {
	for _, c := range []struct {
		flags listenFlags
		want  string
	}{
		{listenFlags{address: "8080"}, "127.0.0.1:8080"},
		{listenFlags{address: ":8080", noAuth: true}, "127.0.0.1:8080"},
		{listenFlags{address: "[::1]:8080", noAuth: true}, "[::1]:8080"},
		{listenFlags{address: "0.0.0.0:8080", behindProxy: true}, "0.0.0.0:8080"},
		{listenFlags{address: "0.0.0.0:8080"}, "0.0.0.0 is not loopback"},
		{listenFlags{address: "[::]:8080"}, ":: is not loopback"},
		{listenFlags{address: "0.0.0.0:8080", noAuth: true, certFile: "c", keyFile: "k"}, "--no-auth is for loopback only"},
	} {
		s, err := c.flags.site()
		got := fmt.Sprint(err)
		if err == nil {
			got = s.addr.String()
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("%+v: got %s, want %s", c.flags, got, c.want)
		}
	}
}

func TestServeGatewaysAgreeOnTheKeptSecret(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state", "token")
	secrets := make([]string, 8)
	var starts sync.WaitGroup
	for i := range secrets {
		starts.Go(func() {
			var err error
			if secrets[i], err = keptSecret(path); err != nil {
				t.Error(err)
			}
		})
	}
	starts.Wait()
	kept, err := os.ReadFile(path)
	for _, secret := range secrets {
		if err != nil || len(secret) < 32 || secret+"\n" != string(kept) {
			t.Errorf("got %q, but the file has %q (%v)", secret, kept, err)
		}
	}
}
