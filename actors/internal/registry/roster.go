package registry

import (
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog/pins"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
)

// A Roster is the profiles that the System should be running, by name. It is immutable,
// as are its profiles and their entries.
type Roster map[string]*Profile

// A Profile is one config, with each entry bound to its backend.
type Profile struct {
	Config  *config.Config
	Entries []*Entry
	// ByName has the index of the first entry of each name.
	ByName map[string]int
	Pins   *pins.Store
}

// An Entry is one profile's use of a server.
type Entry struct {
	Config  *config.Server
	Prefix  string
	Backend backend.Backend
	// Local is the server in this System that Backend leads to, or nil. It sends the
	// registry its offers.
	Local backend.Backend
	// Remote says that the server runs in another process.
	Remote bool
	// Initial stands until the server has listed, or has failed to.
	Initial backend.Offer
}

// Entry returns the entry of a server, or nil. p may be nil.
func (p *Profile) Entry(server string) *Entry {
	if p != nil {
		if i, ok := p.ByName[server]; ok {
			return p.Entries[i]
		}
	}
	return nil
}
