package backend

import (
	"context"
	"encoding/json"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/budget"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/transparent"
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
	// OnDemand leaves the server idle until a request or [Tree.Start] needs it.
	OnDemand bool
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
	// Start starts the servers and instances that the call's caller would list, if they have
	// not been needed before, and reports whether there were any. The call's Server narrows
	// that to one. A caller with roots and no Ask is asked at a later request.
	Start(context.Context, *Call) bool
	// Catalog returns what a profile offers a caller, with the lists of its own instances.
	Catalog(profile string, caller *messages.Caller) *messages.Catalog
	// OfferTo is Offer for the call's Entry and caller, with the name of its instance.
	OfferTo(*Call) (offer Offer, instance string)
	// RootsChanged has a caller asked for its roots at its next request.
	RootsChanged(profile, callerID string)
	// Transparent reports whether a client that works in dir can have a transparent session
	// with an entry's server.
	Transparent(k Key, dir string) (Transparent, bool)
	// Open makes the instance of the call's Session, which starts unless it is lazy.
	Open(context.Context, *Call) error
	// Style is how tools and prompts are named.
	Style() catalog.Style
	// Budget counts what waits for the clients of this process, however they reach it.
	Budget() *budget.Budget
	// Observe adds an observer of every profile's calls, until stop is called.
	Observe(Observer) (stop func())
	// Refused tells the observers of a call that was refused before it came to Do.
	Refused(*Call, error)
	// Recent describes an entry's server, or the instance of that name, beyond its status.
	Recent(k Key, instance string, stderrLines int) Recent
	// HistoryFile returns the file of a profile's history, or "" if none is kept.
	HistoryFile(profile string) string
	// GaveUp tells the observers of a call that its caller has not made, since its server is down.
	GaveUp(*Call, error)
}

// Recent is what a server offers, and what it has done lately. One that runs in another
// process has only its Tools. It is for the operator, and holds what other profiles have caused.
type Recent struct {
	// Tools must not be modified.
	Tools  []messages.Tool
	Events []messages.Event
	Stderr []string
}

// Transparent is what a transparent session needs of its entry.
type Transparent struct {
	Entry *config.Server
	// Allows is nil unless the entry filters its tools, and Cache unless it is lazy.
	Allows func(tool string) bool
	Cache  transparent.Cache
}

// Access lets this module's packages reach the Tree behind an exported type that
// embeds it. It adds nothing to that type's API.
type Access struct{ hidden Tree }

// NewAccess returns the Access to a tree.
func NewAccess(tree Tree) Access { return Access{tree} }

func (a Access) access() Tree { return a.hidden }

// TreeOf returns the Tree of a System or a View.
func TreeOf(v interface{ access() Tree }) Tree { return v.access() }
