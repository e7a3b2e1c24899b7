// Package doctor finds what is wrong with a config and its servers, and says how
// to mend it. It starts no server: the caller does, and passes on how that went.
package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/process/proc"
	"github.com/hermes-mcp/hermes-mcp/internal/service/daemon"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/advice"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/util/redact"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A Level says how much a finding matters.
type Level string

// The levels. Only a problem fails the examination.
const (
	Problem Level = "problem"
	Warning Level = "warning"
)

// A Finding is one thing that is wrong. It holds no secrets.
type Finding struct {
	Level Level  `json:"level"`
	Text  string `json:"text"`
	// Stderr is the end of the server's, unless Text quotes it.
	Stderr []string `json:"stderr,omitempty"`
	Mend   string   `json:"mend"`
}

// Healthy reports whether there is no problem among the findings.
func Healthy(findings []Finding) bool {
	return !slices.ContainsFunc(findings, func(f Finding) bool { return f.Level == Problem })
}

// A Doctor sees a config both as the shell does and as the background gateway would.
type Doctor struct {
	shell, gateway view
	// shared is the level of what goes wrong only in the background gateway.
	shared Level
}

type view struct {
	config  *config.Config
	environ []string
}

// New returns the doctor of cfg, which was read from at under environ. sharing says
// that a background gateway is in use, as a recorded environment does too.
func New(at config.Location, cfg *config.Config, environ []string, sharing bool) (*Doctor, error) {
	d := &Doctor{shell: view{cfg, environ}, shared: Warning}
	if sharing || len(cfg.Environment) > 0 {
		d.shared = Problem
	}
	var err error
	if d.gateway.environ, err = daemon.Environment(at, environ); err == nil {
		d.gateway.config, err = daemon.Load(at, d.gateway.environ)
	}
	return d, err
}

// Config examines what belongs to no one server.
func (d *Doctor) Config(ctx context.Context) (findings []Finding) {
	for _, w := range d.shell.config.Warnings {
		findings = append(findings, Finding{Level: Warning, Text: w.String(), Mend: "Correct it, or remove it."})
	}
	return append(findings, recorded(ctx, d.shell.config.Environment)...)
}

// Entry examines a server's entry without running it.
func (d *Doctor) Entry(entry *config.Server) []Finding {
	s := d.shell.config.Resolve(*entry)
	if s.Err != nil {
		return nil // Outcome reports it.
	}
	findings := slices.Concat(container(&s), d.inGateway(&s))
	r := redact.New(s.Secrets)
	for i := range findings {
		findings[i].Text, findings[i].Mend = r.String(findings[i].Text), r.String(findings[i].Mend)
	}
	return findings
}

// inGateway finds what works in this shell, and would not in the background gateway.
func (d *Doctor) inGateway(s *config.Server) (findings []Finding) {
	cfg := d.gateway.config
	i := slices.IndexFunc(cfg.Servers, func(other config.Server) bool { return other.Name == s.Name })
	if i < 0 {
		return nil
	}
	theirs := cfg.Resolve(cfg.Servers[i])
	toEnvFile := "It gets no variables from a shell or an editor. Put them in " + cfg.Files[len(cfg.Files)-1] + "."
	if theirs.Err != nil {
		return []Finding{{Level: d.shared, Text: "the background gateway cannot use it: " + theirs.Err.Error(), Mend: toEnvFile}}
	}
	if s.Kind() != config.Stdio {
		return nil
	}
	here, there := proc.Command{Env: proc.Environment(d.shell.environ, s)}, proc.Command{Env: proc.Environment(d.gateway.environ, &theirs)}
	for _, name := range s.PassEnv {
		if here.Getenv(name) != "" && there.Getenv(name) == "" {
			findings = append(findings, Finding{Level: d.shared, Text: "the background gateway has no " + name + " to pass on", Mend: toEnvFile})
		}
	}
	if _, err := proc.Resolve(&theirs, d.gateway.environ, cfg.Home); err != nil {
		// The shell's PATH, in place of a recorded one.
		bare := *d.shell.config
		bare.Environment = nil
		own := bare.Resolve(d.shell.config.Servers[slices.IndexFunc(bare.Servers, func(o config.Server) bool { return o.Name == s.Name })])
		if found, missing := proc.Resolve(&own, d.shell.environ, cfg.Home); missing == nil {
			findings = append(findings, Finding{
				Level: d.shared, Text: fmt.Sprintf("this shell finds %s, but in the background gateway %v", found.Path, failure.Of(err).Err),
				Mend: "Add its directory to PATH under [mcp.environment] in mcp.toml. " + recordAgain,
			})
		}
	}
	return findings
}

// Outcome examines a server after its attempt to connect.
func Outcome(profile string, status messages.Status, stderr []string) (findings []Finding) {
	if status.State == messages.Parked {
		f := Finding{Level: Problem, Text: status.Error, Mend: cmp.Or(status.Next, guess(profile, status))}
		if len(stderr) > 0 && !strings.Contains(status.Error, stderr[len(stderr)-1]) {
			f.Stderr = stderr
		}
		findings = append(findings, f)
	}
	for _, text := range status.Warnings {
		f := Finding{Level: Warning, Text: text, Mend: cmp.Or(status.Advice[text], "Tell its author.")}
		// We skip noise, but a line of it that lands inside a message loses that message.
		if status.Advice[text] == advice.Noise {
			f.Level = Problem
		}
		findings = append(findings, f)
	}
	for _, w := range status.Withheld {
		findings = append(findings, Finding{
			Level: Warning, Text: fmt.Sprintf("the tool %q is withheld: %s", w.Tool, w.Reason),
			Mend: "If you do not need it, add it to tools.exclude.",
		})
	}
	return findings
}

func guess(profile string, status messages.Status) string {
	if status.Transport == string(config.Stdio) {
		return fmt.Sprintf("%s %s shows all of its stderr.", advice.Check(true), advice.Command("logs", profile, status.Server))
	}
	return advice.Check(false)
}
