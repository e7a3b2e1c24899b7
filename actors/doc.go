// Package actors keeps MCP servers alive and their tools callable. [Start]
// builds a supervision tree from a config, and the [System] that it returns is
// the whole API that a host needs.
//
//	root             restarts any child that panics
//	├── reaper       process groups, and the watchdog that outlives us
//	├── registry     names → tools, published as immutable snapshots
//	└── server       one each: the call queue and the lifecycle policy
//	    └── connection   one process or HTTP session
//
// Every call ends exactly once, with a result or a [*messages.Error], and one
// that may have reached its tool is never sent again.
package actors
