// Package httpclient builds the HTTP clients of one remote server. It decides
// where a request may go and what it may carry there: credentials reach only the
// configured origin, and a server cannot direct us into a more private network
// than its own.
package httpclient

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/util/version"
)

const (
	// minIdleConns keeps a connection for each of the default 64 parallel calls,
	// and spareConns those for the streams beside them.
	minIdleConns = 64
	spareConns   = 8

	dialTimeout      = 30 * time.Second
	handshakeTimeout = 30 * time.Second
	idleTimeout      = 90 * time.Second
	maxHeaderBytes   = 1 << 20
)

// A Client holds the connections to one server, and to wherever it sends us.
type Client struct {
	origin  Origin
	headers map[string]string
	guard   *Guard
	// toOrigin reaches the configured origin and holds the client certificate; toOthers
	// reaches everywhere else.
	toOrigin, toOthers http.RoundTripper
	// proxy is nil when the transport is the host's, which chooses its own.
	proxy func(*http.Request) (*url.URL, error)
	// owned are the transports behind those two, unless they are the host's.
	owned []*http.Transport
	// loadRoots readies them for TLS, and says why a file that the environment names is
	// not used. Reading the system's authorities takes too long to do it for plain HTTP.
	loadRoots func() error
	// answered is set by the first response from the configured origin.
	answered atomic.Bool
}

// New reads the entry's certificate files and the proxy variables. Of base,
// which may be nil, only the Transport is used: a timeout would cut streams
// short, and a cookie jar would be shared between profiles.
func New(s *config.Server, base *http.Client) (*Client, error) {
	u, err := url.Parse(s.URL)
	if err != nil || !isWeb(u) {
		return nil, permanent(errors.New("url is not an http or https URL with a host"), "Correct the entry's url.")
	}
	c := &Client{origin: OriginOf(u), headers: s.Headers, guard: NewGuard(u), loadRoots: func() error { return nil }}

	var given http.RoundTripper
	if base != nil {
		given = base.Transport
	}
	var toOrigin, toOthers *http.Transport
	switch t := given.(type) {
	case nil:
		c.proxy = ProxyFrom(os.Getenv)
		toOrigin, toOthers = newTransport(c.proxy, c.guard.recordOriginZone), newTransport(c.proxy, c.guard.checkDial)
		bundled := s.TLS.CAFile != ""
		c.loadRoots = sync.OnceValue(func() error {
			err := trustEnvironment(toOthers.TLSClientConfig, os.Getenv)
			if !bundled {
				toOrigin.TLSClientConfig.RootCAs = toOthers.TLSClientConfig.RootCAs
			}
			return err
		})
	case *http.Transport:
		toOrigin, toOthers = cloneRecovering(t), cloneRecovering(t)
	default:
		if s.TLS != (config.TLS{}) {
			return nil, permanent(errors.New("ssl_verify and client_cert cannot be applied to the host's own HTTP transport"),
				"Give Options.HTTPClient an *http.Transport, or remove those keys.")
		}
		c.toOrigin, c.toOthers = recoverRoundTrip(t), recoverRoundTrip(t)
		return c, nil
	}

	c.toOrigin, c.toOthers, c.owned = recoverRoundTrip(toOrigin), recoverRoundTrip(toOthers), []*http.Transport{toOrigin, toOthers}
	for _, t := range c.owned {
		t.MaxIdleConnsPerHost = max(t.MaxIdleConnsPerHost, max(minIdleConns, s.Policy.MaxConcurrentCalls)+spareConns)
		t.MaxIdleConns = 0
		if t.TLSClientConfig == nil {
			t.TLSClientConfig = &tls.Config{}
		}
	}
	if err := applyTLS(s.TLS, toOrigin.TLSClientConfig, toOthers.TLSClientConfig); err != nil {
		return nil, err
	}
	return c, nil
}

func newTransport(proxy func(*http.Request) (*url.URL, error), checkDial dialControl) *http.Transport {
	return &http.Transport{
		Proxy:                  proxy,
		ProxyConnectHeader:     http.Header{"User-Agent": {userAgent()}},
		OnProxyConnectResponse: checkTunnel,
		DialContext:            dialChecked(&net.Dialer{Timeout: dialTimeout, ControlContext: checkDial}),
		ForceAttemptHTTP2:      true,
		TLSHandshakeTimeout:    handshakeTimeout,
		IdleConnTimeout:        idleTimeout,
		MaxResponseHeaderBytes: maxHeaderBytes,
	}
}

// HTTP returns the client for the MCP traffic of one session. The configured headers,
// whatever authorize adds, and the cookies of the configured origin go to that origin
// only. authorize may be nil.
func (c *Client) HTTP(authorize func(http.RoundTripper) http.RoundTripper) *http.Client {
	trusted, others := withCookies(Func(c.send)), withCookies(Func(c.send))
	if authorize != nil {
		trusted = authorize(trusted)
	}
	trusted = WithHeaders(trusted, c.origin, c.headers)
	return &http.Client{
		CheckRedirect: checkRedirect,
		Transport: Func(func(req *http.Request) (*http.Response, error) {
			if c.origin.Owns(req) {
				return trusted.RoundTrip(req)
			}
			// net/http keeps this across a change of port, scheme or subdomain.
			req = req.Clone(req.Context())
			req.Header.Del("Authorization")
			return others.RoundTrip(req)
		}),
	}
}

// Plain returns the client for URLs that came from the server, such as OAuth
// endpoints. It adds no headers, and goes only where [Guard.Check] allows.
func (c *Client) Plain() *http.Client {
	return &http.Client{
		CheckRedirect: checkPlainRedirect,
		Transport: Func(func(req *http.Request) (*http.Response, error) {
			if err := c.guard.checkScheme(req.URL); err != nil {
				return Refuse(req, err)
			}
			return c.send(req)
		}),
	}
}

// Close closes the idle connections. Requests in flight run on.
func (c *Client) Close() {
	for _, t := range c.owned {
		t.CloseIdleConnections()
	}
}

func (c *Client) send(req *http.Request) (*http.Response, error) {
	via, isOrigin := c.toOrigin, c.origin.Owns(req)
	if !isOrigin {
		via = c.toOthers
		if err := c.guard.checkHost(req.Context(), req.URL); err != nil {
			return Refuse(req, err)
		}
	}
	direct := c.proxy != nil
	if direct {
		// An error here comes back from the transport, which asks again.
		if proxy, _ := c.proxy(req); proxy != nil {
			req, direct = req.WithContext(throughProxy(req.Context())), false
		}
	}
	var rootsErr error
	if req.URL.Scheme == "https" || !direct {
		rootsErr = c.loadRoots()
	}
	resp, err := via.RoundTrip(withUserAgent(req))
	if err == nil {
		c.answered.CompareAndSwap(false, isOrigin)
		decode(resp)
		return resp, nil
	}
	if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); unknown && rootsErr != nil {
		err = fmt.Errorf("%w (%w)", err, rootsErr)
	}
	if classed := classifyTLS(err); classed != nil {
		return nil, classed
	}
	if isOrigin && direct && c.origin.scheme == "https" && !c.answered.Load() && !isDialError(err) {
		return nil, cmp.Or(classifyTLS(probeTLSAlert(req.Context(), c.owned[0], c.origin)), err)
	}
	return nil, err
}

func userAgent() string { return "hermes-mcp/" + strings.Trim(version.Module(), "()") }

// withUserAgent names us in a request that names nobody. Some firewalls refuse Go's default.
func withUserAgent(req *http.Request) *http.Request {
	if req.Header["User-Agent"] == nil {
		named := *req
		named.Header = http.Header{"User-Agent": {userAgent()}}
		maps.Copy(named.Header, req.Header)
		return &named
	}
	return req
}

func isDialError(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "dial"
}

// Func makes a function an [http.RoundTripper].
type Func func(*http.Request) (*http.Response, error)

// RoundTrip calls f.
func (f Func) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// Refuse fails a request unsent, and closes its body as a RoundTripper must.
func Refuse(req *http.Request, err error) (*http.Response, error) {
	if req.Body != nil {
		req.Body.Close()
	}
	return nil, err
}

func permanent(err error, next string) error {
	return &failure.Error{Class: failure.Permanent, Unsent: true, Next: next, Err: err}
}
