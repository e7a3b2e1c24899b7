package transports

import (
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
)

// A server may send chatterBurst notifications and lines of noise at once, and
// then chatterRate a second. Reading faster would let one flood take two cores,
// the server's and ours, from the calls of all the others.
const (
	chatterBurst = 2000
	chatterRate  = 10_000
	// shortestPause makes the pauses few, and so the times that a flood resumes.
	shortestPause = 20 * time.Millisecond
)

// pace counts something that answers no call, and holds up a reader that is past
// the rate. Nothing is lost: the server waits for room to write.
func (c *Conn) pace() {
	if ahead := c.chatter.Reserve().Delay(); ahead >= shortestPause {
		wait.Sleep(c.ctx, ahead)
	}
}
