package lifecycle

import (
	"cmp"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
)

// Rules are the settings of a Machine.
type Rules struct {
	// Policy has its defaults filled in. A negative value is off.
	config.Policy
	// Lazy leaves a server whose tools are cached idle until it is needed.
	Lazy bool
	// ListOnly stops a connection that was made only to read the lists.
	ListOnly bool
	// Recycles says that workers are processes, to which IdleTimeout, MaxLifetime and MaxMemory apply.
	Recycles bool
	// Standby says that callers have instances, so that a restart is no reason to start this one.
	Standby bool
	// Transparent says that one client has the server to itself, and decides how long to wait for it.
	Transparent bool
}

// A Role is the part that a server plays in its System.
type Role struct {
	// Gateway serves unrelated clients, and OneShot a program that runs once.
	Gateway, OneShot bool
	// Instance is one caller's copy of an unshared server.
	Instance bool
	// OnDemand is not started until it is needed.
	OnDemand bool
	// Transparent is an instance whose messages pass unchanged.
	Transparent bool
}

// RulesFor returns the rules of a resolved entry.
func RulesFor(entry *config.Server, role Role) Rules {
	r := Rules{Policy: entry.Policy, Lazy: entry.Lazy, Recycles: entry.Kind() == config.Stdio, Transparent: role.Transparent}
	if role.Gateway {
		// A gateway's clients each get an instance, so the shared one only lists.
		r.ListOnly = entry.Share == config.ShareClient && !role.Instance
		r.Standby = entry.Share.PerCaller() && !role.Instance
		if r.CountToolErrors == config.Unset {
			r.CountToolErrors = config.No
		}
	}
	if role.OneShot {
		r.ConnectRetries, r.ReconnectRetries, r.ParkInterval = config.Off, config.Off, config.Off
	}
	return r
}

// Slots returns how many of an entry's requests may be in flight at once.
func Slots(entry *config.Server) int {
	if entry.Parallel {
		return entry.Policy.MaxConcurrentCalls
	}
	return 1
}

// UnusedAt returns when an instance that has been idle since then is stopped. Unless the entry
// sets a time, one whose client is still connected is kept.
func UnusedAt(idleSince time.Time, policy *config.Policy) (at time.Time, evenIfConnected bool) {
	return After(idleSince, cmp.Or(policy.InstanceIdleTimeout, 30*time.Minute)), policy.InstanceIdleTimeout != 0
}
