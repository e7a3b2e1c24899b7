package main

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/util/rawio"
)

// listenFlags say where and how the gateway listens.
type listenFlags struct {
	address             string
	certFile, keyFile   string
	noAuth, behindProxy bool
	allowedHosts        []string
}

// A site is where the gateway listens, once the flags are found to be safe.
type site struct {
	addr  *net.TCPAddr
	tls   *tls.Config // nil for plain HTTP
	name  string      // what a client should dial
	hosts []string    // what Host and Origin may name
}

func (f *listenFlags) site() (*site, error) {
	host, port := "", f.address
	var err error
	if strings.Contains(f.address, ":") {
		host, port, err = net.SplitHostPort(f.address)
	}
	if _, badPort := strconv.ParseUint(port, 10, 16); err != nil || badPort != nil {
		return nil, usagef("--http takes PORT or HOST:PORT, not %q", f.address)
	}
	host = cmp.Or(host, "127.0.0.1")
	s := &site{name: host}
	if s.addr, err = net.ResolveTCPAddr("tcp", net.JoinHostPort(host, port)); err != nil {
		return nil, usagef("--http: %w", err)
	}

	switch exposed := !s.addr.IP.IsLoopback(); {
	case f.noAuth && exposed:
		return nil, usagef("--no-auth is for loopback only: anyone who can reach %s could run your tools", host)
	case f.noAuth && f.behindProxy:
		return nil, usagef("--no-auth is for loopback only: with --behind-proxy, anyone who can reach the proxy could run your tools")
	case exposed && f.certFile == "" && !f.behindProxy:
		return nil, usagef("%s is not loopback, so tokens would travel in the clear: give --tls-cert and --tls-key, or --behind-proxy", host)
	}
	for _, name := range f.allowedHosts {
		if name == "" || strings.ContainsAny(name, "/* ") {
			return nil, usagef("--allowed-host takes one name, such as mcp.example.com, not %q", name)
		}
	}
	s.hosts = slices.Clone(f.allowedHosts)
	if s.addr.IP.IsUnspecified() {
		s.name = "localhost"
	}
	if f.certFile != "" {
		cert, err := tls.LoadX509KeyPair(f.certFile, f.keyFile)
		if err != nil {
			return nil, usagef("--tls-cert and --tls-key: %w", err)
		}
		s.tls = &tls.Config{Certificates: []tls.Certificate{cert}}
		s.hosts = append(s.hosts, cert.Leaf.DNSNames...)
		for _, ip := range cert.Leaf.IPAddresses {
			s.hosts = append(s.hosts, ip.String())
		}
		exact := func(name string) bool { return !strings.HasPrefix(name, "*") }
		if i := slices.IndexFunc(cert.Leaf.DNSNames, exact); i >= 0 && cert.Leaf.VerifyHostname(s.name) != nil {
			s.name = cert.Leaf.DNSNames[i]
		}
	}
	s.hosts = append(s.hosts, host)
	return s, nil
}

// listen opens the site's socket, and returns it with the URL to give to clients.
func (s *site) listen() (net.Listener, string, error) {
	listener, err := net.ListenTCP("tcp", s.addr)
	if err != nil {
		return nil, "", fmt.Errorf("%w; choose another address with --http", err)
	}
	scheme := "http"
	if s.tls != nil {
		scheme = "https"
	}
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return rawio.Listener(listener), scheme + "://" + net.JoinHostPort(s.name, port) + "/mcp", nil
}
