package doctor

import (
	"fmt"
	"os"
	"slices"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/process/proc"
	"github.com/hermes-mcp/hermes-mcp/internal/service/control"
	"github.com/hermes-mcp/hermes-mcp/internal/service/daemon"
	"github.com/hermes-mcp/hermes-mcp/internal/service/oneshot"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/util/redact"
)

// A background is how the background gateway would read a config, beside how this shell does.
type background struct {
	endpoint       control.Endpoint
	shell, gateway view
	// inUse says that it has run, or that an editor would start it. recorded says that an
	// environment has been prepared for it.
	inUse, recorded bool
}

type view struct {
	config  *config.Config
	environ []string
}

func newBackground(endpoint control.Endpoint, cfg *config.Config, entries func() []editorEntry) (b *background, err error) {
	b = &background{endpoint: endpoint, shell: view{cfg, os.Environ()}, recorded: len(cfg.Environment) > 0}
	_, err = os.Stat(endpoint.Log())
	b.inUse = err == nil || slices.ContainsFunc(entries(), func(e editorEntry) bool { return e.connects })
	b.gateway.environ, err = daemon.Environment(endpoint.Location, b.shell.environ)
	if err == nil {
		b.gateway.config, err = daemon.Load(endpoint.Location, b.gateway.environ)
	}
	return b, err
}

// isTheOneToTry reports whether servers are started as the background gateway starts them, and
// not as `serve` would in this shell. Whoever has only run `add` may be using either, so what
// needs this shell is not made to fail for them.
func (b *background) isTheOneToTry(losses map[string][]Finding) bool {
	return b.inUse || b.recorded && len(losses) == 0
}

// enter gives this process the background gateway's environment and directory, and the target its entries.
func (b *background) enter(t *oneshot.Target) error {
	t.ReadAs(b.gateway.config)
	return daemon.Imitate(b.endpoint.Home, b.gateway.environ)
}

// losses returns, by server, what works in this shell and would not in the background gateway.
func (b *background) losses(t *oneshot.Target) map[string][]Finding {
	all := map[string][]Finding{}
	for _, entry := range t.Servers {
		if findings := b.lossesOf(entry); len(findings) > 0 {
			all[entry.Name] = findings
		}
	}
	return all
}

func (b *background) lossesOf(entry *config.Server) (findings []Finding) {
	ours, cfg := b.shell.config.Resolve(*entry), b.gateway.config
	same, err := oneshot.Find(cfg, entry.Name)
	if ours.Err != nil || err != nil {
		return nil
	}
	level := Warning
	if b.inUse || b.recorded {
		level = Problem
	}
	lose := func(text, mend string) {
		findings = append(findings, Finding{Level: level, Text: redact.New(ours.Secrets).String(text), Mend: mend})
	}
	theirs := cfg.Resolve(*same)
	toEnvFile := "It gets no variables from a shell or an editor. Put them in " + cfg.Files[len(cfg.Files)-1] + "."
	if theirs.Err != nil {
		lose("the background gateway cannot use it: "+theirs.Err.Error(), toEnvFile)
	}
	if theirs.Err != nil || ours.Kind() != config.Stdio {
		return findings
	}
	here, there := proc.Command{Env: proc.Environment(b.shell.environ, &ours)}, proc.Command{Env: proc.Environment(b.gateway.environ, &theirs)}
	for _, name := range ours.PassEnv {
		if here.Getenv(name) != "" && there.Getenv(name) == "" {
			lose("the background gateway has no "+name+" to pass on", toEnvFile)
		}
	}
	if _, err := proc.Resolve(&theirs, b.gateway.environ, cfg.Home); err != nil {
		// The shell's PATH, in place of a recorded one.
		bare := *b.shell.config
		bare.Environment = nil
		if found, missing := proc.Resolve(new(bare.Resolve(*entry)), b.shell.environ, cfg.Home); missing == nil {
			lose(fmt.Sprintf("this shell finds %s, but in the background gateway %v", found.Path, failure.Of(err).Err),
				"Add its directory to PATH under [mcp.environment] in mcp.toml. "+recordAgain)
		}
	}
	return findings
}
