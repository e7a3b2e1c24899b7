package main

import (
	"context"
	"errors"
	"sync"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/cluster"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/gateway"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/terminal"
	"github.com/hermes-mcp/hermes-mcp/internal/service/control"
	"github.com/hermes-mcp/hermes-mcp/internal/service/gctune"
	"github.com/hermes-mcp/hermes-mcp/internal/service/resident"
	"github.com/hermes-mcp/hermes-mcp/internal/service/samples"
)

type serveFlags struct {
	demo, utilityTools, search bool
	callLog                    callLogFlags
	listenFlags
	cluster clusterFlags
}

func (f *serveFlags) options() gateway.Options {
	return gateway.Options{
		Version: version(), NoAuth: f.noAuth, UtilityTools: f.utilityTools, Search: f.search,
		CallLog: f.callLog.path, CallLogArguments: f.callLog.arguments,
	}
}

func (a *app) serveCommand() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve every server as one MCP server, on stdio or HTTP",
		Long: `Serve every configured server as one MCP server, on stdio or on HTTP.

Over HTTP, /mcp has all the servers and /mcp/SERVER one under its own names.
Clients need the bearer token in $` + tokenVariable + `, or else the one that is
generated into a private file. The status page at / and /metrics need the admin
token, from $` + adminTokenVariable + ` or likewise generated.`,
		Example: `  hermes-mcp serve
  hermes-mcp serve --http 8080
  hermes-mcp serve --http 0.0.0.0:8443 --tls-cert cert.pem --tls-key key.pem`,
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := f.cluster.check(cmd.Flags().Changed("http")); err != nil {
				return err
			}
			if err := f.callLog.check(cmd.Flags().Changed("http")); err != nil {
				return err
			}
			if cmd.Flags().Changed("http") {
				return a.serveHTTP(cmd.Context(), &f)
			}
			for _, name := range []string{"no-auth", "tls-cert", "tls-key", "behind-proxy", "allowed-host"} {
				if cmd.Flags().Changed(name) {
					return usagef("--%s needs --http", name)
				}
			}
			return a.serveStdio(cmd.Context(), &f)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.address, "http", "", "listen on this `address`: PORT for loopback, or HOST:PORT")
	flags.BoolVar(&f.noAuth, "no-auth", false, "ask for no token; only on loopback")
	flags.StringVar(&f.certFile, "tls-cert", "", "serve HTTPS with the certificate in this PEM `file`")
	flags.StringVar(&f.keyFile, "tls-key", "", "the PEM `file` of the certificate's key")
	flags.BoolVar(&f.behindProxy, "behind-proxy", false, "serve plain HTTP beyond loopback, since a proxy does the TLS")
	flags.StringArrayVar(&f.allowedHosts, "allowed-host", nil, "accept this `name` in Host and Origin; repeatable")
	flags.BoolVar(&f.utilityTools, "utility-tools", false, "also list tools that read resources and prompts")
	flags.BoolVar(&f.search, "search", false, "list three tools that search, describe and call the others")
	f.callLog.register(flags)
	flags.BoolVar(&f.demo, "demo", false, "serve the sample servers in place of the config")
	f.cluster.register(flags)
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	return cmd
}

// servedConfig returns the config of the first profile to serve.
func (a *app) servedConfig(f *serveFlags) (*config.Config, error) {
	if f.demo {
		return samples.Config()
	}
	cfg, err := a.loadConfig()
	if err == nil && len(cfg.Servers) == 0 {
		a.warnf("no servers are configured; to try the sample servers, add --demo")
	}
	return cfg, err
}

// A service is a running System, and the gateway in front of it.
type service struct {
	sys     *actors.System
	gateway *gateway.Gateway
	node    *cluster.Node // nil outside a cluster
	log     zerolog.Logger
	// resident is set by reside, which must follow the start.
	resident *resident.Resident
	ballast  gctune.Ballast
}

// startService starts the servers of one or more profiles.
func startService(ctx context.Context, profiles []*config.Config, opts gateway.Options) (*service, error) {
	return startServiceOn(ctx, nil, profiles, opts)
}

// startServiceOn does so as a node of a cluster, unless node is nil.
func startServiceOn(ctx context.Context, node *cluster.Node, profiles []*config.Config, opts gateway.Options) (*service, error) {
	ballast := gctune.NewBallast()
	tree := actors.Options{Logger: opts.Logger, Gateway: true}
	if node != nil {
		tree = node.Options(tree)
	}
	sys, err := actors.Start(ctx, profiles[0], tree)
	if err != nil {
		return nil, err
	}
	for _, cfg := range profiles[1:] {
		if err := sys.Apply(ctx, cfg); err != nil {
			return nil, errors.Join(err, sys.Close())
		}
	}
	if node != nil {
		node.Join(sys)
	}
	go func() {
		if sys.WaitReady(ctx) == nil {
			gctune.Soon()
		}
	}()
	return &service{sys: sys, node: node, gateway: gateway.New(sys, opts), log: opts.Logger, ballast: ballast}, nil
}

// stop lets running calls finish, within their bound, and stops every server.
// The two halves drain together, so that no call waits for a server to connect.
func (s *service) stop() {
	s.resident.Withdraw()
	defer s.resident.Close()
	var halves sync.WaitGroup
	begin := func(shutdown func(context.Context) error) {
		halves.Go(func() {
			if err := shutdown(context.Background()); err != nil {
				s.log.Warn().Err(err).Msg("stopping")
			}
		})
	}
	begin(s.gateway.Shutdown)
	if s.node != nil {
		// Calls that were queued here follow their servers, so they need the System.
		s.node.Leave()
		halves.Wait()
	}
	begin(s.sys.Shutdown)
	halves.Wait()
}

func (a *app) serveStdio(ctx context.Context, f *serveFlags) error {
	cfg, err := a.servedConfig(f)
	if err != nil {
		return err
	}
	log, flush := a.logger(zerolog.InfoLevel)
	defer flush()
	opts := f.options()
	opts.Logger = log
	s, err := startService(ctx, []*config.Config{cfg}, opts)
	if err != nil {
		return err
	}
	ctx = a.reside(ctx, s, resident.Options{Profiles: []*config.Config{cfg}, Info: control.Info{Kind: control.Stdio, Demo: f.demo}})
	if a.prompter.Interactive() {
		a.stderr.Printf("Waiting for an MCP client on stdin. To listen on a port, add --http PORT.\n")
	}
	in, out, restore := polled(a.stdin, a.stdout)
	defer restore()

	stop := sync.OnceFunc(s.stop)
	defer stop()
	defer context.AfterFunc(ctx, stop)()
	// A signal ends the stream through the gateway, once its calls have their answers.
	err = s.gateway.ServeStream(context.WithoutCancel(ctx), in, out, gateway.Scope{Dir: workDir()})
	if terminal.ReaderLeft(err) {
		return nil
	}
	return err
}
