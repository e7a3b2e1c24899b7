package backend

import (
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// An Observer is told of the end of each tool call, prompt, resource read and completion,
// transparent ones too. That is once, on the node where the call was made, and on its
// caller's goroutine. It must not block, change the call, or keep any of its bytes.
type Observer func(*Call, Ending)

// An Ending is how a call ended.
type Ending struct {
	// Config is that of the call's profile, or nil if there is no such profile.
	Config *config.Config
	// Began is when the call was made. Took includes every round of input, and waits for a person.
	Began  time.Time
	Took   time.Duration
	Result messages.Result
	Err    error
}

// Times says where a call's time went, in all its rounds of input.
type Times struct {
	// Queued is the wait for its turn, and for the server to start.
	Queued time.Duration `json:"queued,omitempty"`
	// AtServer runs from when it was sent until it ended.
	AtServer time.Duration `json:"atServer,omitempty"`
}

// Add adds the times of a further round or attempt.
func (t *Times) Add(more Times) {
	t.Queued += more.Queued
	t.AtServer += more.AtServer
}
