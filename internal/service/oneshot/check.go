package oneshot

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/service/daemon"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/advice"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A Check is how one server's attempt to connect went, as `test --json` prints it.
type Check struct {
	Name      string `json:"name"`
	OK        bool   `json:"ok"`
	Transport string `json:"transport"`
	// Gateway names the running gateway whose process this is about. Latency is then zero.
	Gateway string `json:"gateway,omitempty"`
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
	// A strict test says how many calls of tools it made, and what time it allowed.
	Calls  *int    `json:"calls,omitempty"`
	Limits *Limits `json:"limits,omitempty"`
}

// Diagnose connects to the target's servers as a gateway in this process would, for a client that
// works in dir. It starts no local server that a running gateway has a process of, and reports on that one.
func Diagnose(ctx context.Context, t *Target, dir string, opts Options) (*Session, error) {
	g := findGateways(ctx, t, toDiagnose, dir, opts)
	for _, s := range t.Servers {
		if s.Share.PerCaller() {
			*s = instanceOf(s, dir)
		}
	}
	t.DisableLazy()
	t.asGateway, opts.Elicit = true, nil // Outside a call, a gateway has nobody to ask.
	return start(ctx, t, opts, g)
}

// instanceOf returns an entry that runs as an unshared server's instance for dir does.
func instanceOf(s *config.Server, dir string) config.Server {
	if !s.OfferedIn(dir) {
		dir = s.Projects[0]
	}
	instance := s.In(dir)
	// Its env_file has been read, and need not exist as a shared server's must.
	instance.Share, instance.EnvFile = config.ShareAll, ""
	return instance
}

// Probe starts servers of a config in the background gateway's directory, and waits for them.
// That leaves their packages and their lists in the caches that the gateway reads. It starts
// none that a gateway is running already.
func Probe(ctx context.Context, cfg *config.Config, servers []*config.Server, opts Options) (*Session, error) {
	return probe(ctx, &Target{Config: cfg, Servers: servers, asGateway: true}, opts, func(*config.Server) {})
}

// probe calls adjust on each entry, once it has been compared with those of the gateways.
func probe(ctx context.Context, t *Target, opts Options, adjust func(*config.Server)) (*Session, error) {
	work, err := daemon.WorkDir(t.Config.Home)
	if err != nil {
		return nil, err
	}
	g := findGateways(ctx, t, toProbe, workDir(), opts)
	for _, s := range t.Servers {
		adjust(s)
		if s.Kind() == config.Stdio && s.Dir == "" && s.Share != config.ShareProject {
			s.Dir = work
		}
	}
	return startAndWait(ctx, t, opts, g)
}

func startAndWait(ctx context.Context, t *Target, opts Options, g *gateways) (*Session, error) {
	t.DisableLazy()
	s, err := start(ctx, t, opts, g)
	if err != nil {
		return nil, err
	}
	return s.endOn(s.Wait(ctx))
}

// AllTools probes a server and returns all its tools, whatever its filters say.
func AllTools(ctx context.Context, cfg *config.Config, server *config.Server, opts Options) ([]messages.Tool, error) {
	s, err := probe(ctx, &Target{Config: cfg, Servers: []*config.Server{server}, asGateway: true}, opts, func(s *config.Server) {
		s.Tools = config.Tools{NoResources: true, NoPrompts: true}
	})
	if err != nil {
		return nil, err
	}
	defer s.End()
	if failure := s.Check(server).Error; failure != nil {
		return nil, failure
	}
	return slices.Concat(s.Catalog().Tools, s.Catalog().AppTools), nil
}

// CheckEach reports on each server in turn, as soon as it has connected or failed.
func (s *Session) CheckEach(ctx context.Context, report func(Check)) error {
	for _, server := range s.Servers {
		if err := s.WaitFor(ctx, server); err != nil {
			return err
		}
		report(s.verdict(server, false))
	}
	return nil
}

// verdict is Check, but fails a server that is no use to a gateway's clients, or that could not be tested.
func (s *Session) verdict(server *config.Server, strict bool) Check {
	c, theirs, stop := s.Check(server), s.InGateway(server.Name), advice.Verb("stop", s.Config.Profile)
	if theirs != nil && theirs.Differs {
		s.opts.Warnf("server %q: %s", server.Name, theirs.Difference())
	}
	switch {
	case !c.OK:
	case theirs == nil:
		c.Error = s.ParkedInGateway(server)
	case strict:
		c.Error = unavailable(server, "--strict must watch it start and stop, and no second copy is started while the "+c.Gateway+" runs it",
			"Run "+stop+" first, or test it without --strict.")
	case theirs.client == nil:
		c.Error = unavailable(server, "it runs in the "+c.Gateway+", which is of another version and cannot be asked about it", "Run "+stop+" first.")
	}
	c.OK = c.Error == nil
	return c
}

// ParkedInGateway returns why a gateway's clients cannot use a server that has just worked for us, or nil.
func (s *Session) ParkedInGateway(server *config.Server) *messages.Error {
	c, parked := s.gateways.parked[server.Name]
	if !parked || s.Failure(server) != nil {
		return nil
	}
	return unavailable(server, "it works now, but the "+c.Gateway.Describe()+" has parked it: "+c.Status.Error,
		"Run "+advice.Command("restart", s.Config.Profile, server.Name)+".")
}

func unavailable(server *config.Server, cause, next string) *messages.Error {
	return &messages.Error{Kind: messages.Unavailable, Server: server.Name, Cause: cause, Next: next, RetrySafe: true, Permanent: true}
}

// Check describes a server that has connected or failed.
func (s *Session) Check(server *config.Server) Check {
	st, catalog := s.StatusOf(server), s.Catalog()
	c := Check{Name: server.Name, Transport: st.Transport, Tools: []string{}, Warnings: st.Warnings}
	if theirs := s.InGateway(server.Name); theirs != nil {
		c.Gateway = theirs.Gateway.Describe()
	} else if st.Since.After(s.started) {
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
