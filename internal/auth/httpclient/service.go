package httpclient

import (
	"crypto/tls"
	"net/http"

	"github.com/hermes-mcp/hermes-mcp/config"
)

// ForService returns the client for rare requests to a service that is no MCP server,
// such as a registry. It is the host's, if that has a transport. Otherwise it uses the
// proxy and the authorities that getenv names, and trust as an entry's ssl_verify.
func ForService(host *http.Client, getenv func(string) string, trust config.TLS) *http.Client {
	var client http.Client
	if host != nil {
		client = *host
	}
	var next http.RoundTripper
	switch t := client.Transport.(type) {
	case nil:
		next = Func(func(req *http.Request) (*http.Response, error) {
			t := newTransport(proxyFrom(getenv), nil)
			t.DisableKeepAlives, t.TLSClientConfig = true, &tls.Config{}
			if trust.CAFile == "" {
				_ = trustEnvironment(t.TLSClientConfig, getenv) // The system's authorities may do.
			}
			if err := applyTLS(trust, t.TLSClientConfig, &tls.Config{}); err != nil {
				return Refuse(req, err)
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
