package doctor

import (
	"fmt"

	"github.com/hermes-mcp/hermes-mcp/internal/service/control"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/advice"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// Gateway examines a running gateway by its report, or by why it gave none.
// version is our own.
func Gateway(info control.Info, version, profile string, report control.Report, failed error) (findings []Finding) {
	const replace = "Run `hermes-mcp stop`. An editor's next request starts a new one."
	if failed != nil {
		return []Finding{{Level: Problem, Text: failed.Error(), Mend: replace}}
	}
	if info.Version != version {
		findings = append(findings, Finding{Level: Warning, Text: fmt.Sprintf("it is hermes-mcp %s, and this is %s", info.Version, version), Mend: replace})
	}
	if report.ConfigError != "" {
		findings = append(findings, Finding{
			Level: Problem, Text: "it still runs an old config: " + report.ConfigError, Mend: "Correct that, and run `hermes-mcp reload`.",
		})
	}
	for _, s := range report.Servers {
		if s.State == messages.Parked {
			findings = append(findings, Finding{
				Level: Warning, Text: fmt.Sprintf("it has parked %q: %s", s.Server, s.Error),
				Mend: fmt.Sprintf("Once that is mended, run %s.", advice.Command("restart", profile, s.Server)),
			})
		}
	}
	return findings
}
