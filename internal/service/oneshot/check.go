package oneshot

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/exit"
	"github.com/hermes-mcp/hermes-mcp/internal/service/daemon"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A Check is how one server's attempt to connect went, as `test --json` prints it.
type Check struct {
	Name      string `json:"name"`
	OK        bool   `json:"ok"`
	Transport string `json:"transport"`
	// Latency runs from the session's start until the server had listed, or had failed.
	Latency    time.Duration       `json:"latencyNs"`
	Revision   string              `json:"revision,omitempty"`
	ServerInfo json.RawMessage     `json:"serverInfo,omitempty"`
	Tools      []string            `json:"tools"`
	Resources  int                 `json:"resources"`
	Prompts    int                 `json:"prompts"`
	Warnings   []string            `json:"warnings,omitempty"`
	Advice     map[string]string   `json:"advice,omitempty"`
	Withheld   []messages.Withheld `json:"withheld,omitempty"`
	Error      *messages.Error     `json:"error,omitempty"`
}

// StartFresh is Start for a verb that diagnoses: lazy servers start too, and each
// has 30 seconds unless it was given a timeout.
func StartFresh(ctx context.Context, t *Target, opts Options) (*Session, error) {
	t.DisableLazy()
	t.DefaultConnectTimeout(30 * time.Second)
	return Start(ctx, t, opts)
}

// Probe starts servers of a config as the background gateway would, and waits for them.
// That leaves their packages and their lists in the caches that the gateway reads.
func Probe(ctx context.Context, cfg *config.Config, servers []*config.Server, opts Options) (*Session, error) {
	work, err := daemon.WorkDir(cfg.Home)
	if err != nil {
		return nil, err
	}
	for _, s := range servers {
		if s.Kind() == config.Stdio && s.Dir == "" && s.Share != config.ShareProject {
			s.Dir = work
		}
	}
	return startAndWait(ctx, &Target{Config: cfg, Servers: servers, asGateway: true}, opts)
}

func startAndWait(ctx context.Context, t *Target, opts Options) (*Session, error) {
	t.DisableLazy()
	s, err := Start(ctx, t, opts)
	if err != nil {
		return nil, err
	}
	return s.endOn(s.Wait(ctx))
}

// AllTools probes a server and returns all its tools, whatever its filters say.
func AllTools(ctx context.Context, cfg *config.Config, server *config.Server, opts Options) ([]messages.Tool, error) {
	server.Tools = config.Tools{NoResources: true, NoPrompts: true}
	s, err := Probe(ctx, cfg, []*config.Server{server}, opts)
	if err != nil {
		return nil, err
	}
	defer s.End()
	if failure := s.Check(server).Error; failure != nil {
		return nil, failure
	}
	return s.Catalog().Tools, nil
}

// CheckEach reports on each server in turn, as soon as it has connected or failed.
func (s *Session) CheckEach(ctx context.Context, report func(Check)) error {
	for _, server := range s.Servers {
		if err := s.WaitFor(ctx, server); err != nil {
			return err
		}
		report(s.Check(server))
	}
	return nil
}

// CheckStrictly fails a server for any warning. It stops the servers before it
// reports, since how they stop can cause one.
func (s *Session) CheckStrictly(ctx context.Context, report func(Check)) error {
	if err := s.Wait(ctx); err != nil {
		return err
	}
	var checks []Check
	for _, server := range s.Servers {
		checks = append(checks, s.Check(server))
	}
	if s.Close() != nil {
		return exit.With(exit.Failed) // End prints the error.
	}
	for i, c := range checks {
		status := s.StatusOf(s.Servers[i])
		c.OK, c.Warnings, c.Advice = c.OK && len(status.Warnings) == 0, status.Warnings, status.Advice
		report(c)
	}
	return nil
}

// Check describes a server that has connected or failed.
func (s *Session) Check(server *config.Server) Check {
	st, catalog := s.StatusOf(server), s.Catalog()
	c := Check{Name: server.Name, Transport: st.Transport, Tools: []string{}, Warnings: st.Warnings}
	if st.Since.After(s.started) {
		c.Latency = st.Since.Sub(s.started)
	}
	if errors.As(s.Failure(server), &c.Error) {
		c.Error.Next = replaceTestAdvice(c.Error.Next, server)
		return c
	}
	c.OK, c.Withheld = true, st.Withheld
	for _, offer := range catalog.Servers {
		if offer.Server == server.Name {
			c.Revision, c.ServerInfo = offer.Revision, s.Redactor(server).JSON(offer.Info)
		}
	}
	for _, tool := range catalog.Tools {
		if tool.Server == server.Name {
			c.Tools = append(c.Tools, tool.Original)
		}
	}
	for _, resource := range catalog.Resources {
		if resource.Server == server.Name {
			c.Resources++
		}
	}
	for _, prompt := range catalog.Prompts {
		if prompt.Server == server.Name {
			c.Prompts++
		}
	}
	return c
}
