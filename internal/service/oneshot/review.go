package oneshot

import (
	"context"
	"slices"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/exit"
	"github.com/hermes-mcp/hermes-mcp/internal/service/control"
	"github.com/hermes-mcp/hermes-mcp/internal/util/suggest"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A Review is a session for approving the tools that untrusted servers have changed.
type Review struct {
	*Session
	// inGateway are the changes that a gateway sees, by server.
	inGateway map[string][]messages.ToolChange
}

// StartReview starts the target's untrusted servers twice, first as a gateway would.
// A gateway can answer more of a server's questions, so it may be offered more tools.
func StartReview(ctx context.Context, t *Target, opts Options) (*Review, error) {
	t.Servers = slices.DeleteFunc(t.Servers, func(s *config.Server) bool { return !s.Untrusted })
	first, err := startAndWait(ctx, &Target{Config: t.Config, Servers: t.Servers, asGateway: true}, opts, &gateways{})
	if err != nil {
		return nil, err
	}
	r := &Review{inGateway: map[string][]messages.ToolChange{}}
	for _, server := range t.Servers {
		if first.Failure(server) == nil {
			r.inGateway[server.Name], _ = first.ToolChanges(ctx, server.Name) // Changes reports what is wrong.
		}
	}
	first.End()
	r.Session, err = startAndWait(ctx, t, opts, &gateways{})
	return r, err
}

// Changes returns a server's changes to the named tools, or with no names to any.
func (r *Review) Changes(ctx context.Context, server *config.Server, tools []string) ([]messages.ToolChange, error) {
	if err := r.Failure(server); err != nil {
		return nil, err
	}
	own, err := r.ToolChanges(ctx, server.Name)
	if err != nil {
		return nil, err
	}
	var names []string
	var changes []messages.ToolChange
	for _, change := range slices.Concat(own, r.inGateway[server.Name]) {
		if !slices.Contains(names, change.Tool) && (len(tools) == 0 || slices.Contains(tools, change.Tool)) {
			changes = append(changes, change)
		}
		names = append(names, change.Tool)
	}
	for _, tool := range tools {
		if !slices.Contains(names, tool) {
			return nil, exit.Errorf(exit.NotFound, "server %q: no tool %q awaits approval.%s", server.Name, tool, suggest.DidYouMean(tool, names))
		}
	}
	return changes, nil
}

// Approve pins a change, and has the running gateways read the pins again.
func (r *Review) Approve(ctx context.Context, server *config.Server, change messages.ToolChange) error {
	if err := r.PinTools(ctx, server.Name, []messages.ToolChange{change}); err != nil {
		return err
	}
	endpoint, err := control.Locate(r.opts.Source...)
	if err != nil {
		return nil // With no home there is no gateway.
	}
	gateways := endpoint.Find(ctx, endpoint.RunsConfig)
	defer gateways.Close()
	for _, conn := range gateways.Conns {
		if _, err := conn.Do(ctx, control.Request{Op: control.Repin, Profile: endpoint.Profile, Server: server.Name}); err != nil {
			r.opts.Warnf("the %s has not taken the approval: %v", conn.Info.Describe(), err)
		}
	}
	return nil
}
