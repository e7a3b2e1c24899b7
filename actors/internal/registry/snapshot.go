package registry

import (
	"errors"
	"sync"

	"github.com/hermes-mcp/hermes-mcp/internal/catalog"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// ErrUnlisted says that a name may yet turn up, once its server has connected.
var ErrUnlisted = errors.New("the server has not listed yet")

// A Snapshot is what every profile offers at one moment. It is immutable, so callers
// resolve names in it without a message or a lock.
type Snapshot struct {
	Profiles map[string]*ProfileState
	// Changed is closed when there is a newer snapshot.
	Changed chan struct{}
}

// A ProfileState is one profile's part of a snapshot.
type ProfileState struct {
	*Profile
	Servers []*ServerState // one for each entry
	Index   *catalog.Index
	// OnDemand are the local servers that have instances, or have yet to be needed.
	OnDemand []*ServerState

	views sync.Map // those that [ProfileState.SeenBy] has made
}

// A ServerState is one entry, with what its server offers through that entry's filters.
type ServerState struct {
	*Entry
	// Offer lags behind Latest while an untrusted server's tools are compared with their pins.
	Offer, Latest backend.Offer
	// Unapproved are the tools that differ from their pins.
	Unapproved []messages.Withheld
	Section    *catalog.Section

	// Instance is whose state this is. That of the shared actor has the others, and unstarted
	// with its own lists for a caller that has none yet, unless the server is shared by all.
	Instance  InstanceKey
	Instances map[InstanceKey]*ServerState
	unstarted *ServerState
}

// Server returns the state of a server, or nil. p may be nil.
func (p *ProfileState) Server(name string) *ServerState {
	if p != nil {
		if i, ok := p.ByName[name]; ok {
			return p.Servers[i]
		}
	}
	return nil
}

// Find returns the state of a server, or says that there is none.
func (s *Snapshot) Find(profile, server string) (*ServerState, error) {
	p := s.Profiles[profile]
	if found := p.Server(server); found != nil {
		return found, nil
	}
	if p == nil {
		return nil, UnknownProfile(profile)
	}
	return nil, p.UnknownServer(server)
}

// A Route is where a request goes.
type Route struct {
	Profile *ProfileState
	Server  *ServerState
	catalog.Target
}

// Resolve finds a request's route. With [ErrUnlisted] it has the server, which should be
// woken. woken is the entry that has been, or nil: a name that it lacks is really missing.
func (s *Snapshot) Resolve(profile string, req *messages.Request, viewer Viewer, woken *Entry) (Route, error) {
	p := s.Profiles[profile]
	if p == nil {
		return Route{}, UnknownProfile(profile)
	}
	p = p.SeenBy(viewer)
	r := Route{Profile: p}
	name, found := req.Server, false
	if name == "" {
		r.Target, found = p.lookUp(req)
		name = r.Target.Server
	}
	if name == "" {
		name, _ = p.Index.Owner(req.Name)
	}
	r.Server = p.Server(name)
	switch {
	case name == "":
		return r, p.unknownName(nil, req)
	case r.Server == nil:
		return r, p.UnknownServer(name)
	case req.Server != "":
		r.Target, found = r.Server.lookUp(req)
	}
	switch offer := r.Server.Offer; {
	case found:
		return r, nil
	case woken != r.Server.Entry && (!offer.Listed() || offer.Starting || offer.Deferred):
		return r, ErrUnlisted
	default:
		return r, p.unknownName(r.Server, req)
	}
}

// lookUp finds a tool or a prompt by its name in the catalog.
func (p *ProfileState) lookUp(req *messages.Request) (catalog.Target, bool) {
	if req.Method == messages.GetPrompt {
		return p.Index.Prompt(req.Name)
	}
	return p.Index.Tool(req.Name)
}

// lookUp finds what a request asks of this server, by the server's own name.
func (s *ServerState) lookUp(req *messages.Request) (target catalog.Target, found bool) {
	target.Server = s.Config.Name
	switch req.Method {
	case messages.CallTool:
		target.Tool, found = s.Section.Tool(req.Name)
	case messages.GetPrompt:
		target.Prompt, found = s.Section.Prompt(req.Name)
	case messages.ReadResource:
		found = s.Offer.Listing.Can("resources")
	default:
		// The first revision had completion, and no capability for it.
		found = s.Offer.Listing != nil
	}
	return target, found
}
