// Package notification reads what a server sends while a call runs: progress and logs.
package notification

import (
	"encoding/json"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/hermes-mcp/hermes-mcp/messages"
)

// Progress reads the params of a progress notification.
func Progress(params json.RawMessage) messages.Progress {
	fields := gjson.GetManyBytes(params, "progress", "total", "message")
	return messages.Progress{Progress: fields[0].Float(), Total: fields[1].Float(), Message: fields[2].Str, Raw: params}
}

// Severity ranks a log level from 0, the least severe. Anything else is -1.
func Severity(level string) int {
	return slices.Index([]string{"debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"}, level)
}
