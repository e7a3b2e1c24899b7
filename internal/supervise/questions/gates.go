package questions

import (
	"sync"

	"github.com/rs/zerolog"
)

// Gates has a server's [Gate] for each profile, so that none spends another's quota. It is
// safe for concurrent use.
type Gates struct {
	log       func(profile string) zerolog.Logger
	byProfile sync.Map
}

// NewGates returns Gates that each log to their profile's logger.
func NewGates(log func(profile string) zerolog.Logger) *Gates { return &Gates{log: log} }

// For returns a profile's Gate.
func (gs *Gates) For(profile string) *Gate {
	gate, ok := gs.byProfile.Load(profile)
	if !ok {
		gate, _ = gs.byProfile.LoadOrStore(profile, NewGate(gs.log(profile)))
	}
	return gate.(*Gate)
}

// Forget drops the Gate of a profile that no longer uses the server.
func (gs *Gates) Forget(profile string) { gs.byProfile.Delete(profile) }
