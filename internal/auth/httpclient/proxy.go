package httpclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/net/http/httpproxy"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
)

// ProxyFrom reads the proxy variables now. [http.ProxyFromEnvironment] reads
// them once a process, and knows neither ALL_PROXY nor patterns such as 10.*.
func ProxyFrom(getenv func(string) string) func(*http.Request) (*url.URL, error) {
	get := func(name string) string { return cmp.Or(getenv(strings.ToLower(name)), getenv(name)) }
	proxies := map[string]string{
		"http":  cmp.Or(get("HTTP_PROXY"), get("ALL_PROXY")),
		"https": cmp.Or(get("HTTPS_PROXY"), get("ALL_PROXY")),
	}
	direct := strings.FieldsFunc(strings.ToLower(get("NO_PROXY")), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	// The library only matches here: it would go direct past a proxy that it
	// cannot parse.
	const anyProxy = "http://proxy"
	match := (&httpproxy.Config{HTTPProxy: anyProxy, HTTPSProxy: anyProxy, NoProxy: strings.Join(direct, ",")}).ProxyFunc()

	return func(req *http.Request) (*url.URL, error) {
		proxy, host := proxies[req.URL.Scheme], strings.ToLower(req.URL.Hostname())
		if proxy == "" || IsLoopback(host) || slices.ContainsFunc(direct, func(pattern string) bool {
			matched, _ := path.Match(pattern, host)
			return matched
		}) {
			return nil, nil
		}
		if u, err := match(req.URL); u == nil {
			return nil, err
		}
		return parseProxy(proxy)
	}
}

func parseProxy(proxy string) (*url.URL, error) {
	if !strings.Contains(proxy, "://") {
		proxy = "http://" + proxy
	}
	u, err := url.Parse(proxy)
	if err == nil && u.Scheme == "socks" {
		u.Scheme = "socks5" // GNOME's name for it
	}
	if err != nil || u.Hostname() == "" || !slices.Contains([]string{"http", "https", "socks5", "socks5h"}, u.Scheme) {
		// The value is not quoted, because it may hold a password.
		return nil, permanent(errors.New("the proxy in the environment is not an http, https or socks5 URL"),
			"Correct HTTPS_PROXY, HTTP_PROXY or ALL_PROXY.")
	}
	return u, nil
}

// checkTunnel says that it was the proxy that refused, which net/http does not.
func checkTunnel(_ context.Context, proxy *url.URL, req *http.Request, resp *http.Response) error {
	if resp.StatusCode == http.StatusOK {
		return nil
	}
	err := fmt.Errorf("the proxy %s answered HTTP %d when asked for %s", proxy.Host, resp.StatusCode, req.Host)
	switch resp.StatusCode {
	case http.StatusProxyAuthRequired:
		return permanent(err, "Put the proxy's user and password in HTTPS_PROXY.")
	case http.StatusForbidden:
		return permanent(err, "Have the proxy allow this host, or add it to NO_PROXY.")
	}
	return &failure.Error{Unsent: true, Err: err}
}

type proxiedKey struct{}

// throughProxy tells the dialer that it dials the user's proxy, wherever that is.
func throughProxy(ctx context.Context) context.Context {
	return context.WithValue(ctx, proxiedKey{}, true)
}

func isProxied(ctx context.Context) bool { return ctx.Value(proxiedKey{}) != nil }
