package serve

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"os"

	"github.com/rs/zerolog"

	"github.com/hermes-mcp/hermes-mcp/cluster"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/exit"
)

// ClusterOptions make the gateway one node of several.
type ClusterOptions struct {
	// Options lack their listener, logger and certificates. An empty Name means the host's.
	cluster.Options
	// Listen is the HOST:PORT to listen on for other nodes.
	Listen           string
	NodePEM, EtcdPEM PEMFiles
}

// PEMFiles are the three files of mutual TLS.
type PEMFiles struct{ CA, Cert, Key string }

func (c *ClusterOptions) newNode(log zerolog.Logger) (*cluster.Node, error) {
	own, err := c.NodePEM.load("node")
	if err != nil {
		return nil, err
	}
	opts := c.Options
	host, _ := os.Hostname() // cluster.New refuses an empty name.
	opts.Name, opts.Certificate, opts.Authority, opts.Logger = cmp.Or(opts.Name, host), own.Certificates[0], own.RootCAs, log
	if opts.EtcdTLS, err = c.EtcdPEM.load("etcd"); err != nil {
		return nil, err
	}
	if opts.Listener, err = net.Listen("tcp", c.Listen); err != nil {
		return nil, fmt.Errorf("%w; choose another address with --node-listen", err)
	}
	if name, _, _ := net.SplitHostPort(c.Listen); opts.Address == "" {
		_, port, _ := net.SplitHostPort(opts.Listener.Addr().String())
		opts.Address = net.JoinHostPort(name, port)
	}
	node, err := cluster.New(opts)
	if err != nil {
		opts.Listener.Close()
		return nil, exit.Usagef("--cluster: %w", err)
	}
	return node, nil
}

// load returns nil if no file is named. The flags are --PREFIX-ca, -cert and -key.
func (p PEMFiles) load(prefix string) (*tls.Config, error) {
	if p == (PEMFiles{}) {
		return nil, nil
	}
	config := &tls.Config{}
	if (p.Cert == "") != (p.Key == "") {
		return nil, exit.Usagef("--%s-cert and --%[1]s-key go together", prefix)
	}
	if p.Cert != "" {
		cert, err := tls.LoadX509KeyPair(p.Cert, p.Key)
		if err != nil {
			return nil, exit.Usagef("--%s-cert and --%[1]s-key: %w", prefix, err)
		}
		config.Certificates = []tls.Certificate{cert}
	}
	if p.CA != "" {
		bundle, err := os.ReadFile(p.CA)
		if err != nil {
			return nil, exit.Usagef("--%s-ca: %w", prefix, err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(bundle) {
			return nil, exit.Usagef("--%s-ca: %s holds no PEM certificate", prefix, p.CA)
		}
	}
	return config, nil
}
