package egress

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"time"
)

// serveProxy serves CONNECT, which passes bytes unread, and requests for a whole URL.
func (f *Filter) serveProxy() {
	quiet := log.New(io.Discard, "", 0)
	transport := &http.Transport{DialContext: dialRoute, Proxy: proxyOfRoute, DisableCompression: true, DisableKeepAlives: true}
	forward := &httputil.ReverseProxy{
		// The library would drop parts of a query that it cannot parse.
		Rewrite:   func(r *httputil.ProxyRequest) { r.Out.URL.RawQuery = r.In.URL.RawQuery },
		Transport: transport, FlushInterval: -1, ErrorLog: quiet, ErrorHandler: fail,
	}
	server := &http.Server{
		ReadHeaderTimeout: time.Minute, ErrorLog: quiet,
		BaseContext: func(net.Listener) context.Context { return f.ctx },
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch route, err := f.route(r); {
			case err != nil:
				fail(w, r, err)
			case r.Method == http.MethodConnect:
				f.tunnel(w, r, route)
			default:
				forward.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), routeKey{}, route)))
			}
		}),
	}
	_ = server.Serve(f.proxy) // It ends when the Filter is closed.
	server.Close()
}

func fail(w http.ResponseWriter, _ *http.Request, err error) {
	status := http.StatusBadGateway
	if _, refused := errors.AsType[*Refusal](err); refused || errors.Is(err, errNoName) {
		status = http.StatusForbidden
	}
	http.Error(w, err.Error(), status)
}

func (f *Filter) tunnel(w http.ResponseWriter, r *http.Request, route *route) {
	far, err := route.open(r.Context())
	if err != nil {
		fail(w, r, err)
		return
	}
	defer far.Close()
	near, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer near.Close()
	defer context.AfterFunc(f.ctx, func() { _ = cmp.Or(far.Close(), near.Close()) })()
	if _, err := io.WriteString(near, "HTTP/1.1 200 Connection established\r\n\r\n"); err != nil {
		return
	}
	go func() {
		_, err := io.Copy(far, io.MultiReader(io.LimitReader(buffered, int64(buffered.Reader.Buffered())), near))
		if half, ok := far.(interface{ CloseWrite() error }); !ok || err != nil || half.CloseWrite() != nil {
			far.Close()
		}
	}()
	_, _ = io.Copy(near, far) // Either end sees a failure as the connection's end.
}
