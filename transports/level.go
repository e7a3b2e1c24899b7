package transports

import (
	"context"
	"sync"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/notification"
)

// levelWait is how long calls wait for a server to confirm a new log level.
const levelWait = time.Second

// logLevel is the log level of a legacy connection. Servers handle requests
// concurrently, so calls are held while it changes, or their first logs are lost.
type logLevel struct {
	conn *Conn

	mu       sync.Mutex
	wanted   string
	changing bool
	held     []*call
}

// hold keeps a call back if the level is changing, and reports whether it did.
func (l *logLevel) hold(cl *call) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.changing {
		l.held = append(l.held, cl)
	}
	return l.changing
}

// lower starts a change to level, if that lets more through than the present one.
func (l *logLevel) lower(level string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	severity := notification.Severity(level)
	if severity < 0 || l.wanted != "" && severity >= notification.Severity(l.wanted) {
		return
	}
	l.wanted = level
	if !l.changing && l.conn.advertises("logging") {
		l.changing = true
		l.conn.tasks.Go(l.change)
	}
}

// change sets the wanted level, and then sends the held calls in order.
func (l *logLevel) change() {
	for set := ""; ; {
		l.mu.Lock()
		wanted, held := l.wanted, l.held
		if wanted == set {
			l.held, l.changing = nil, len(held) > 0
		}
		l.mu.Unlock()

		switch {
		case wanted != set:
			ctx, cancel := context.WithTimeout(l.conn.ctx, levelWait)
			// A server that refuses only costs the caller its logs.
			_, _ = l.conn.roundTrip(ctx, methodSetLevel, jsonrpc.Set(nil, "level", jsonrpc.Quote(wanted)))
			cancel()
			set = wanted
		case len(held) == 0:
			return
		default:
			for _, cl := range held {
				l.conn.transport.send(cl)
			}
		}
	}
}
