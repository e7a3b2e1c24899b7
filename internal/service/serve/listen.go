package serve

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/cli/exit"
	"github.com/hermes-mcp/hermes-mcp/internal/util/rawio"
)

// ListenOptions say where and how the gateway listens.
type ListenOptions struct {
	Address             string
	CertFile, KeyFile   string
	NoAuth, BehindProxy bool
	AllowedHosts        []string
}

// An address is where the gateway listens, once the options are found to be safe.
type address struct {
	addr         *net.TCPAddr
	tls          *tls.Config // nil for plain HTTP
	name         string      // what a client should dial
	allowedHosts []string    // what Host and Origin may name
}

func (o *ListenOptions) resolve() (*address, error) {
	host, port := "", o.Address
	var err error
	if strings.Contains(o.Address, ":") {
		host, port, err = net.SplitHostPort(o.Address)
	}
	if _, badPort := strconv.ParseUint(port, 10, 16); err != nil || badPort != nil {
		return nil, exit.Usagef("--http takes PORT or HOST:PORT, not %q", o.Address)
	}
	host = cmp.Or(host, "127.0.0.1")
	a := &address{name: host}
	if a.addr, err = net.ResolveTCPAddr("tcp", net.JoinHostPort(host, port)); err != nil {
		return nil, exit.Usagef("--http: %w", err)
	}

	switch exposed := !a.addr.IP.IsLoopback(); {
	case o.NoAuth && exposed:
		return nil, exit.Usagef("--no-auth is for loopback only: anyone who can reach %s could run your tools", host)
	case o.NoAuth && o.BehindProxy:
		return nil, exit.Usagef("--no-auth is for loopback only: with --behind-proxy, anyone who can reach the proxy could run your tools")
	case exposed && o.CertFile == "" && !o.BehindProxy:
		return nil, exit.Usagef("%s is not loopback, so tokens would travel in the clear: give --tls-cert and --tls-key, or --behind-proxy", host)
	}
	for _, name := range o.AllowedHosts {
		if name == "" || strings.ContainsAny(name, "/* ") {
			return nil, exit.Usagef("--allowed-host takes one name, such as mcp.example.com, not %q", name)
		}
	}
	a.allowedHosts = slices.Clone(o.AllowedHosts)
	if a.addr.IP.IsUnspecified() {
		a.name = "localhost"
	}
	if o.CertFile != "" {
		cert, err := tls.LoadX509KeyPair(o.CertFile, o.KeyFile)
		if err != nil {
			return nil, exit.Usagef("--tls-cert and --tls-key: %w", err)
		}
		a.tls = &tls.Config{Certificates: []tls.Certificate{cert}}
		a.allowedHosts = append(a.allowedHosts, cert.Leaf.DNSNames...)
		for _, ip := range cert.Leaf.IPAddresses {
			a.allowedHosts = append(a.allowedHosts, ip.String())
		}
		exact := func(name string) bool { return !strings.HasPrefix(name, "*") }
		if i := slices.IndexFunc(cert.Leaf.DNSNames, exact); i >= 0 && cert.Leaf.VerifyHostname(a.name) != nil {
			a.name = cert.Leaf.DNSNames[i]
		}
	}
	a.allowedHosts = append(a.allowedHosts, host)
	return a, nil
}

// listen opens the socket, and returns it with the URL to give to clients.
func (a *address) listen() (net.Listener, string, error) {
	listener, err := net.ListenTCP("tcp", a.addr)
	if err != nil {
		return nil, "", fmt.Errorf("%w; choose another address with --http", err)
	}
	scheme := "http"
	if a.tls != nil {
		scheme = "https"
	}
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return rawio.Listener(listener), scheme + "://" + net.JoinHostPort(a.name, port) + "/mcp", nil
}
