// Package gateway serves the servers of an [actors.System] as one MCP server, on
// Streamable HTTP and on streams of JSON lines such as stdio, to clients of every
// protocol revision.
//
// Both transports and both eras of the protocol take the same path through each
// method, and what clients and servers wrote passes along it as raw bytes.
package gateway

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/budget"
	"github.com/hermes-mcp/hermes-mcp/internal/util/slogbridge"
	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

// Options are the settings of a Gateway that are not in its System's config.
type Options struct {
	// Logger is silent when zero. Slog, if not nil, is used in its place.
	Logger zerolog.Logger
	Slog   *slog.Logger
	// Version is what clients are told. Empty means "dev".
	Version string
	// Tokens open the System's first profile over HTTP, beside the tokens that
	// each profile has in its own config. With none, every request is refused.
	Tokens []config.Token
	// NoAuth opens the first profile to HTTP requests that have no known token.
	// It is only safe on a loopback address.
	NoAuth bool
	// AllowedHosts are the names, besides loopback and the address that was
	// dialled, that the Host and Origin headers may hold.
	AllowedHosts []string
	// UtilityTools also lists the tools by which a model reads resources and
	// prompts, for clients that only support tools.
	UtilityTools bool
	// InlineRefs does for every profile what [config.Gateway.InlineRefs] does for one.
	InlineRefs bool
	// Search gives every client what [Scope.Search] does.
	Search bool
	// AdminToken opens the status page at / and the metrics at /metrics, for every
	// profile. Neither is served when it is empty. It must be no client's token.
	AdminToken string
	// CallLog names a file that gets a line of JSON for each of the System's calls, until Shutdown.
	// CallLogArguments adds the arguments, less the secrets that are recognised.
	CallLog          string
	CallLogArguments bool
}

// A Scope is what one client is served.
type Scope struct {
	// Profile is the System's first profile when empty.
	Profile string
	// Server selects one server, under its own names. Empty means all, merged.
	Server string
	// Dir is the client's working directory, for servers with "share: project"
	// or with projects. A client without one is in no project.
	Dir string
	// Search lists three tools, which search, describe and call the others.
	Search bool
}

// A Gateway is an MCP server in front of a System. As an [net/http.Handler] it
// serves /mcp, /mcp/SERVER, /healthz and /readyz, and with an admin token the
// status page and /metrics.
type Gateway struct {
	pageAccess
	sys    *actors.System
	opts   Options
	limits config.Gateway
	policy config.Policy
	// started is when a client last caused a server to start, or else when the gateway did.
	started atomic.Pointer[time.Time]
	info    json.RawMessage // our serverInfo

	// serving ends when Shutdown begins, and running when it stops waiting.
	serving, running   context.Context
	stopServing, abort context.CancelFunc

	budget    *budget.Budget
	intake    *budget.Budget // for the bytes of requests
	access    access
	endpoints endpoints
	sessions  sessions
	listens   listens
	suspended suspendedCalls
	tasks     tasks
	monitor   monitor
	work      task.Group // the requests that have yet to be answered; it logs the panics that it recovers
}

// New returns a gateway to sys. Limits come from the config of its first profile. Unless the
// clients are the host's own, sys should have been started with [actors.Options.Gateway].
func New(sys *actors.System, opts Options) *Gateway {
	cfg := cmp.Or(sys.Config(), new(config.Config).WithDefaults())
	opts.Logger = slogbridge.Or(opts.Slog, opts.Logger)
	g := &Gateway{
		sys:       sys,
		opts:      opts,
		limits:    cfg.Gateway,
		policy:    cfg.Policy,
		budget:    backend.TreeOf(sys).Budget(),
		info:      fmt.Appendf(nil, `{"name":"hermes-mcp","version":%s}`, jsonrpc.Quote(cmp.Or(opts.Version, "dev"))),
		sessions:  sessions{limits: cfg.Gateway, byID: map[string]*session{}},
		listens:   listens{byKey: map[string]listenCount{}},
		suspended: suspendedCalls{limits: cfg.Gateway, prefix: rand.Text() + ".", byState: map[string]*resumableCall{}},
	}
	g.started.Store(new(time.Now()))
	g.access = access{sys: sys, opts: &g.opts, firstProfile: cfg.Profile}
	g.endpoints = endpoints{sys: sys, opts: &g.opts, byScope: map[Scope]*endpoint{}}
	g.intake = newIntake(cfg.Gateway, g.budget.Dir)
	g.tasks.init(cfg.Gateway, g.budget.Dir)
	g.work.Panicked = g.logPanic
	g.running, g.abort = context.WithCancel(context.Background())
	g.serving, g.stopServing = context.WithCancel(g.running)
	g.monitor.start(g)
	return g
}

// ServeStream serves one client that speaks JSON lines, as on stdio.
//
// When r ends, running requests get the config's drain_timeout to finish, and it
// returns nil. It also returns nil after Shutdown, and an error if the scope does
// not exist, ctx ends, the stream fails or panics, or the client stops reading. A
// Read or a Write may then still be blocked, until the caller closes r and w.
func (g *Gateway) ServeStream(ctx context.Context, r io.Reader, w io.Writer, scope Scope) error {
	c, err := g.newStreamClient(scope)
	if err != nil {
		return err
	}
	return serveStream(ctx, c, r, w)
}

func (g *Gateway) newStreamClient(scope Scope) (*client, error) {
	scope.Profile = cmp.Or(scope.Profile, g.access.firstProfile)
	e, err := g.endpoints.get(scope)
	if err != nil {
		return nil, err
	}
	c := newClient(g, e)
	c.streams.Add(1)
	c.identified.Do(func() { c.identify("", meta{}) })
	c.dir = scope.Dir
	return c, nil
}

// HasTasks reports whether a client may yet come back for a task: one that runs, or whose
// outcome nobody has fetched. Tasks end with the gateway.
func (g *Gateway) HasTasks() bool { return g.tasks.anyAwaited() }

// Shutdown refuses new requests, ends listening streams, and waits for running
// requests until the config's drain_timeout or the end of ctx. It then cancels
// those that are left, and says so in its error. Keep the HTTP server open
// meanwhile, since clients may yet have questions to answer. The System is left
// running.
func (g *Gateway) Shutdown(ctx context.Context) error {
	g.stopServing()
	err := drain(ctx, &g.work, g.policy.DrainTimeout, g.abort)
	g.sessions.closeAll()
	g.tasks.closeAll()
	g.monitor.stop()
	return err
}

// drain waits for work to end, and then calls abort. If it has to give up first, it
// allows the aborted requests a second to tell their clients.
func drain(ctx context.Context, work *task.Group, limit time.Duration, abort func()) error {
	defer abort()
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	if work.Wait(ctx) {
		return nil
	}
	abort()
	grace, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	work.Wait(grace)
	return fmt.Errorf("cancelled the requests that were still running: %w", ctx.Err())
}

func (g *Gateway) logPanic(p *task.PanicError) {
	g.opts.Logger.Error().Err(p).Bytes("stack", p.Stack).Msg("recovered from a panic in the gateway")
}
