package doctor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/util/installed"
)

const (
	recordAgain = "`hermes-mcp import` records this shell's settings there."
	dialTimeout = 3 * time.Second
)

// recorded finds what in mcp.environment no longer works.
func recorded(ctx context.Context, vars map[string]string) (findings []Finding) {
	const mend = "Correct or remove it under [mcp.environment] in mcp.toml, and run `hermes-mcp stop`. " + recordAgain
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		level, fault := Problem, ""
		switch value, upper := vars[name], strings.ToUpper(name); {
		case value == "":
		case upper == "PATH":
			// Most shells have such directories. A command that is lost is its server's problem.
			if gone := missing(filepath.SplitList(installed.CurrentList(value, os.Getenv))); gone != "" {
				level, fault = Warning, "has directories that are gone: "+gone
			}
		case upper == "HTTP_PROXY", upper == "HTTPS_PROXY", upper == "ALL_PROXY":
			fault = unreachable(ctx, value)
		case upper == "SSL_CERT_FILE", upper == "SSL_CERT_DIR", upper == "NODE_EXTRA_CA_CERTS", strings.HasSuffix(upper, "_CA_BUNDLE"):
			if gone := missing(filepath.SplitList(value)); gone != "" {
				fault = "names what is gone: " + gone
			}
		}
		if fault != "" {
			findings = append(findings, Finding{Level: level, Text: fmt.Sprintf("the recorded %s %s", name, fault), Mend: mend})
		}
	}
	return findings
}

func missing(paths []string) string {
	return strings.Join(slices.DeleteFunc(paths, func(path string) bool {
		_, err := os.Stat(path)
		return path == "" || err == nil
	}), ", ")
}

// unreachable never quotes the URL, which may hold a password.
func unreachable(ctx context.Context, proxy string) string {
	if !strings.Contains(proxy, "://") {
		proxy = "http://" + proxy
	}
	u, err := url.Parse(proxy)
	if err != nil || u.Hostname() == "" {
		return "is not a URL"
	}
	port := cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme], "1080")
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", net.JoinHostPort(u.Hostname(), port))
	if err != nil {
		return fmt.Sprintf("does not answer: %v", err)
	}
	_ = conn.Close()
	return ""
}
