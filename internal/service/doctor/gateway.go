package doctor

import (
	"context"
	"fmt"

	"github.com/hermes-mcp/hermes-mcp/internal/service/control"
	"github.com/hermes-mcp/hermes-mcp/internal/service/daemon"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/advice"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

func checkGateways(ctx context.Context, endpoint control.Endpoint, version string) (reports []Report) {
	gateways := endpoint.Find(ctx, endpoint.RunsConfig)
	defer gateways.Close()
	if err := gateways.Unresponsive(); err != nil {
		reports = append(reports, newReport("gateway", "gateway", Finding{Level: Problem, Text: err.Error(), Mend: "Stop it. An editor's next request starts a new one."}))
	}
	for _, c := range gateways.Conns {
		reports = append(reports, newReport("gateway", c.Info.Describe(), checkGateway(ctx, c, version, endpoint.Profile)...))
	}
	return reports
}

func checkGateway(ctx context.Context, c *control.Conn, version, profile string) (findings []Finding) {
	const replace = "Run `hermes-mcp stop`. An editor's next request starts a new one."
	reply, err := c.Do(ctx, control.Request{Op: control.Status})
	if err != nil {
		return []Finding{{Level: Problem, Text: err.Error(), Mend: replace}}
	}
	if c.Info.Version != version {
		findings = append(findings, Finding{Level: Warning, Text: fmt.Sprintf("it is hermes-mcp %s, and this is %s", c.Info.Version, version), Mend: replace})
	}
	if c.Info.EndsWithParent {
		findings = append(findings, Finding{Level: Warning, Text: daemon.EndsWithParentCause, Mend: daemon.EndsWithParentMend})
	}
	if reply.Report.ConfigError != "" {
		findings = append(findings, Finding{
			Level: Problem, Text: "it still runs an old config: " + reply.Report.ConfigError, Mend: "Correct that, and run `hermes-mcp reload`.",
		})
	}
	for _, s := range reply.Report.Servers {
		if s.State == messages.Parked {
			findings = append(findings, Finding{
				Level: Warning, Text: fmt.Sprintf("it has parked %q: %s", s.Server, s.Error),
				Mend: fmt.Sprintf("Once that is mended, run %s.", advice.Command("restart", profile, s.Server)),
			})
		}
	}
	return findings
}
