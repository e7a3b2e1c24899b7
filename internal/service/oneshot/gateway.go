package oneshot

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/service/control"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/advice"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/questions"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/remote"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// open returns a session whose backend is a running gateway, if one runs the target's
// entries as we read them. Otherwise it starts them.
func open(ctx context.Context, t *Target, opts Options) (*Session, error) {
	endpoint, err := control.Locate(opts.Source...)
	if err != nil || t.adHoc || len(t.Servers) == 0 { // With no home there is no gateway.
		return Start(ctx, t, opts)
	}
	gateways := endpoint.Find(ctx, endpoint.RunsConfig)
	defer gateways.Close()
	if err := gateways.Unresponsive(); err != nil {
		opts.Warnf("%v", err)
	}
	for i, conn := range gateways.Conns {
		g, err := useGateway(ctx, conn, endpoint.Profile, t)
		_, otherVersion := errors.AsType[*control.VersionError](err)
		_, refused := errors.AsType[*messages.Error](err)
		switch {
		case err != nil && (otherVersion || refused || opts.Verbose):
			opts.Warnf("the %s is not used: %v", conn.Info.Describe(), err)
		case err == nil && g.runsAny():
			gateways.Conns = slices.Delete(gateways.Conns, i, i+1)
			g.canElicit = opts.Elicit != nil
			return start(ctx, t, opts, g)
		}
	}
	return Start(ctx, t, opts)
}

// A gateway is the [backend.Placer] of a session whose servers run in another process.
type gateway struct {
	conn   io.Closer
	client *remote.Client
	// entries describe the servers as they were when the session began.
	entries   []remote.Entry
	target    *Target
	canElicit bool
}

func useGateway(ctx context.Context, conn *control.Conn, profile string, t *Target) (*gateway, error) {
	dir, _ := os.Getwd() // A directory that has been deleted is in no project.
	if _, err := conn.Do(ctx, control.Request{Op: control.Backend, Profile: profile, Dir: dir}); err != nil {
		return nil, err
	}
	transport, err := conn.RoundTripper(ctx)
	if err != nil {
		return nil, err
	}
	g := &gateway{conn: conn, target: t, client: &remote.Client{
		Name: "the gateway", Transport: transport, URL: url.URL{Scheme: "http", Host: "gateway"}, Header: http.Header{}, Closed: context.Background(),
	}}
	wanted := remote.Wanted{Fingerprints: map[string]string{}, CacheAfter: t.cacheAfter}
	for _, server := range t.Servers {
		entry := t.Config.Resolve(*server)
		wanted.Fingerprints[entry.Name], wanted.Wait = remote.Fingerprint(&entry, dir), max(wanted.Wait, entry.Policy.ConnectTimeout)
		if !entry.Lazy {
			wanted.Fresh = append(wanted.Fresh, entry.Name)
		}
	}
	answer, err := g.client.Post(ctx, remote.PathDescribe, wanted)
	if err != nil {
		return nil, err
	}
	defer answer.Close()
	if err := answer.Next(&g.entries); err != nil || len(g.entries) == len(t.Servers) {
		return g, err
	}
	return nil, errors.New("its entries differ from ours") // It has yet to reload, or sees other variables.
}

// runsAny is false if starting servers of our own would duplicate no process.
func (g *gateway) runsAny() bool {
	return slices.ContainsFunc(g.entries, func(e remote.Entry) bool { return e.Lists != nil && !e.Parked })
}

func (*gateway) Nodes() []messages.Node { return nil }

func (g *gateway) Place(profile string, entry *config.Server) backend.Placement {
	i := slices.IndexFunc(g.entries, func(e remote.Entry) bool { return e.Key.Server == entry.Name })
	if i < 0 || entry.Err != nil {
		return backend.Placement{}
	}
	b, offer := gatewayBackend{g.client, g, g.entries[i].Status}, g.entries[i].Offer()
	if !offer.Listed() {
		// A command does not sit through backoff: to it, the server is down.
		offer.Parked, b.status[0].State, b.status[0].Error = true, messages.Parked, cmp.Or(b.status[0].Error, "it is still starting")
		// While the gateway tries again, its status has no next step.
		b.status[0].Next = cmp.Or(b.status[0].Next, "Run "+advice.Command("test", profile, entry.Name)+" to look into it.")
	}
	// Only a listing from the cache goes on without its server, and says so.
	offer.Starting = offer.Starting && offer.Listed() && g.target.cacheAfter > 0
	return backend.Placement{Remote: true, Offer: offer, Wrap: func(backend.Backend) backend.Backend { return b }}
}

// A gatewayBackend is one server of a gateway.
type gatewayBackend struct {
	*remote.Client
	gateway *gateway
	status  []messages.Status
}

func (b gatewayBackend) Status() []messages.Status { return b.status }

func (b gatewayBackend) Do(ctx context.Context, call *backend.Call) (messages.Result, error) {
	call.Timeout, call.MaxTimeout = b.gateway.target.timeout, b.gateway.target.timeout
	call.Request.Caller.Capabilities = questions.Advertised(call.Entry, b.gateway.canElicit, false)
	result, err := b.Client.Do(ctx, call)
	if lost, ok := errors.AsType[remote.LostError](err); ok {
		return result, lost.Explain(call)
	}
	if _, explained := errors.AsType[*messages.Error](err); err != nil && !explained {
		err = failure.NotSent(messages.Unavailable, call.Entry.Name, "the gateway did not take the request: "+err.Error(), "Try again.")
	}
	return result, err
}
