package httpclient

import (
	"encoding/base64"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/config"
)

func TestProxyChoice(t *testing.T) {
	env := map[string]string{
		"https_proxy": "lower:1", "HTTPS_PROXY": "upper:1", "ALL_PROXY": "socks://all:1",
		"NO_PROXY": "10.0.0.0/8, *.Corp.test,.lan.test plain.test,192.168.*,db-*.test,port.test:8443,fd00::/8",
	}
	choose := ProxyFrom(func(name string) string { return env[name] })
	for target, want := range map[string]string{
		"https://mcp.test": "http://lower:1", "http://mcp.test": "socks5://all:1",
		"https://10.1.2.3": "", "https://11.1.2.3": "http://lower:1", "https://[fd00::1]": "",
		"https://a.b.corp.test": "", "https://notcorp.test": "http://lower:1",
		"https://a.lan.test": "", "https://plain.test": "", "https://sub.plain.test": "",
		"https://192.168.0.9": "", "https://DB-1.test": "",
		"https://port.test:8443": "", "https://port.test": "http://lower:1",
		"http://localhost:1": "", "http://app.localhost": "", "http://127.0.0.2": "", "http://[::1]": "",
	} {
		proxy, err := choose(&http.Request{URL: parse(t, target)})
		must(t, err)
		got := ""
		if proxy != nil {
			got = proxy.String()
		}
		if got != want {
			t.Errorf("proxy for %s = %q, want %q", target, got, want)
		}
	}
}

func setProxy(t *testing.T, url string) {
	for _, name := range []string{"http_proxy", "https_proxy"} {
		t.Setenv(name, url)
	}
	t.Setenv("no_proxy", "other.test")
}

// tunnel is a proxy that wants a password, and connects everything to upstream.
func tunnel(upstream string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte("me:sesame")) {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		if r.Method != http.MethodConnect {
			_, _ = io.WriteString(w, "proxied "+r.RequestURI)
			return
		}
		server, err := net.Dial("tcp", upstream)
		if err != nil || r.Header.Get("X-Key") != "" {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		client, _, _ := http.NewResponseController(w).Hijack()
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		pipe := func(to, from net.Conn) {
			defer to.Close()
			_, _ = io.Copy(to, from)
		}
		go pipe(server, client)
		pipe(client, server)
	}
}

func TestRealProxy(t *testing.T) {
	upstream := httptest.NewTLSServer(http.HandlerFunc(mirror))
	defer upstream.Close()
	proxy := serve(t, tunnel(upstream.Listener.Addr().String()))
	connect := func(url string) *Client {
		c := open(t, config.Server{URL: url, Headers: map[string]string{"X-Key": "key"}, TLS: config.TLS{Insecure: true}}, nil)
		c.guard.lookup = fakeLookup
		return c
	}

	setProxy(t, strings.Replace(proxy, "//", "//me:sesame@", 1))
	answers(t, connect("https://public.test").HTTP(nil), "https://public.test", "body|key||")
	answers(t, connect("https://public.test").Plain(), "https://login.test", "body|||")
	answers(t, connect("http://public.test").HTTP(nil), "http://public.test/mcp", "proxied http://public.test/mcp")
	direct := serve(t, mirror)
	answers(t, connect(direct).HTTP(nil), direct, "body|key||")

	setProxy(t, proxy)
	_, err := post(connect("https://public.test").HTTP(nil), "https://public.test")
	isPermanent(t, err, "answered HTTP 407")

	setProxy(t, "http://me:sesame@[")
	_, err = post(connect("https://public.test").HTTP(nil), "https://public.test")
	isPermanent(t, err, "Correct HTTPS_PROXY")
	if strings.Contains(err.Error(), "sesame") {
		t.Errorf("the error holds the proxy's password: %v", err)
	}
}
