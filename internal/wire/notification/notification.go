// Package notification reads what a server sends while a call runs: progress and logs.
package notification

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// Progress reads the params of a progress notification.
func Progress(params json.RawMessage) messages.Progress {
	return messages.Progress{
		Progress: number(params, "progress"), Total: number(params, "total"), Message: jsonrpc.GetString(params, "message"), Raw: params,
	}
}

// number also takes one that a server has put in quotes. Anything else is zero.
func number(params json.RawMessage, key string) float64 {
	n, _ := strconv.ParseFloat(strings.Trim(string(jsonrpc.Get(params, key)), `"`), 64)
	return n
}

// Severity ranks a log level from 0, the least severe. Anything else is -1.
func Severity(level string) int {
	return slices.Index([]string{"debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"}, level)
}

// Updated returns the params of the notification that a resource has changed.
func Updated(uri string) json.RawMessage { return jsonrpc.Set(nil, "uri", jsonrpc.Quote(uri)) }
