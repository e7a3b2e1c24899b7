package httpclient

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func open(t *testing.T, s config.Server, base *http.Client) *Client {
	t.Helper()
	c, err := New(&s, base)
	must(t, err)
	t.Cleanup(c.Close)
	return c
}

func serve(t *testing.T, h http.HandlerFunc) string {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.URL
}

// post returns the body of the answer.
func post(client *http.Client, url string) (string, error) {
	resp, err := client.Post(url, "application/json", strings.NewReader("body"))
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return string(body), err
}

func answers(t *testing.T, client *http.Client, url, want string) {
	t.Helper()
	if got, err := post(client, url); err != nil || got != want {
		t.Errorf("POST %s = %q, %v; want %q", url, got, err, want)
	}
}

func isPermanent(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil {
		t.Fatalf("got no error, want one about %q", want)
	}
	if got := failure.Of(err); got.Class != failure.Permanent || got.Next == "" || !strings.Contains(err.Error()+got.Next, want) {
		t.Errorf("got class %d, %v, next %q; want it permanent and about %q", got.Class, err, got.Next, want)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// mirror redirects to the URL in "to", or else shows what it was sent.
func mirror(w http.ResponseWriter, r *http.Request) {
	if to := r.URL.Query().Get("to"); to != "" {
		status, err := strconv.Atoi(r.URL.Path[1:])
		if err != nil {
			status = http.StatusTemporaryRedirect
		}
		http.Redirect(w, r, to, status)
		return
	}
	body, _ := io.ReadAll(r.Body)
	_, _ = io.WriteString(w, strings.Join([]string{string(body), r.Header.Get("X-Key"), r.Header.Get("Authorization"), r.Referer()}, "|"))
}

func bearer(next http.RoundTripper) http.RoundTripper {
	return Func(func(req *http.Request) (*http.Response, error) {
		req = req.Clone(req.Context())
		req.Header.Set("Authorization", "token")
		return next.RoundTrip(req)
	})
}

func TestCredentialsGoToTheConfiguredOriginOnly(t *testing.T) {
	toOrigin, toOthers := serve(t, mirror), serve(t, mirror)
	c := open(t, config.Server{URL: toOrigin, Headers: map[string]string{"x-key": "key", "Authorization": "own"}}, nil)

	answers(t, c.HTTP(nil), toOrigin, "body|key|own|")
	answers(t, c.HTTP(bearer), toOrigin, "body|key|token|")
	answers(t, c.HTTP(bearer), toOrigin+"/308?to=/moved", "body|key|token|")
	answers(t, c.HTTP(bearer), toOrigin+"?to="+toOthers, "body|||")
	answers(t, c.HTTP(bearer), toOrigin+"?to="+toOthers+"?to="+toOrigin, "body|||")
	answers(t, c.HTTP(bearer), toOthers, "body|||")
	answers(t, c.HTTP(nil), strings.Replace(toOthers, "//", "//user:password@", 1), "body|||")
	answers(t, c.Plain(), toOrigin, "body|||")
}

func TestConfiguredHeadersYieldOnlyToTheProtocol(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.Host+" "+r.UserAgent()+" "+r.Header.Get("Content-Type"))
	})
	c := open(t, config.Server{URL: url, Headers: map[string]string{"host": "inner", "user-agent": "mine", "content-type": "text/plain"}}, nil)
	answers(t, c.HTTP(nil), url, "inner mine application/json")
}

func TestRefusedRedirects(t *testing.T) {
	plain := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a refused redirect was followed") })
	secure := httptest.NewTLSServer(http.HandlerFunc(mirror))
	defer secure.Close()
	loop := serve(t, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/", http.StatusPermanentRedirect) })
	c := open(t, config.Server{URL: secure.URL}, secure.Client())

	for url, want := range map[string]string{
		secure.URL + "/301?to=/moved":   "301 redirect to " + secure.URL + "/moved would turn a POST into a GET",
		secure.URL + "/302?to=/moved":   "into a GET",
		secure.URL + "/303?to=/moved":   "into a GET",
		secure.URL + "?to=" + plain:     "leaves HTTPS",
		secure.URL + "?to=file:///page": "not a web address",
		loop:                            "after 10 others",
	} {
		_, err := post(c.HTTP(nil), url)
		isPermanent(t, err, want)
	}
	_, err := post(c.Plain(), serve(t, mirror)+"?to="+plain)
	isPermanent(t, err, "POST to another origin")
}

func TestParallelCallsKeepTheirConnections(t *testing.T) {
	const calls = 64
	var arrived sync.WaitGroup
	var conns atomic.Int32
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		arrived.Done()
		arrived.Wait()
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			conns.Add(1)
		}
	}
	server.Start()
	defer server.Close()
	client := open(t, config.Server{URL: server.URL}, nil).HTTP(nil)
	// Package http offers the pool no connection whose writer has stalled.
	var offered, kept atomic.Int32
	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{PutIdleConn: func(err error) {
		offered.Add(1)
		if err == nil {
			kept.Add(1)
		}
	}})
	round := func() {
		arrived.Add(calls)
		var done sync.WaitGroup
		for range calls {
			done.Go(func() {
				req, _ := http.NewRequestWithContext(ctx, http.MethodGet, server.URL, nil)
				resp, err := client.Do(req)
				if err != nil {
					t.Error(err)
					return
				}
				resp.Body.Close()
			})
		}
		done.Wait()
	}
	round()
	idle := kept.Load()
	if idle == 0 || idle != offered.Load() {
		t.Fatalf("kept %d of %d connections", idle, offered.Load())
	}
	round()
	if conns.Load() != 2*calls-idle {
		t.Errorf("%d connections, want %d", conns.Load(), 2*calls-idle)
	}
}

func TestHostTransport(t *testing.T) {
	base := &http.Client{Timeout: time.Nanosecond, Transport: Func(func(r *http.Request) (*http.Response, error) {
		w := httptest.NewRecorder()
		mirror(w, r)
		return w.Result(), nil
	})}
	s := config.Server{URL: "https://mcp.test", Headers: map[string]string{"X-Key": "key"}}
	answers(t, open(t, s, base).HTTP(nil), s.URL, "body|key||")

	s.TLS.Insecure = true
	_, err := New(&s, base)
	isPermanent(t, err, "the host's own HTTP transport")
}

func TestRetryAfter(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for value, want := range map[string]time.Duration{
		"": 0, "7": 7 * time.Second, "-1": 0, "soon": 0,
		"Tue, 01 Jan 2030 00:01:00 GMT": time.Minute, "Mon, 31 Dec 2029 00:00:00 GMT": 0,
	} {
		if got := RetryAfter(http.Header{"Retry-After": {value}}, now); got != want {
			t.Errorf("RetryAfter(%q) = %s, want %s", value, got, want)
		}
	}
}
