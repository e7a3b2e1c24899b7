package main

import (
	"github.com/spf13/pflag"

	"github.com/hermes-mcp/hermes-mcp/cluster"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/exit"
	"github.com/hermes-mcp/hermes-mcp/internal/service/serve"
)

// clusterFlags make the gateway one node of several.
type clusterFlags struct {
	serve.ClusterOptions
	set *pflag.FlagSet // these flags alone
}

func (f *clusterFlags) register(all *pflag.FlagSet) {
	flags := pflag.NewFlagSet("cluster", pflag.ContinueOnError)
	flags.StringSliceVar(&f.Endpoints, "cluster", nil, "share the servers with other nodes, through etcd at these `URLs`")
	flags.StringVar(&f.Cluster, "cluster-name", "default", "the `name` of this cluster, among others in one etcd")
	flags.DurationVar(&f.Lease, "lease", cluster.DefaultLease, "how long a silent node keeps its servers")
	flags.StringVar(&f.Name, "node", "", "this node's unique `name`; the machine's by default")
	flags.StringVar(&f.Listen, "node-listen", "", "listen for other nodes on this `HOST:PORT`")
	flags.StringVar(&f.Address, "node-advertise", "", "the `HOST:PORT` that they dial, if it is another")
	flags.StringSliceVar(&f.Labels, "node-label", nil, "a `label` that this node has; repeatable")
	pem := func(files *serve.PEMFiles, prefix, peer string) {
		flags.StringVar(&files.CA, prefix+"-ca", "", "the PEM `file` of the authority that vouches for "+peer)
		flags.StringVar(&files.Cert, prefix+"-cert", "", "the PEM `file` of the certificate to show to "+peer)
		flags.StringVar(&files.Key, prefix+"-key", "", "the PEM `file` of that certificate's key")
	}
	pem(&f.NodePEM, "node", "the nodes")
	pem(&f.EtcdPEM, "etcd", "etcd")
	all.AddFlagSet(flags)
	f.set = flags
}

// options returns nil without --cluster. It refuses flags that would be ignored,
// and names those that are missing.
func (f *clusterFlags) options(overHTTP bool) (_ *serve.ClusterOptions, err error) {
	switch {
	case !f.set.Changed("cluster"):
		f.set.VisitAll(func(flag *pflag.Flag) {
			if flag.Changed {
				err = exit.Usagef("--%s needs --cluster", flag.Name)
			}
		})
		return nil, err
	case !overHTTP:
		err = exit.Usagef("--cluster needs --http")
	case f.Listen == "":
		err = exit.Usagef("--cluster needs --node-listen, the HOST:PORT at which other nodes reach this one")
	case f.NodePEM.CA == "" || f.NodePEM.Cert == "":
		err = exit.Usagef("--cluster needs --node-ca, --node-cert and --node-key, since nodes talk over mutual TLS")
	}
	return &f.ClusterOptions, err
}
