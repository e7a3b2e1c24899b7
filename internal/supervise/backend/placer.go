package backend

import (
	"context"
	"encoding/json"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/budget"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A Placer decides where servers run. Its methods never block.
type Placer interface {
	// Place is asked when a config is applied, and at [Tree.Replan].
	Place(profile string, entry *config.Server) Placement
	Nodes() []messages.Node
}

// A Placement says where one entry's server runs. The zero value runs it in this System.
type Placement struct {
	// Remote says that no server is started here. Its lists come by [Tree.Publish].
	Remote bool
	// Offer is what the server is known to offer so far.
	Offer Offer
	// Lease, if not nil, is the right to run the server here.
	Lease Lease
	// Wrap, if not nil, returns the entry's Backend. local is nil if Remote is set.
	Wrap func(local Backend) Backend
}

// A Lease is a right to run servers that can lapse.
type Lease interface {
	// Held reports whether it provably holds at this instant.
	Held() bool
	// Teardown is the longest that a server's processes may take to end.
	Teardown() time.Duration
}

// A Key names one entry.
type Key struct{ Profile, Server string }

func (k Key) String() string {
	if k.Profile == config.DefaultProfile {
		return k.Server
	}
	return k.Profile + "/" + k.Server
}

// A Tree is a System as a Placer sees it, or a package that serves it to other processes.
// As a Handler it is the start of the pipeline, and finds each call's Target itself.
type Tree interface {
	Handler
	// Watch is Subscribe for as long as the context lasts, whatever becomes of the server.
	Watch(ctx context.Context, call *Call, updated func(params json.RawMessage)) error
	// Replan places every entry again. Calls that wait for a server that is no longer
	// to run here go to its new Backend.
	Replan(context.Context) error
	// AwaitStopped returns when the processes are gone of the leased servers of that name
	// that no longer run here. Their running calls may finish until ctx ends.
	AwaitStopped(ctx context.Context, server string)
	// Publish replaces the offers of all remote entries.
	Publish(map[Key]Offer)
	// Offer returns what an entry offers, and whether its server runs here.
	Offer(Key) (offer Offer, local bool)
	// Budget counts what waits for the clients of this process, however they reach it.
	Budget() *budget.Budget
}

// Access lets this module's packages reach the Tree behind an exported type that
// embeds it. It adds nothing to that type's API.
type Access struct{ hidden Tree }

// NewAccess returns the Access to a tree.
func NewAccess(tree Tree) Access { return Access{tree} }

func (a Access) access() Tree { return a.hidden }

// TreeOf returns the Tree of a System or a View.
func TreeOf(v interface{ access() Tree }) Tree { return v.access() }
