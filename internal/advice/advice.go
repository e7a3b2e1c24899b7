// Package advice words what errors and warnings tell a person to do.
package advice

import (
	"strings"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/printable"
)

// Noise is the advice that goes with output that is not protocol, and with no other
// warning. It is how that fault is told from the rest in a server's status.
const Noise = "Write nothing but JSON-RPC messages to stdout or to an event stream. Send banners and logs to stderr."

// Command returns, in backticks, the line that applies verb to a profile's server.
// It can be pasted into a shell whatever the server is called.
func Command(verb, profile, server string) string {
	words := []string{"hermes-mcp", verb}
	if profile != "" && profile != config.DefaultProfile {
		words = append(words, "--profile", shellWord(profile))
	}
	switch {
	case !strings.HasPrefix(server, "-"):
		words = append(words, shellWord(server))
	case verb != "test": // It would take the name for a program, so it tests them all.
		words = append(words, "--", shellWord(server))
	}
	return "`" + strings.Join(words, " ") + "`"
}

func shellWord(s string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./@:"
	if s != "" && strings.Trim(s, plain) == "" {
		return s
	}
	return "'" + strings.ReplaceAll(printable.Line(s), "'", `'\''`) + "'"
}
