package faults

import (
	"context"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
)

// Proxy returns a reverse proxy that puts the plan's faults in front of the Streamable HTTP or
// legacy SSE server at target. A request for "/" goes to target itself, and any other keeps its
// path. Headers pass through, credentials included. A nil transport means http.DefaultTransport.
//
// The real server never crashes; its clients only see it do so. When ctx ends, so does every request.
func Proxy(ctx context.Context, plan Plan, target *url.URL, transport http.RoundTripper) (http.Handler, error) {
	if target == nil || target.Host == "" || target.Scheme != "http" && target.Scheme != "https" {
		return nil, errors.New("the target of a proxy must be an http or https URL")
	}
	if err := plan.validate(); err != nil {
		return nil, err
	}
	in, err := newInjector(plan, false)
	if err != nil {
		return nil, err
	}
	in.proxy = true
	proxy := &httputil.ReverseProxy{
		Transport: transport,
		ErrorLog:  log.New(io.Discard, "", 0), // broken streams are the point
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host, r.Out.Host = target.Scheme, target.Host, ""
			r.Out.Header.Del("Accept-Encoding") // faults need to read the frames
			if password, set := target.User.Password(); set && r.Out.Header.Get("Authorization") == "" {
				r.Out.SetBasicAuth(target.User.Username(), password)
			}
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			http.Error(w, "the server behind the proxy: "+err.Error(), http.StatusBadGateway)
		},
	}
	f := newFront(ctx, in, func(*incarnation) http.Handler { return proxy })
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/" {
			r = r.Clone(r.Context())
			r.URL.Path, r.URL.RawPath = target.Path, target.RawPath
			if r.URL.RawQuery == "" {
				r.URL.RawQuery = target.RawQuery
			}
		}
		f.ServeHTTP(w, r)
	}), nil
}
