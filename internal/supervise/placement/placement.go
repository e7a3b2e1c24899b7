// Package placement is the seam between a supervision tree and the cluster that
// it is a node of. It lets the tree ask where a server runs without linking etcd.
//
// It concerns only exclusive entries: those for which [config.Server.Exclusive]
// is true. A server's name stands for its entries in every profile.
package placement

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// ErrMoved says that a request was not sent, because its server is not where it
// was looked for. It never reaches a caller.
var ErrMoved = errors.New("the server has moved")

// A Cluster is what a tree asks. The methods without a context never block.
type Cluster interface {
	// Attach comes before any other call.
	Attach(Tree)
	// Runs reports whether the server belongs on this node. The tree asks when a
	// config is applied, and at [Tree.Replan].
	Runs(server string) bool
	// Leased reports whether this node provably holds its lease at this instant.
	Leased() bool
	// Teardown is the longest that a server's processes may take to end.
	Teardown() time.Duration

	// Offer returns what an entry last offered, on whichever node.
	Offer(profile, server string) Offer
	// Status takes this node's account of an entry and its instances, and returns
	// the cluster's.
	Status(profile string, entry *config.Server, local []messages.Status) []messages.Status
	Nodes() []messages.Node

	// Forward, Wake and Restart wait for the server to have an owner, and act
	// there. They return ErrMoved if that turns out to be this node.
	Forward(ctx context.Context, call Call) (messages.Result, error)
	Wake(ctx context.Context, profile string, entry *config.Server) error
	Restart(ctx context.Context, profile string, entry *config.Server) error
	// Watch keeps a subscription on whichever node owns the server, this one too.
	Watch(ctx context.Context, call Call, updated func(json.RawMessage)) error
	// Release tells the other nodes that a caller has left.
	Release(profile, callerID string)
}

// A Tree is what a cluster asks of its own node. No method leaves the node.
type Tree interface {
	// Replan starts the servers that [Cluster.Runs] newly names, and retires those
	// that it no longer does, whose queued calls are then forwarded.
	Replan(ctx context.Context) error
	// Vacated returns when a retired server's processes are gone. Its running
	// calls may finish until ctx ends.
	Vacated(ctx context.Context, server string)
	// Refresh says that [Cluster.Offer] has changed.
	Refresh()

	// Offer returns what an entry offers, if it runs here.
	Offer(profile, server string) (Offer, bool)
	// Wake returns when the server has connected, waiting as a call would.
	Wake(ctx context.Context, profile, server string) error
	Watch(ctx context.Context, profile, server, uri string, caller messages.Caller, updated func(json.RawMessage)) error
	Release(callerID string)
}

// An Offer is a server's lists, before any profile's filters.
type Offer struct {
	// Listing is nil until known.
	Listing          *catalog.Listing
	Starting, Parked bool
}

// A Call is a request for a server that may be on another node.
type Call struct {
	Profile string
	Entry   *config.Server
	// Request holds the server's own names. A move between two rounds of input
	// leaves the answers in its Extra.
	Request *messages.Request
	// Approved is the definition of the tool that a person has let run, if any.
	Approved json.RawMessage
	// Harmless requests have no effect that could happen twice.
	Harmless bool
	// Began is when its timeout started to run. Zero means now.
	Began time.Time
}

type waitedKey struct{}

// WithWaited marks the context of a request that comes from another node, where
// it has used up that much of its timeout.
func WithWaited(ctx context.Context, d time.Duration) context.Context {
	return context.WithValue(ctx, waitedKey{}, d)
}

// Waited returns what [WithWaited] recorded, or zero.
func Waited(ctx context.Context) time.Duration {
	d, _ := ctx.Value(waitedKey{}).(time.Duration)
	return d
}
