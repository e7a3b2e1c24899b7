package doctor

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/configfile/dotenv"
	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
)

// This file finds what works under an editor and connects in a gateway, and still goes wrong there.

const leaveToEditor = "leave it in the editor and run `hermes-mcp setup`"

var filesystemServer = lazy.Regexp(`(^|[/\\-])server-filesystem(@[^/\\]*|\.cmd|[/\\]dist[/\\]index\.js)?$`)

// withoutRoots knows the reference file server, which with no argument after its name works from its client's roots.
func withoutRoots(s *config.Server) []Finding {
	words := append([]string{s.Command}, s.Args...)
	if s.Kind() != config.Stdio || s.Share.PerCaller() || len(s.Roots) > 0 || !filesystemServer().MatchString(words[len(words)-1]) {
		return nil
	}
	return []Finding{{
		Level: Problem, Text: "it names no directory, and a shared server is not told an editor's roots, so it will deny every read",
		Mend: "Add directories to its args or its roots, set share: client, or " + leaveToEditor + ".",
	}}
}

// storedOtherwise finds the variables that an entry has from .env while this shell has another
// value, as when each project sets its own. It shows no value.
func storedOtherwise(s *config.Server, stored []dotenv.Variable, getenv func(string) string) (findings []Finding) {
	texts := slices.Concat([]string{s.URL}, s.Args, slices.Collect(maps.Values(s.Env)), slices.Collect(maps.Values(s.Headers)))
	values := map[string]string{}
	for _, v := range stored {
		values[v.Name] = v.Value
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		value, here := values[name], getenv(name)
		if value != "" && here != "" && here != value && slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(text, value) }) {
			findings = append(findings, Finding{
				Level: Warning, Text: "it gets the " + name + " of .env in every project, and this shell has another",
				Mend: "If each project has its own, use env_file with share: project, or " + leaveToEditor + ".",
			})
		}
	}
	return findings
}

// slowToStart finds a server that is missing from the first list of a gateway that has not cached it.
func slowToStart(took, startupWait time.Duration) []Finding {
	if startupWait < 0 || took <= startupWait {
		return nil
	}
	return []Finding{{
		Level: Warning,
		Text:  fmt.Sprintf("it took %v to start, and a list of all servers waits %v; an editor that lists only once, as Codex does, may miss its tools", took.Round(100*time.Millisecond), startupWait),
		Mend:  "Raise mcp.gateway.startup_wait, or give the editor `hermes-mcp connect SERVER`.",
	}}
}
