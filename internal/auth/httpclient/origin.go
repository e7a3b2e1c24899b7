package httpclient

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

// An Origin is a scheme, host and port, in a form that can be compared.
type Origin struct{ scheme, host, port string }

// OriginOf returns the origin of u.
func OriginOf(u *url.URL) Origin {
	port := "80"
	if u.Scheme == "https" {
		port = "443"
	}
	return Origin{u.Scheme, strings.ToLower(u.Hostname()), cmp.Or(u.Port(), port)}
}

// Owns reports whether req goes to o, and no other origin redirected it there.
// One that did would get to choose what our credentials are used for.
func (o Origin) Owns(req *http.Request) bool {
	for OriginOf(req.URL) == o {
		if req.Response == nil || req.Response.Request == nil {
			return true
		}
		req = req.Response.Request
	}
	return false
}

// WithHeaders adds headers to the requests that origin owns. They replace a
// request's own, except for those that the protocol depends on.
func WithHeaders(next http.RoundTripper, origin Origin, headers map[string]string) http.RoundTripper {
	if len(headers) == 0 {
		return next
	}
	extra := make(http.Header, len(headers))
	for name, value := range headers {
		extra.Set(name, value)
	}
	host := extra.Get("Host")
	extra.Del("Host")
	return Func(func(req *http.Request) (*http.Response, error) {
		if !origin.Owns(req) {
			return next.RoundTrip(req)
		}
		req = req.Clone(req.Context())
		req.Host = cmp.Or(host, req.Host)
		for name, values := range extra {
			if req.Header[name] == nil || !isProtocolHeader(name) {
				req.Header[name] = values
			}
		}
		return next.RoundTrip(req)
	})
}

func isProtocolHeader(name string) bool {
	return name == "Accept" || name == "Content-Type" || name == "Last-Event-Id" || strings.HasPrefix(name, "Mcp-")
}

func isWeb(u *url.URL) bool {
	return (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != ""
}

// Display returns u without the parts that commonly hold credentials.
func Display(u *url.URL) string {
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawPath: u.RawPath}).String()
}

// WithRequest names the request that an [http.Client] failed on, which is the last
// if it was redirected, without the parts of its URL that may hold a secret.
func WithRequest(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		if u, invalid := url.Parse(failed.URL); invalid == nil {
			return fmt.Errorf("%s %s: %w", strings.ToUpper(failed.Op), Display(u), failed.Err)
		}
	}
	return WithoutURL(err)
}

// WithoutURL strips the request's URL, which may hold a secret, from the error of
// an [http.Client].
func WithoutURL(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}
