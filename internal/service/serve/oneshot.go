package serve

import (
	"context"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/internal/service/control"
	"github.com/hermes-mcp/hermes-mcp/internal/service/remote"
	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
)

// serveOneShot serves a verb that runs once, in dir. Each request counts in replies
// until it is answered.
func serveOneShot(ctx context.Context, c *control.Conn, view *actors.View, dir string, replies *task.Group) {
	if c.Reply(control.Reply{}) != nil {
		return
	}
	remote.Lend(ctx, c, view, dir, func() (done func()) {
		replies.Add()
		return replies.Done
	})
}
