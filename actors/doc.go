// Package actors keeps MCP servers alive and their tools callable. [Start]
// builds a supervision tree from a config, and the [System] that it returns is
// the whole API that a host needs.
//
//	root             restarts any child that panics
//	├── reaper       process groups, and the watchdog that outlives us
//	├── registry     is sent each server's lists; publishes immutable snapshots
//	└── server       one each: the call queue and the lifecycle policy
//	    └── worker   one process or HTTP session, and the goroutines that serve it
//
// Every call ends exactly once, with a result or a [*messages.Error], and one
// that may have had an effect is never sent again.
//
// A System embeds the [View] of its first profile, so the methods for daily use
// are listed under that type: [View.Tools] and [View.Call] to begin with,
// [View.Do] for resources and prompts, and [View.Status] and [View.Events] for
// what the servers are doing. A host that is made of actors sends to [System.PID].
package actors
