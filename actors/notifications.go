package actors

import (
	"encoding/json"

	"github.com/rs/zerolog"
	"github.com/tidwall/gjson"

	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/notification"
	"github.com/hermes-mcp/hermes-mcp/transports"
)

const (
	logMessage      = "notifications/message"
	resourceUpdated = "notifications/resources/updated"

	maxLogChars = 2000
)

// notified carries a notification that only the server's actor can address.
type notified struct {
	quiet
	link    *link
	carrier transports.Exchange
	method  string
	params  json.RawMessage
}

// Notify implements [transports.Handler]. It runs on the connection's reader, and
// is where a flood stops, before it reaches a mailbox or the log.
func (l *link) Notify(carrier transports.Exchange, method string, params json.RawMessage) {
	switch method {
	case "notifications/tools/list_changed":
		l.markStale(toolLists)
	case "notifications/prompts/list_changed":
		l.markStale(promptLists)
	case "notifications/resources/list_changed":
		l.markStale(resourceLists)
	case logMessage:
		l.logMessage(params)
		fallthrough
	case resourceUpdated:
		if !l.relayed.Allow() {
			if !l.flooded.Swap(true) {
				l.Warn("it floods us with notifications; some are dropped", "Send fewer notifications: report a burst of changes once.")
			}
			return
		}
		l.server.send(notified{link: l, carrier: carrier, method: method, params: params})
	}
}

func (l *link) logMessage(params json.RawMessage) {
	fields := gjson.GetManyBytes(params, "level", "logger", "data")
	event := l.server.log.WithLevel(logLevelOf(fields[0].Str))
	if !event.Enabled() || !l.logged.Allow() {
		event.Discard()
		return
	}
	clean := func(text string) string {
		chars := []rune(printable.Text(l.server.redact(text)))
		return string(chars[:min(len(chars), maxLogChars)])
	}
	if logger := fields[1].Str; logger != "" {
		event = event.Str("logger", clean(logger))
	}
	event.Msg(clean(fields[2].String()))
}

func logLevelOf(level string) zerolog.Level {
	switch level {
	case "debug":
		return zerolog.DebugLevel
	case "warning":
		return zerolog.WarnLevel
	case "error", "critical", "alert", "emergency":
		return zerolog.ErrorLevel
	default:
		return zerolog.InfoLevel
	}
}

func (s *server) notified(m notified) {
	if m.method == resourceUpdated {
		s.updated(m.params)
		return
	}
	c := s.owner(m.link, m.carrier)
	if c != nil && c.caller.Log != nil && notification.Severity(gjson.GetBytes(m.params, "level").Str) >= notification.Severity(c.caller.LogLevel) {
		c.tell(note{log: true, params: s.redactor().JSON(m.params)})
	}
}
