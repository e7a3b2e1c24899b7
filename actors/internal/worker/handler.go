package worker

import (
	"encoding/json"
	"fmt"

	"github.com/rs/zerolog"
	"golang.org/x/time/rate"

	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
	"github.com/hermes-mcp/hermes-mcp/transports"
)

const maxLogChars = 2000

// A handler takes what a server sends unasked, on the goroutine that read it. The
// connection slows a server that floods it, so all of that can be passed on.
type handler struct {
	*Worker
	closed chan<- error
	// logLimit bounds what reaches our own log.
	logLimit *rate.Limiter
}

func (h handler) Warn(text, advice string) { h.Warnings.Add(text, advice) }

func (h handler) Closed(err error) {
	select {
	case h.closed <- err:
	default: // A connection that a fallback replaced has ended too.
	}
}

func (h handler) Ask(carrier transports.Exchange, q *transports.Question) {
	if q.Method == messages.ListRoots && !q.OfCall() {
		h.answerRoots(q)
		return
	}
	h.Supervisor.Send(Asked{h.report(), carrier, q})
}

func (h handler) Notify(carrier transports.Exchange, method string, params json.RawMessage) {
	switch method {
	case "notifications/tools/list_changed":
		h.Lists.markStale(toolList)
	case "notifications/prompts/list_changed":
		h.Lists.markStale(promptList)
	case "notifications/resources/list_changed":
		h.Lists.markStale(resourceLists)
	case "notifications/resources/updated":
		h.Supervisor.Send(Updated{h.report(), params})
	case "notifications/message":
		h.log(params)
		h.Supervisor.Send(Logged{h.report(), carrier, params})
	default:
		h.Supervisor.Send(Notified{h.report(), carrier, method, params})
	}
}

func (h handler) log(params json.RawMessage) {
	event := h.Log.WithLevel(logLevel(jsonrpc.GetString(params, "level")))
	if !event.Enabled() || !h.logLimit.Allow() {
		event.Discard()
		return
	}
	clean := func(text string) string { return fmt.Sprintf("%.*s", maxLogChars, printable.Text(h.Spec.Redact(text))) }
	if logger := jsonrpc.GetString(params, "logger"); logger != "" {
		event = event.Str("logger", clean(logger))
	}
	data := jsonrpc.Get(params, "data")
	text, isString := jsonrpc.String(data)
	if !isString {
		text = string(data)
	}
	event.Msg(clean(text))
}

func logLevel(level string) zerolog.Level {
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
