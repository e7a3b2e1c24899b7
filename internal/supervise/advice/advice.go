// Package advice words what errors and warnings tell a person to do.
package advice

import (
	"strings"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
)

// Noise is the advice that goes with output that is not protocol, and with no other
// warning. It is how that fault is told from the rest in a server's status.
const Noise = "Write nothing but JSON-RPC messages to stdout or to an event stream. Send banners and logs to stderr."

// StrayQuestion is the advice that goes with a question that belongs to no one caller.
const StrayQuestion = "Ask only while serving a request, and over HTTP on that request's stream."

// OldEntryKept starts a status's Replacing when a replacement has failed, and is not under way.
const OldEntryKept = "its new entry cannot start, so the old one is still running: "

// Check says what to look at when a server fails and nothing tells why.
func Check(local bool) string {
	if local {
		return "Check its command, args and env."
	}
	return "Check its url, and that the server is running there."
}

// Command returns, in backticks, the line that applies verb to a profile's server.
// It can be pasted into a shell whatever the server is called.
func Command(verb, profile, server string) string {
	switch {
	case !strings.HasPrefix(server, "-"):
		return line(verb, profile, ShellWord(server))
	case verb == "test": // It would take the name for a program, so it tests them all.
		return line(verb, profile)
	default:
		return line(verb, profile, "--", ShellWord(server))
	}
}

// Action names the way to apply a verb to an entry's server: login, logout, restart or approve.
// The command cannot see an entry that was built in code, so its host is told which method to call.
func Action(verb, profile string, entry *config.Server) string {
	if entry.Source != "" {
		return Command(verb, profile, entry.Name)
	}
	return map[string]string{
		"login": "View.Login", "logout": "View.Logout", "restart": "View.Restart", "approve": "View.ToolChanges and View.PinTools",
	}[verb]
}

// Do is Action as the start of a sentence.
func Do(verb, profile string, entry *config.Server) string {
	if entry.Source != "" {
		return "Run " + Action(verb, profile, entry)
	}
	return "Call " + Action(verb, profile, entry)
}

// Verb is Command for a verb that takes no server.
func Verb(verb, profile string) string { return line(verb, profile) }

func line(verb, profile string, args ...string) string {
	words := []string{"hermes-mcp", verb}
	if profile != "" && profile != config.DefaultProfile {
		words = append(words, "--profile", ShellWord(profile))
	}
	return "`" + strings.Join(append(words, args...), " ") + "`"
}

// ShellWord quotes s, if it must be, so that a shell takes it as one word.
func ShellWord(s string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./@:"
	if s != "" && strings.Trim(s, plain) == "" {
		return s
	}
	return "'" + strings.ReplaceAll(printable.Line(s), "'", `'\''`) + "'"
}

// InFile returns " in FILE" for an entry that was read from a file, and otherwise nothing.
func InFile(entry *config.Server) string {
	if entry.Source == "" {
		return ""
	}
	return " in " + entry.Source
}
