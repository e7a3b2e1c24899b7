//go:build unix

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv/jsontest"
)

// output runs a verb, and returns both of its streams and then its exit status.
func (d *testHome) output(env string, args ...string) string {
	cmd := d.command(args...)
	cmd.Env = append(cmd.Env, "HOME="+d.home, env)
	printed, _ := cmd.CombinedOutput()
	return fmt.Sprintf("%sexit %d", printed, cmd.ProcessState.ExitCode())
}

func TestNoSecondCopyIsStartedToListOrDiagnose(t *testing.T) {
	for _, share := range []string{"all", "project", "client"} {
		for _, verb := range []string{"connect", "serve"} {
			t.Run(share+" in "+verb, func(t *testing.T) {
				d := newTestHome(t, `env: {N: "${FLAVOUR:-plain}"}, share: `+share)
				cmd := d.command(verb)
				cmd.Dir = t.TempDir() // Another project than ours.
				e := d.open(cmd)
				e.reply()
				d.equal("the counter", e.call("a__counter", "{}"), "1")
				started := d.events(faults.Started)

				for _, env := range []string{"FLAVOUR=", "FLAVOUR=mine"} {
					d.expect(d.output(env, "list"), "enabled", "exit 0")
					d.expect(d.output(env, "tools"), "counter()", "exit 0")
					d.expect(d.output(env, "test"), "a: ok in the ", " gateway (pid ", "counter, ", "exit 0")
					d.expect(d.output(env, "doctor"), "a: ok", "exit 0")
					d.expect(d.output(env, "test", "--strict"), "--strict must watch it start and stop", "hermes-mcp stop", "exit 1")
				}
				d.expect(d.output("FLAVOUR=mine", "tools"), "reads the entry otherwise")
				d.equal("processes started", d.events(faults.Started), started)
				d.equal("the counter", e.call("a__counter", "{}"), "2")
			})
		}
	}
}

func TestTestIsOfTheEntryThatWasJustSaved(t *testing.T) {
	d := newTestHome(t, "backoff_initial: 0.01")
	d.connect("", "a").call("counter", "{}")
	d.write("other.json", `{"tools": ["echo"]}`)
	d.write("config.yaml", strings.Replace(d.read("config.yaml"), "script.json", "other.json", 1))
	printed, err := d.command("test", "--json").Output()
	d.must(err)
	d.equal("the tools", jsontest.Parse(printed).Get("0.tools.#").Int(), int64(1))

	// The gateway goes on with the old entry, which works.
	working := d.read("config.yaml")
	d.write("config.yaml", strings.Replace(working, "fake", "no-such-program", 1))
	d.expect(d.output("N=", "test"), "a: failed", "the old one is still running", "no-such-program", "exit 1")

	d.write("broken.json", `{"faults": ["crash:text=\"no database\""]}`)
	d.write("config.yaml", strings.Replace(working, "other.json", "broken.json", 1))
	d.expect(d.output("N=", "test"), "a: failed", "no database", "exit 1")
}

func TestAServerThatTheGatewayHasParkedIsNotOK(t *testing.T) {
	d := newTestHome(t, "")
	dir := filepath.Join(d.home, "later")
	d.write("config.yaml", fmt.Sprintf("mcp_servers: {a: {command: fake, cwd: %q}}", dir))
	e := d.connect("")
	e.ask("tools/list", "{}")
	d.must(os.Mkdir(dir, 0o700))
	for _, verb := range []string{"test", "doctor"} {
		d.expect(d.output("N=", verb), "a: failed", "it works now, but the background gateway", "hermes-mcp restart a", "exit 1")
	}
	d.must(d.command("restart", "a").Run())
	d.expect(d.output("N=", "test"), "a: ok in the background gateway", "exit 0")
}
