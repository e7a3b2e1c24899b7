package main

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/pflag"

	"github.com/hermes-mcp/hermes-mcp/cluster"
)

// clusterFlags make the gateway one node of several.
type clusterFlags struct {
	endpoints, labels []string
	cluster, name     string
	listen, advertise string
	lease             time.Duration
	node, etcd        pemFiles

	// set holds these flags alone.
	set *pflag.FlagSet
}

// pemFiles are the three files of mutual TLS, named by --PREFIX-ca, -cert and -key.
type pemFiles struct{ prefix, ca, cert, key string }

func (f *clusterFlags) register(all *pflag.FlagSet) {
	flags := pflag.NewFlagSet("cluster", pflag.ContinueOnError)
	flags.StringSliceVar(&f.endpoints, "cluster", nil, "share the servers with other nodes, through etcd at these `URLs`")
	flags.StringVar(&f.cluster, "cluster-name", "default", "the `name` of this cluster, among others in one etcd")
	flags.DurationVar(&f.lease, "lease", cluster.DefaultLease, "how long a silent node keeps its servers")
	flags.StringVar(&f.name, "node", "", "this node's unique `name`; the host's by default")
	flags.StringVar(&f.listen, "node-listen", "", "listen for other nodes on this `HOST:PORT`")
	flags.StringVar(&f.advertise, "node-advertise", "", "the `HOST:PORT` that they dial, if it is another")
	flags.StringSliceVar(&f.labels, "node-label", nil, "a `label` that this node has; repeatable")
	f.node.register(flags, "node", "the nodes")
	f.etcd.register(flags, "etcd", "etcd")
	all.AddFlagSet(flags)
	f.set = flags
}

func (p *pemFiles) register(flags *pflag.FlagSet, prefix, peer string) {
	p.prefix = prefix
	flags.StringVar(&p.ca, prefix+"-ca", "", "the PEM `file` of the authority that vouches for "+peer)
	flags.StringVar(&p.cert, prefix+"-cert", "", "the PEM `file` of the certificate to show to "+peer)
	flags.StringVar(&p.key, prefix+"-key", "", "the PEM `file` of that certificate's key")
}

// check refuses flags that would be ignored, and names those that are missing.
func (f *clusterFlags) check(overHTTP bool) (err error) {
	if !f.set.Changed("cluster") {
		f.set.VisitAll(func(flag *pflag.Flag) {
			if flag.Changed {
				err = usagef("--%s needs --cluster", flag.Name)
			}
		})
		return err
	}
	switch {
	case !overHTTP:
		return usagef("--cluster needs --http")
	case f.listen == "":
		return usagef("--cluster needs --node-listen, the HOST:PORT at which other nodes reach this one")
	case f.node.ca == "" || f.node.cert == "":
		return usagef("--cluster needs --node-ca, --node-cert and --node-key, since nodes talk over mutual TLS")
	}
	return nil
}

// newNode returns the node that the flags describe, or nil if they describe none.
func (f *clusterFlags) newNode(log zerolog.Logger) (*cluster.Node, error) {
	if f.set == nil || !f.set.Changed("cluster") {
		return nil, nil
	}
	own, err := f.node.load()
	if err != nil {
		return nil, err
	}
	host, _ := os.Hostname() // An empty name is refused below.
	opts := cluster.Options{
		Endpoints: f.endpoints, Cluster: f.cluster, Name: cmp.Or(f.name, host), Labels: f.labels, Lease: f.lease,
		Address: f.advertise, Certificate: own.Certificates[0], Authority: own.RootCAs, Logger: log,
	}
	if opts.EtcdTLS, err = f.etcd.load(); err != nil {
		return nil, err
	}
	if opts.Listener, err = net.Listen("tcp", f.listen); err != nil {
		return nil, fmt.Errorf("%w; choose another address with --node-listen", err)
	}
	if name, _, _ := net.SplitHostPort(f.listen); opts.Address == "" {
		_, port, _ := net.SplitHostPort(opts.Listener.Addr().String())
		opts.Address = net.JoinHostPort(name, port)
	}
	node, err := cluster.New(opts)
	if err != nil {
		opts.Listener.Close()
		return nil, usagef("--cluster: %w", err)
	}
	return node, nil
}

// load returns nil if no file is named.
func (p *pemFiles) load() (*tls.Config, error) {
	if p.ca == "" && p.cert == "" && p.key == "" {
		return nil, nil
	}
	config := &tls.Config{}
	if (p.cert == "") != (p.key == "") {
		return nil, usagef("--%s-cert and --%[1]s-key go together", p.prefix)
	}
	if p.cert != "" {
		cert, err := tls.LoadX509KeyPair(p.cert, p.key)
		if err != nil {
			return nil, usagef("--%s-cert and --%[1]s-key: %w", p.prefix, err)
		}
		config.Certificates = []tls.Certificate{cert}
	}
	if p.ca != "" {
		bundle, err := os.ReadFile(p.ca)
		if err != nil {
			return nil, usagef("--%s-ca: %w", p.prefix, err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(bundle) {
			return nil, usagef("--%s-ca: %s holds no PEM certificate", p.prefix, p.ca)
		}
	}
	return config, nil
}
