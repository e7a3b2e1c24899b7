package transports

import (
	"context"
	"encoding/json"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/extension"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/revision"
)

const (
	// discoverWait is how long a legacy connection has to answer server/discover, which many
	// servers ignore. It then has aliveWait to show that it has survived the question.
	discoverWait, aliveWait = 100 * time.Millisecond, 2 * time.Second
)

// Reconsider finds out whether a server that has shaken hands in the newest legacy revision
// offers more in the modern one. It is for a first connection that has answered its lists: a
// server that is sent server/discover before anything else may hang or exit.
//
// If it reports true, the Conn should be replaced by one with that Memory. That is also so
// for a server that has not survived the question, which is then never asked again.
func (c *Conn) Reconsider(ctx context.Context) (Memory, bool) {
	info := c.Info()
	if c.redial == nil || info.Memory.mode != modeInitialize || info.Memory.hello != (hello{}) || info.Revision != revision.LatestLegacy {
		return info.Memory, false
	}
	// The go-sdk declares the same in both revisions, and takes the question for a change of
	// revision: it would send this session no more notifications or questions.
	if c.server.InProcess != nil && !extension.ModernOnly(info.Capabilities) {
		return info.Memory, false
	}
	ctx, cancel := context.WithTimeout(ctx, aliveWait)
	defer cancel()
	modern, err := c.discoverModern(ctx)
	_, refused := rpcCode(err)
	// An SDK may hold a process to the era of its handshake, and declare the same in both.
	if err == nil && offersMore(modern, info.Capabilities) || refused && info.Transport == config.Stdio && extension.ModernOnly(info.Capabilities) {
		info.Memory.mode = modeDiscover
		return info.Memory, true
	}
	return info.Memory, !answered(err) && info.Transport == config.Stdio
}

// discoverModern returns the server's capabilities in the modern revision. A stdio server that
// ignores the question, and lives, has none.
func (c *Conn) discoverModern(ctx context.Context) (json.RawMessage, error) {
	if c.Info().Transport != config.Stdio {
		other, err := c.redial(ctx) // A request with no session troubles none.
		if err != nil {
			return nil, err
		}
		defer other.Close()
		return other.Info().Capabilities, nil
	}
	modern, w := encoder{modern: true, capabilities: c.encoder.capabilities}, make(waiter, 1)
	id := c.pending.newID()
	c.start(&call{id: id, method: methodDiscover, ex: w, frame: modern.own(id, methodDiscover, nil)}, nil)
	defer c.Forget(id)
	var out outcome
	select {
	case out = <-w:
	case <-time.After(discoverWait):
		// A server that was merely slow answers the question before the probe.
		if err := c.Probe(ctx); len(w) == 0 {
			return nil, err
		}
		out = <-w
	}
	if out.err == nil {
		if _, err := discoveredRevision(c, out.result); err != nil {
			return nil, nil
		}
	}
	return jsonrpc.Get(out.result, "capabilities"), out.err
}

func offersMore(modern, legacy json.RawMessage) bool {
	for id := range jsonrpc.Members(jsonrpc.Get(modern, "extensions")) {
		if id != extension.Files && !extension.Declares(legacy, id) {
			return true
		}
	}
	return extension.ModernOnly(modern)
}
