package oneshot

import (
	"cmp"
	"context"
	"errors"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/service/control"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/advice"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/questions"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/remote"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// gateways is the [backend.Placer] of a session, which says what runs in other processes.
type gateways struct {
	conns []*control.Conn
	// used has, by name, the servers that the session leaves to a gateway, and parked those
	// that it starts itself although a gateway has given up on them.
	used, parked map[string]Copy
	target       *Target
	canElicit    bool
}

// A Copy is a server, or one instance of it, as a gateway had it when the session began.
type Copy struct {
	Gateway control.Info
	Status  messages.Status
	// Differs says that the gateway runs another entry than we read under that name.
	Differs bool

	offer backend.Offer
	// client is nil for a gateway that tells only the status.
	client *remote.Client
}

func (g *gateways) close() {
	for _, conn := range g.conns {
		_ = conn.Close() // Its servers keep running.
	}
}

func (*gateways) Nodes() []messages.Node { return nil }

func (g *gateways) Place(profile string, entry *config.Server) backend.Placement {
	c, used := g.used[entry.Name]
	if !used {
		return backend.Placement{}
	}
	status, offer := c.Status, c.offer
	if !offer.Listed() {
		// A command does not sit through backoff: to it, the server is down.
		offer.Parked, status.State, status.Error = true, messages.Parked, cmp.Or(status.Error, "it is still starting")
		// While the gateway tries again, its status has no next step.
		status.Next = cmp.Or(status.Next, "Run "+advice.Command("test", profile, entry.Name)+" to look into it.")
	}
	// Only a listing from the cache goes on without its server, and says so.
	offer.Starting = offer.Starting && offer.Listed() && g.target.cacheAfter > 0
	b := gatewayBackend{c.client, g, status}
	return backend.Placement{Remote: true, Offer: offer, Wrap: func(backend.Backend) backend.Backend { return b }}
}

// A gatewayBackend is one server of a gateway.
type gatewayBackend struct {
	*remote.Client
	gateways *gateways
	status   messages.Status
}

func (b gatewayBackend) Status() []messages.Status { return []messages.Status{b.status} }

func (b gatewayBackend) Do(ctx context.Context, call *backend.Call) (messages.Result, error) {
	call.Timeout, call.MaxTimeout = b.gateways.target.timeout, b.gateways.target.timeout
	call.Request.Caller.Capabilities = questions.Advertised(call.Entry, b.gateways.canElicit, false)
	result, err := b.Client.Do(ctx, call)
	if lost, ok := errors.AsType[remote.LostError](err); ok {
		return result, lost.Explain(call)
	}
	if _, explained := errors.AsType[*messages.Error](err); err != nil && !explained {
		err = failure.NotSent(messages.Unavailable, call.Entry.Name, "the gateway did not take the request: "+err.Error(), "Try again.")
	}
	return result, err
}
