package main

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"github.com/rs/zerolog"
	"github.com/spf13/pflag"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
)

const adminTokenVariable = "HERMES_MCP_ADMIN_TOKEN"

// callLogFlags ask for a log of calls.
type callLogFlags struct {
	path      string
	arguments bool
}

func (f *callLogFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.path, "call-log", "", "append a line of JSON for each call to this `file`")
	flags.BoolVar(&f.arguments, "call-log-arguments", false, "put arguments in the call log too, less the secrets that are recognised")
}

// check finds out, before any server starts, whether the log can be written.
func (f *callLogFlags) check(overHTTP bool) error {
	if f.path == "" {
		if f.arguments {
			return usagef("--call-log-arguments needs --call-log")
		}
		return nil
	}
	if info, err := os.Stat(f.path); err == nil {
		if stdout, err := os.Stdout.Stat(); err == nil && !overHTTP && os.SameFile(info, stdout) {
			return usagef("--call-log cannot be stdout, which carries the protocol")
		}
		if info.Mode()&os.ModeNamedPipe != 0 {
			return nil // opening it would wait for a reader
		}
	}
	file, err := os.OpenFile(f.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return usagef("--call-log: %w", err)
	}
	return file.Close()
}

// adminToken returns the token of the status page and the metrics.
func (a *app) adminToken(clients bearer, profiles []*config.Config) (bearer, error) {
	admin, err := a.keptToken(profiles[0].Home, adminTokenVariable, "admin-token")
	if err != nil {
		return bearer{}, err
	}
	shared := admin.secret == clients.secret
	for _, cfg := range profiles {
		shared = shared || slices.ContainsFunc(cfg.Gateway.Tokens, func(t config.Token) bool { return t.Secret == admin.secret })
	}
	if shared {
		return bearer{}, usagef("the admin token is also a client's token: give $%s a secret of its own", adminTokenVariable)
	}
	return admin, nil
}

// announcePage says where the status page is, beside the MCP endpoint at url.
func (a *app) announcePage(url string, admin bearer, log zerolog.Logger) {
	url = strings.TrimSuffix(url, "mcp")
	if a.logs.format.value == "json" {
		log.Info().Str("page", url).Str("admin_token_file", admin.file).Msg("status page")
		return
	}
	a.stderr.Printf("Status page at %s (the admin token is in %s)\n", printable.Line(url), printable.Line(cmp.Or(admin.file, "$"+adminTokenVariable)))
}
