// Package doctor finds what is wrong with a config, its editors, gateways and servers,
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
	"github.com/hermes-mcp/hermes-mcp/internal/configfile/dotenv"
	"github.com/hermes-mcp/hermes-mcp/internal/service/oneshot"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/advice"
	"github.com/hermes-mcp/hermes-mcp/internal/util/redact"
	"github.com/hermes-mcp/hermes-mcp/internal/util/textfile"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// maxFileBytes is the size of the largest file that is examined.
const maxFileBytes = 64 << 20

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

// checkConfig examines what belongs to no one server.
func checkConfig(ctx context.Context, cfg *config.Config, at config.Location) (findings []Finding) {
	for _, w := range cfg.Warnings {
		findings = append(findings, Finding{Level: Warning, Text: w.String(), Mend: "Correct it, or remove it."})
	}
	if at.Hermes != "" {
		findings = append(findings, Finding{
			Level: Warning, Text: fmt.Sprintf("the home is %s and Hermes's is %s, so they share no logins; the config.yaml that is read is %s", at.Home, at.Hermes, at.HermesFile()),
			Mend: "Run `hermes-mcp stop`, move what the first holds into the second, and delete the first.",
		})
	}
	return append(findings, recorded(ctx, cfg.Environment)...)
}

// checkEntries examines the entries of a target without running them, and returns the findings by server.
func checkEntries(t *oneshot.Target, inEditors []editorEntry) map[string][]Finding {
	text, _ := textfile.Read(t.Config.Files[len(t.Config.Files)-1], maxFileBytes) // There may be no .env.
	stored, _ := dotenv.Parse(text)
	all := map[string][]Finding{}
	for _, entry := range t.Servers {
		s := t.Config.Resolve(*entry)
		if s.Err != nil {
			continue // checkStatus reports it.
		}
		r := redact.New(s.Secrets)
		for _, f := range slices.Concat(container(&s), withoutRoots(&s), storedOtherwise(&s, stored, os.Getenv), unapproved(&s, inEditors)) {
			f.Text, f.Mend = r.String(f.Text), r.String(f.Mend)
			all[s.Name] = append(all[s.Name], f)
		}
	}
	return all
}

// checkServer examines a server once the trial has connected to it, or has failed to.
func (tr *trial) checkServer(server *config.Server) []Finding {
	const stderrLines = 10
	cfg, losses := tr.Config, tr.losses[server.Name]
	if server.Err != nil && len(losses) > 0 {
		return losses // They say why the gateway cannot read what this shell can.
	}
	status, theirs := tr.StatusOf(server), tr.InGateway(server.Name)
	status.Next, _, _ = strings.Cut(status.Next, oneshot.TestAdvice) // defaultAdvice is better.
	status.Next = cmp.Or(status.Next, defaultAdvice(cfg.Profile, status))
	if theirs == nil {
		status.Next = tr.explain(server, status.Next)
	}
	findings := checkStatus(status, tr.Stderr(server.Name, stderrLines))
	if theirs != nil && theirs.Differs {
		findings = append(findings, Finding{Level: Warning, Text: theirs.Difference(), Mend: "Run " + advice.Verb("reload", cfg.Profile) + ", or put its variables in .env."})
	}
	if parked := tr.ParkedInGateway(server); parked != nil {
		findings = append(findings, Finding{Level: Problem, Text: parked.Cause, Mend: parked.Next})
	}
	if c := tr.Check(server); c.OK {
		findings = append(findings, slowToStart(c.Latency, tr.System.Config().Gateway.StartupWait)...)
	}
	return append(findings, losses...)
}

// checkStatus examines a server after its attempt to connect.
func checkStatus(status messages.Status, stderr []string) (findings []Finding) {
	if status.State == messages.Parked {
		f := Finding{Level: Problem, Text: status.Error, Mend: status.Next}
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
