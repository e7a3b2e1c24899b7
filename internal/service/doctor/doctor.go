// Package doctor finds what is wrong with a config, its gateways and its servers,
// and says how to mend it.
package doctor

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/process/proc"
	"github.com/hermes-mcp/hermes-mcp/internal/service/control"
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

// A doctor sees a config both as the shell does and as the background gateway would.
type doctor struct {
	location       config.Location
	shell, gateway view
	// shared is the level of what goes wrong only in the background gateway.
	shared Level
}

type view struct {
	config  *config.Config
	environ []string
}

func newDoctor(endpoint control.Endpoint, environ []string) (*doctor, error) {
	cfg, err := config.Load(endpoint.Options()...)
	if err != nil {
		return nil, err
	}
	d := &doctor{location: endpoint.Location, shell: view{cfg, environ}, shared: Warning}
	// The log shows that a background gateway is in use, as a recorded environment does.
	if _, err := os.Stat(endpoint.Log()); err == nil || len(cfg.Environment) > 0 {
		d.shared = Problem
	}
	if d.gateway.environ, err = daemon.Environment(endpoint.Location, environ); err == nil {
		d.gateway.config, err = daemon.Load(endpoint.Location, d.gateway.environ)
	}
	return d, err
}

// checkConfig examines what belongs to no one server.
func (d *doctor) checkConfig(ctx context.Context) (findings []Finding) {
	for _, w := range d.shell.config.Warnings {
		findings = append(findings, Finding{Level: Warning, Text: w.String(), Mend: "Correct it, or remove it."})
	}
	if at := d.location; at.Hermes != "" {
		findings = append(findings, Finding{
			Level: Warning, Text: fmt.Sprintf("the home is %s and Hermes's is %s, so they share no logins; the config.yaml that is read is %s", at.Home, at.Hermes, at.HermesFile()),
			Mend: "Run `hermes-mcp stop`, move what the first holds into the second, and delete the first.",
		})
	}
	return append(findings, recorded(ctx, d.shell.config.Environment)...)
}

// checkEntry examines a server's entry without running it.
func (d *doctor) checkEntry(entry *config.Server) []Finding {
	s := d.shell.config.Resolve(*entry)
	if s.Err != nil {
		return nil // checkStatus reports it.
	}
	findings := slices.Concat(container(&s), d.inGateway(&s))
	r := redact.New(s.Secrets)
	for i := range findings {
		findings[i].Text, findings[i].Mend = r.String(findings[i].Text), r.String(findings[i].Mend)
	}
	return findings
}

// inGateway finds what works in this shell, and would not in the background gateway.
func (d *doctor) inGateway(s *config.Server) (findings []Finding) {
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

// checkStatus examines a server after its attempt to connect.
func checkStatus(profile string, status messages.Status, stderr []string) (findings []Finding) {
	if status.State == messages.Parked {
		f := Finding{Level: Problem, Text: status.Error, Mend: cmp.Or(status.Next, defaultAdvice(profile, status))}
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

func defaultAdvice(profile string, status messages.Status) string {
	if status.Transport == string(config.Stdio) {
		return fmt.Sprintf("%s %s shows all of its stderr.", advice.Check(true), advice.Command("logs", profile, status.Server))
	}
	return advice.Check(false)
}
