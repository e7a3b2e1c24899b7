package transports

import (
	"context"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/notification"
)

// levelWait is how long calls wait for a server to confirm a new log level.
const levelWait = time.Second

// logLevel is the log level of a legacy connection. Servers handle requests
// concurrently, so calls are held while it changes, or their first logs are lost.
type logLevel struct {
	wanted   string
	changing bool
	held     []*call
}

func (l *logLevel) hold(cl *call) bool {
	if l.changing {
		l.held = append(l.held, cl)
	}
	return l.changing
}

func (c *Conn) lowerLevel(level string) {
	c.mu.Lock()
	severity := notification.Severity(level)
	lower := severity >= 0 && (c.level.wanted == "" || severity < notification.Severity(c.level.wanted))
	if lower {
		c.level.wanted = level
	}
	begin := lower && !c.level.changing && c.can("logging")
	c.level.changing = c.level.changing || begin
	c.mu.Unlock()
	if begin {
		c.tasks.Go(c.changeLevel)
	}
}

// changeLevel sets the wanted level, and then sends the held calls in order.
func (c *Conn) changeLevel() {
	for set := ""; ; {
		c.mu.Lock()
		wanted, held := c.level.wanted, c.level.held
		if wanted == set {
			c.level.held, c.level.changing = nil, len(held) > 0
		}
		c.mu.Unlock()

		switch {
		case wanted != set:
			ctx, cancel := context.WithTimeout(c.ctx, levelWait)
			// A server that refuses only costs the caller its logs.
			_, _ = c.roundTrip(ctx, methodSetLevel, jsonrpc.Set(nil, "level", jsonrpc.Quote(wanted)))
			cancel()
			set = wanted
		case len(held) == 0:
			return
		default:
			for _, cl := range held {
				c.link.send(cl)
			}
		}
	}
}
