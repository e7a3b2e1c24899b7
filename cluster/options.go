package cluster

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"time"

	"github.com/rs/zerolog"

	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
)

// DefaultLease is the lease of a node that does not choose one.
const DefaultLease = 20 * time.Second

// minLease leaves a renewal and a teardown time enough to happen.
const minLease = 3 * time.Second

// Options describe one node.
type Options struct {
	// Endpoints are etcd's URLs. EtcdTLS is for those that are https; nil trusts
	// the system's roots.
	Endpoints []string
	EtcdTLS   *tls.Config
	// Cluster tells clusters that share an etcd apart. Empty means "default".
	Cluster string

	// Name must be unique in the cluster.
	Name string
	// Labels are what the node has to offer to entries that ask for labels.
	Labels []string
	// Listener takes the connections of other nodes. The Node closes it.
	Listener net.Listener
	// Address is the HOST:PORT at which they reach it. Empty means the Listener's.
	Address string
	// Certificate proves this node, as a server and as a client. Whoever has one
	// from Authority is trusted as a node, and can call any tool of any profile.
	Certificate tls.Certificate
	Authority   *x509.CertPool

	// Lease is how long a silent node keeps its servers, in whole seconds. Zero
	// means DefaultLease.
	Lease time.Duration
	// Logger is silent when zero. Slog, if not nil, is used in its place.
	Logger zerolog.Logger
	Slog   *slog.Logger
}

var plainName = lazy.Regexp(`^[A-Za-z0-9][\w.-]*$`)

// resolve fills in the defaults, and returns the first thing that is wrong.
func (o *Options) resolve() error {
	if o.Listener == nil {
		return errors.New("a node needs a listener")
	}
	o.Cluster = cmp.Or(o.Cluster, "default")
	o.Address = cmp.Or(o.Address, o.Listener.Addr().String())
	o.Lease = cmp.Or(o.Lease, DefaultLease)
	for _, name := range [][2]string{{"cluster", o.Cluster}, {"node", o.Name}} {
		if !plainName().MatchString(name[1]) {
			return fmt.Errorf("%q cannot name a %s: use letters, digits, dots, dashes and underscores", name[1], name[0])
		}
	}
	if o.Lease < minLease || o.Lease%time.Second != 0 {
		return fmt.Errorf("the lease must be a whole number of seconds, and at least %v, not %v", minLease, o.Lease)
	}
	if err := checkEndpoints(o.Endpoints, o.EtcdTLS != nil); err != nil {
		return err
	}
	host, _, err := net.SplitHostPort(o.Address)
	if err != nil || host == "" || net.ParseIP(host).IsUnspecified() {
		return fmt.Errorf("other nodes cannot dial %q: advertise a HOST:PORT that they can", o.Address)
	}
	return o.checkCertificate(host)
}

// checkEndpoints quotes no URL, since a wrong one may hold a password.
func checkEndpoints(endpoints []string, needTLS bool) error {
	if len(endpoints) == 0 {
		return errors.New("a node needs the URL of etcd")
	}
	var scheme string
	for _, endpoint := range endpoints {
		u, err := url.Parse(endpoint)
		switch {
		case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.Port() == "":
			return errors.New("an etcd endpoint must be http://HOST:PORT or https://HOST:PORT")
		case u.User != nil:
			return errors.New("an etcd endpoint cannot hold a user or a password: use a client certificate")
		case scheme != "" && u.Scheme != scheme:
			return errors.New("the etcd endpoints must be all http or all https")
		case needTLS && u.Scheme != "https":
			return errors.New("certificates for etcd need https endpoints")
		}
		scheme = u.Scheme
	}
	return nil
}

// checkCertificate finds now what every peer would find later.
func (o *Options) checkCertificate(host string) error {
	if o.Authority == nil || len(o.Certificate.Certificate) == 0 {
		return errors.New("a node needs a certificate, and the authority that signed it")
	}
	var leaf *x509.Certificate
	chain := x509.NewCertPool()
	for _, der := range o.Certificate.Certificate {
		cert, err := x509.ParseCertificate(der)
		if err != nil {
			return fmt.Errorf("the node's certificate: %w", err)
		}
		leaf = cmp.Or(leaf, cert)
		chain.AddCert(cert)
	}
	for _, usage := range []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth} {
		check := x509.VerifyOptions{DNSName: host, Roots: o.Authority, Intermediates: chain, KeyUsages: []x509.ExtKeyUsage{usage}}
		if _, err := leaf.Verify(check); err != nil {
			return fmt.Errorf("the node's certificate must be valid for %s, as a server and as a client: %w", host, err)
		}
	}
	return nil
}

// mutualTLS serves both ends of a connection between nodes.
func (o *Options) mutualTLS() *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{o.Certificate},
		RootCAs: o.Authority, ClientCAs: o.Authority, ClientAuth: tls.RequireAndVerifyClientCert,
	}
}
