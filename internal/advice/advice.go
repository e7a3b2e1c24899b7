// Package advice words the commands that errors tell a person to run.
package advice

import (
	"strings"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/printable"
)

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
