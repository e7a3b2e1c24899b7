package doctor

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/config"
)

// container examines a `docker run`. Its container is a child of the engine, so it
// ends only through its stdin, or a signal that the command passes on.
func container(s *config.Server) (findings []Finding) {
	engine := strings.TrimSuffix(filepath.Base(s.Command), ".exe")
	run := slices.Index(s.Args, "run")
	if s.Kind() != config.Stdio || engine != "docker" && engine != "podman" || run < 0 || slices.Contains(s.Args[:run], "compose") {
		return nil
	}
	flags := runFlags(s.Args[run+1:])
	on := func(names ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return flags[name] != "" && flags[name] != "false" })
	}
	check := func(wrong bool, level Level, text, mend string) {
		if wrong {
			findings = append(findings, Finding{Level: level, Text: "`" + engine + " run` " + text, Mend: mend})
		}
	}
	check(on("d", "detach"), Problem, "detaches, so its container would outlive us", "Remove -d from its args.")
	check(on("restart") && flags["restart"] != "no", Problem, "has a restart policy, so its container would outlive us", "Remove --restart: we restart it.")
	check(!on("i", "interactive"), Problem, "has no -i, so its container never sees our requests or their end, and would outlive us", "Add -i after run.")
	check(on("t", "tty"), Problem, "asks for a terminal, which garbles the protocol", "Remove -t from its args.")
	check(!on("rm"), Problem, "has no --rm, so each start leaves a container that outlives us", "Add --rm after run.")
	check(!on("init"), Warning, "has no --init, so a server that ignores the end of its input ignores SIGTERM too, and would outlive us", "Add --init after run.")
	return findings
}

// runFlags returns the flags before the image, by their names without dashes.
func runFlags(args []string) map[string]string {
	const shortSwitches = "ditPq"
	switches := []string{
		"detach", "interactive", "tty", "rm", "init", "privileged", "publish-all", "quiet", "read-only", "sig-proxy",
		"no-healthcheck", "oom-kill-disable", "disable-content-trust", "use-api-socket", "replace", "rmi",
	}
	flags := map[string]string{}
	for i := 0; i < len(args) && strings.HasPrefix(args[i], "-") && args[i] != "--"; i++ {
		name, value, joined := strings.Cut(strings.TrimLeft(args[i], "-"), "=")
		if !strings.HasPrefix(args[i], "--") {
			for len(name) > 1 && strings.Contains(shortSwitches, name[:1]) {
				flags[name[:1]], name = "true", name[1:]
			}
			joined = joined || len(name) > 1 // as in -p80:80
		}
		switch {
		case joined:
			flags[name] = value
		case slices.Contains(switches, name), len(name) == 1 && strings.Contains(shortSwitches, name):
			flags[name] = "true"
		case i+1 < len(args):
			i++
			flags[name] = args[i]
		}
	}
	return flags
}
