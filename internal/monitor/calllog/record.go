package calllog

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/monitor/outcome"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// These bound, in bytes, what a record holds while it waits.
const (
	maxArguments = 16 << 10
	maxText      = 4 << 10
)

// A Stamp says what wrote a line of the history. The call log's lines have none.
type Stamp struct {
	// Version is that of the format.
	Version int `json:"version,omitempty"`
	// Via is the way in: a verb, or a host's name for itself.
	Via string `json:"via,omitempty"`
}

// A Line is one finished call.
type Line struct {
	Stamp
	Time       time.Time `json:"time"`
	Profile    string    `json:"profile"`
	Token      string    `json:"token,omitempty"`
	Client     string    `json:"client"`
	ClientName string    `json:"clientName,omitempty"`
	Method     string    `json:"method"`
	Server     string    `json:"server,omitempty"`
	// Name is what the caller asked for, and Tool the server's own name for it, if it is a tool.
	Name          string          `json:"name,omitempty"`
	Millis        float64         `json:"durationMs"`
	Outcome       string          `json:"outcome"`
	Tool          string          `json:"tool,omitempty"`
	QueueMillis   float64         `json:"queueMs"`
	ServerMillis  float64         `json:"serverMs"`
	ResultBytes   int             `json:"resultBytes"`
	Cause         string          `json:"cause,omitempty"`
	Arguments     json.RawMessage `json:"arguments,omitempty"`
	ArgumentBytes int             `json:"argumentBytes,omitempty"`
	LostBefore    int64           `json:"lostBefore,omitempty"`
}

// An Event is a line about a server.
type Event struct {
	Stamp
	Time     time.Time `json:"time"`
	Profile  string    `json:"profile"`
	Event    string    `json:"event"`
	Server   string    `json:"server"`
	Instance string    `json:"instance,omitempty"`
	Tool     string    `json:"tool,omitempty"`
	Cause    string    `json:"cause,omitempty"`
}

// A record is a line, or else an event, whose secrets have yet to be hidden.
type record struct {
	// config is that of its profile. It may be nil.
	config *config.Config
	line   Line
	event  *Event
}

// newRecord runs on the caller's goroutine, so it only copies. It keeps none of the call's bytes.
func newRecord(call *backend.Call, end backend.Ending, withArguments bool) *record {
	req := &call.Request
	server, how := outcome.Of(end.Result, end.Err)
	r := &record{config: end.Config, line: Line{
		Time: end.Began, Profile: call.Profile, Token: call.Client.TokenName, Client: bounded(call.ClientKey()), ClientName: bounded(call.Client.Name),
		Method: string(req.Method), Server: bounded(server), Name: bounded(req.Name), Outcome: how.String(),
		Millis: millis(end.Took), QueueMillis: millis(call.Times.Queued), ServerMillis: millis(call.Times.AtServer),
		ResultBytes: len(end.Result.Raw), Cause: keepEnds(causeOf(end.Err), maxText),
	}}
	if req.Method == messages.CallTool && (call.Tool != nil || call.Frame != nil) {
		r.line.Tool = bounded(call.Name)
	}
	switch {
	case !withArguments:
	case len(req.Arguments) > maxArguments:
		r.line.ArgumentBytes = len(req.Arguments) // A part would be neither JSON nor safe to redact.
	default:
		r.line.Arguments = bytes.Clone(req.Arguments)
	}
	return r
}

// causeOf says why a call has no result. What a tool says of its own error is in its result.
func causeOf(err error) string {
	if err == nil {
		return ""
	}
	if e, ok := errors.AsType[*messages.Error](err); ok {
		return e.Cause
	}
	return err.Error()
}

func bounded(text string) string {
	if len(text) <= maxText {
		return text
	}
	return strings.Clone(text[:maxText])
}

func millis(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }
