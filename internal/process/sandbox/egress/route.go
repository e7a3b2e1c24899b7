package egress

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/proxy"
)

// A route is the checked way to the host of one request.
type route struct {
	host string
	port uint16
	// addrs are dialled as they are, so that a second lookup cannot give others.
	addrs []netip.Addr
	// via is the user's own proxy, or nil.
	via  *url.URL
	dial func(ctx context.Context, network, address string) (net.Conn, error)
}

func (f *Filter) route(r *http.Request) (*route, error) {
	target := *r.URL
	target.Scheme = cmp.Or(target.Scheme, "https")
	port, err := strconv.ParseUint(portOf(&target), 10, 16)
	if err != nil || port == 0 {
		return nil, errNoName
	}
	via, err := f.upstream(&http.Request{URL: &target})
	if err != nil {
		return nil, err
	}
	addrs, all, err := f.resolve(r.Context(), target.Hostname(), uint16(port))
	switch _, unknown := errors.AsType[*net.DNSError](err); {
	case unknown && via != nil: // Behind a proxy, often only the proxy can look names up.
	case err != nil:
		return nil, err
	case !all:
		via = nil // It might choose an address that is not allowed.
	}
	return &route{target.Hostname(), uint16(port), addrs, via, f.dial}, nil
}

func portOf(u *url.URL) string {
	return cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
}

// routeKey carries a route to the two functions of the transport below.
type routeKey struct{}

func proxyOfRoute(r *http.Request) (*url.URL, error) {
	return r.Context().Value(routeKey{}).(*route).via, nil
}

func dialRoute(ctx context.Context, network, address string) (net.Conn, error) {
	r := ctx.Value(routeKey{}).(*route)
	if r.via != nil {
		return r.dial(ctx, network, address)
	}
	return r.open(ctx)
}

// Dial lets a SOCKS client reach its proxy.
func (r *route) Dial(network, address string) (net.Conn, error) {
	return r.dial(context.Background(), network, address)
}

// open returns a connection to the host.
func (r *route) open(ctx context.Context) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	switch {
	case r.via == nil:
		return r.openDirect(ctx)
	case strings.HasPrefix(r.via.Scheme, "http"):
		return r.openTunnel(ctx)
	}
	socks, err := proxy.FromURL(r.via, r)
	if err != nil {
		return nil, err
	}
	return socks.(proxy.ContextDialer).DialContext(ctx, "tcp", withPort(r.host, r.port))
}

func (r *route) openDirect(ctx context.Context) (conn net.Conn, err error) {
	err = errors.New("the host has no address")
	for i, addr := range r.addrs {
		// One that never answers must leave time for the others.
		deadline, _ := ctx.Deadline()
		ctx, cancel := context.WithTimeout(ctx, time.Until(deadline)/time.Duration(len(r.addrs)-i))
		conn, err = r.dial(ctx, "tcp", withPort(addr.String(), r.port))
		cancel()
		if err == nil {
			break
		}
	}
	return conn, err
}

func (r *route) openTunnel(ctx context.Context) (net.Conn, error) {
	conn, err := r.dial(ctx, "tcp", net.JoinHostPort(r.via.Hostname(), portOf(r.via)))
	if err != nil {
		return nil, err
	}
	if r.via.Scheme == "https" {
		conn = tls.Client(conn, &tls.Config{ServerName: r.via.Hostname()})
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	target := withPort(r.host, r.port)
	req := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: target}, Host: target, Header: http.Header{}}
	if user := r.via.User; user != nil {
		password, _ := user.Password()
		req.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	_ = req.Write(conn) // Reading the answer fails too.
	// A byte at a time, so that nothing of the host's is read with the proxy's answer.
	resp, err := http.ReadResponse(bufio.NewReader(oneByte{conn}), req) //nolint:bodyclose // Its body is the connection.
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("the proxy %s answered HTTP %d", r.via.Host, resp.StatusCode)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

type oneByte struct{ net.Conn }

func (c oneByte) Read(p []byte) (int, error) { return c.Conn.Read(p[:min(len(p), 1)]) }
