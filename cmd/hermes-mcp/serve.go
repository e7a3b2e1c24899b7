package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/gateway"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/exit"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/stdio"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/terminal"
	"github.com/hermes-mcp/hermes-mcp/internal/service/samples"
	"github.com/hermes-mcp/hermes-mcp/internal/service/serve"
	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
)

type serveFlags struct {
	demo    bool
	gateway gateway.Options
	listen  serve.ListenOptions
	cluster clusterFlags
}

func (a *app) serveCommand() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve every server as one MCP server, on stdio or HTTP",
		Long: `Serve every configured server as one MCP server, on stdio or on HTTP.

Over HTTP, /mcp has all the servers and /mcp/SERVER one under its own names.
Clients need the bearer token in $` + serve.TokenVariable + `, or else the one that is
generated into a private file. The status page at / and /metrics need the admin
token, from $` + serve.AdminTokenVariable + ` or likewise generated.`,
		Example: `  hermes-mcp serve
  hermes-mcp serve --http 8080
  hermes-mcp serve --http 0.0.0.0:8443 --tls-cert cert.pem --tls-key key.pem`,
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.serve(cmd, &f) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.listen.Address, "http", "", "listen on this `address`: PORT for loopback, or HOST:PORT")
	flags.BoolVar(&f.listen.NoAuth, "no-auth", false, "ask for no token; only on loopback")
	flags.StringVar(&f.listen.CertFile, "tls-cert", "", "serve HTTPS with the certificate in this PEM `file`")
	flags.StringVar(&f.listen.KeyFile, "tls-key", "", "the PEM `file` of the certificate's key")
	flags.BoolVar(&f.listen.BehindProxy, "behind-proxy", false, "serve plain HTTP beyond loopback, since a proxy does the TLS")
	flags.StringArrayVar(&f.listen.AllowedHosts, "allowed-host", nil, "accept this `name` in Host and Origin; repeatable")
	flags.BoolVar(&f.gateway.UtilityTools, "utility-tools", false, "also list tools that read resources and prompts")
	flags.BoolVar(&f.gateway.InlineRefs, "inline-refs", false, "list input schemas with each $ref replaced by its target")
	flags.BoolVar(&f.gateway.Search, "search", false, "list three tools that search, describe and call the others")
	flags.StringVar(&f.gateway.CallLog, "call-log", "", "append a line of JSON for each call to this `file`")
	flags.BoolVar(&f.gateway.CallLogArguments, "call-log-arguments", false, "put arguments in the call log too, less the secrets that are recognised")
	flags.BoolVar(&f.demo, "demo", false, "serve the sample servers in place of the config")
	f.cluster.register(flags)
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	return cmd
}

// check refuses the flags that would be ignored, and a call log that cannot be written.
func (f *serveFlags) check(flags *pflag.FlagSet) error {
	onStdio := !flags.Changed("http")
	for _, name := range []string{"no-auth", "tls-cert", "tls-key", "behind-proxy", "allowed-host"} {
		if onStdio && flags.Changed(name) {
			return exit.Usagef("--%s needs --http", name)
		}
	}
	if f.gateway.CallLog != "" {
		return serve.CheckCallLog(f.gateway.CallLog, onStdio)
	}
	if f.gateway.CallLogArguments {
		return exit.Usagef("--call-log-arguments needs --call-log")
	}
	return nil
}

func (a *app) serve(cmd *cobra.Command, f *serveFlags) error {
	overHTTP := cmd.Flags().Changed("http")
	node, err := f.cluster.options(overHTTP)
	if err == nil {
		err = f.check(cmd.Flags())
	}
	if err != nil {
		return err
	}
	f.gateway.Version, f.gateway.Logger = version(), a.logger(zerolog.InfoLevel)
	opts := serve.Options{Source: a.configSource(), Demo: f.demo, Gateway: f.gateway}
	if opts.Config, err = a.servedConfig(f); err != nil {
		return err
	}
	if !overHTTP {
		return a.serveStdio("To listen on a port, add --http PORT.", func(in io.Reader, out io.Writer) error {
			return serve.Stdio(cmd.Context(), opts, in, out, workDir())
		})
	}
	return serve.HTTP(cmd.Context(), opts, serve.HTTPOptions{
		Listen: f.listen, Cluster: node, Warnf: a.warnf,
		AllProfiles: a.profile == "" && len(a.configFiles) == 0 && os.Getenv("HERMES_MCP_CONFIG") == "",
		Announce:    func(url string, client, admin serve.Token) { a.announce(url, client, admin, f.gateway.Logger) },
	})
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

// serveStdio runs an MCP server on stdin and stdout. The hint is for a person who
// has started it on a terminal.
func (a *app) serveStdio(hint string, run func(in io.Reader, out io.Writer) error) error {
	if a.prompter.Interactive() {
		a.notef("Waiting for an MCP client on stdin. %s", hint)
	}
	in, out, restore := stdio.Polled(a.stdin, a.stdout)
	defer restore()
	if err := run(in, out); !terminal.ReaderLeft(err) {
		return err
	}
	return nil
}

// announce tells the user how to connect. Only a terminal is shown a token.
func (a *app) announce(url string, client, admin serve.Token, log zerolog.Logger) {
	page := strings.TrimSuffix(url, "mcp")
	if a.logs.format.value == "json" {
		log.Info().Str("url", url).Str("token_file", client.File).Msg("serving")
		log.Info().Str("page", page).Str("admin_token_file", admin.File).Msg("status page")
		return
	}
	headers, note := "", ""
	if client.Secret != "" {
		shown := "${" + serve.TokenVariable + "}"
		if client.File != "" && a.stderr.IsTerminal() {
			shown = client.Secret
		}
		headers = fmt.Sprintf(`, "headers": {"Authorization": %q}`, "Bearer "+shown)
	}
	if client.File != "" {
		note = "The token is in " + printable.Line(client.File) + "\n"
	}
	a.stderr.Printf("Serving MCP at %s\n%sThe entry for your client:\n  {\"mcpServers\": {\"hermes\": {\"type\": \"http\", \"url\": %q%s}}}\n",
		printable.Line(url), note, url, headers)
	a.stderr.Printf("Status page at %s (the admin token is in %s)\n", printable.Line(page), printable.Line(cmp.Or(admin.File, "$"+serve.AdminTokenVariable)))
}
