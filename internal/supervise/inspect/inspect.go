// Package inspect lets a test of a server see what the supervision tree otherwise keeps
// to itself, so that the test need not start or reach the server in a way of its own.
package inspect

import (
	"encoding/json"

	"github.com/hermes-mcp/hermes-mcp/internal/process/proc"
	"github.com/hermes-mcp/hermes-mcp/transports"
)

// Hooks are called on the tree's goroutines, and must not block. Any may be nil.
type Hooks struct {
	// Connected gets each worker that has listed. The tree does not know of requests that
	// are sent on conn, so none of its limits or breakers applies. child is nil unless
	// the tree started a process.
	Connected func(conn *transports.Conn, child *proc.Child)
	// Received gets each message that a server sends.
	Received func(message json.RawMessage)
	// Warned gets each warning, also those that status shows only for a moment.
	Warned func(server, text, advice string)
	// LeaderFirst is [proc.Options.LeaderFirst] for every process.
	LeaderFirst bool
}
