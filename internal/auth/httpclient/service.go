package httpclient

import (
	"cmp"
	"crypto/tls"
	"net/http"
)

// ForService returns the client for rare requests to a service that is no MCP server,
// such as a registry. It is the host's, if that has a transport. Otherwise it uses the
// proxy and the authorities that getenv names, unless conf, which may be nil, has its own.
func ForService(host *http.Client, getenv func(string) string, conf *tls.Config) *http.Client {
	var client http.Client
	if host != nil {
		client = *host
	}
	var next http.RoundTripper
	switch t := client.Transport.(type) {
	case nil:
		next = Func(func(req *http.Request) (*http.Response, error) {
			t := newTransport(ProxyFrom(getenv), nil)
			t.DisableKeepAlives, t.TLSClientConfig = true, cmp.Or(conf.Clone(), &tls.Config{})
			if t.TLSClientConfig.RootCAs == nil {
				_ = trustEnvironment(t.TLSClientConfig, getenv) // The system's authorities may do.
			}
			return t.RoundTrip(req)
		})
	case *http.Transport:
		next = recoverRoundTrip(cloneRecovering(t))
	default:
		next = recoverRoundTrip(t)
	}
	client.Transport = Func(func(req *http.Request) (*http.Response, error) { return next.RoundTrip(withUserAgent(req)) })
	return &client
}
