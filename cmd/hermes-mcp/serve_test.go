package main

import (
	"bytes"
	"strings"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/internal/cli/exit"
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
		if status != exit.Usage || stdout.Len() > 0 || !strings.Contains(stderr.String(), want) {
			t.Errorf("%s: status %d, stdout %q, stderr %q; want a usage error with %q", args, status, &stdout, &stderr, want)
		}
	}
}
