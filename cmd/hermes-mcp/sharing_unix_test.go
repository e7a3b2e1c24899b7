//go:build unix

package main

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/internal/service/control"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv/jsontest"
)

// recordedEnvironment lets the background gateway find the test's programs.
func recordedEnvironment(path string) string {
	return fmt.Sprintf("[mcp.environment]\nPATH = %q\nGORACE = 'atexit_sleep_ms=0'\nGOCOVERDIR = %q\n", path, os.Getenv("GOCOVERDIR"))
}

func TestSharingScripts(t *testing.T) {
	params := scripts(t, "sharing")
	setup := params.Setup
	params.Setup = func(e *testscript.Env) error {
		e.Defer(func() { stopGateways(e.WorkDir) })
		if err := os.WriteFile(filepath.Join(e.WorkDir, "mcp.toml"), []byte(recordedEnvironment(e.Getenv("PATH"))), 0o600); err != nil {
			return err
		}
		return setup(e)
	}
	// until PATTERN ARGS... runs hermes-mcp until its output matches.
	params.Cmds["until"] = func(ts *testscript.TestScript, _ bool, args []string) {
		scriptPoll(ts, args[0], func() bool {
			out, _ := scriptProcess(ts, args[1:]).CombinedOutput()
			return strings.Contains(string(out), args[0])
		})
	}
	testscript.Run(t, params)
}

func TestTenAtOnceStartOneGateway(t *testing.T) {
	d := newTestHome(t, "")
	var editors []*editor
	for range 10 {
		editors = append(editors, d.open(d.command("connect", "a")))
	}
	for i, e := range editors {
		e.reply()
		d.equal("the counter", e.call("counter", "{}"), fmt.Sprint(i+1))
	}
	d.equal("clients of each gateway", d.status().Get("#.clients").Raw, "[10]")
	log, err := d.command("logs").Output()
	d.must(err)
	d.equal("gateways started", strings.Count(string(log), "has started"), 1)
	d.equal("servers started", d.events(faults.Started), 1)
}

func TestConnectOutlivesAGatewayKilledUnderACall(t *testing.T) {
	d := newTestHome(t, "")
	e := d.connect("")
	e.ask("logging/setLevel", `{"level":"debug"}`)
	d.equal("subscribing", e.ask("resources/subscribe", `{"uri":"faults://note"}`).Get("result").Raw, "{}")
	e.send("tools/call", `{"name":"a__effect","arguments":{"ms":600000}}`)
	d.await("the effect", func() bool { return d.events(faults.Effect) == 1 })
	// The gateway of this test's own home.
	pid := int(d.status().Get("0.pid").Int())
	if pid <= 1 {
		t.Fatal("there is no gateway")
	}
	d.must(syscall.Kill(pid, syscall.SIGKILL))

	d.expect(e.reply().Raw, `"isError":true`, "outcome unknown", "not safe")
	e.until("notifications/tools/list_changed")
	e.until("notifications/resources/updated")
	e.send("tools/call", `{"name":"a__log","arguments":{"level":"debug","text":"still heard"}}`)
	e.until("still heard")
	e.reply()
	d.await("the subscription", func() bool {
		ledger, _ := os.ReadFile(d.ledger)
		return strings.Count(string(ledger), "resources/subscribe") > 1
	})
	e.send("tools/call", `{"name":"a__touch"}`)
	e.until("notifications/resources/updated")
	d.equal("effects", d.events(faults.Effect), 1)
	d.equal("gateways", d.status().Get("#").Int(), int64(1))
}

func TestStopLastsUntilTheClientAsksForSomething(t *testing.T) {
	d := newTestHome(t, "")
	e := d.connect("", "a")
	e.send("tools/call", `{"name":"effect","arguments":{"ms":300}}`)
	d.await("the effect", func() bool { return d.events(faults.Effect) == 1 })
	gateway, _ := d.pids()
	d.must(d.command("stop").Run())
	d.equal("the gateway runs after stop", running(gateway), false)
	d.expect(e.reply().Raw, "done")
	d.equal("a ping", e.ask("ping", "{}").Get("result").Raw, "{}")
	d.equal("gateways", d.status().Raw, "[]")
	d.equal("the counter of a new server", e.call("counter", "{}"), "1")
}

func TestTheGatewayTakesNothingFromItsEditor(t *testing.T) {
	d := newTestHome(t, `pass_env: [EDITOR_ONLY]`)
	cmd := d.command("connect", "a")
	cmd.Dir = t.TempDir()
	cmd.Env = append(cmd.Env, "EDITOR_ONLY=1", "DISPLAY=:7", "HERMES_MCP_SPAWN_OUTER=1")
	r, w, err := os.Pipe()
	d.must(err)
	defer r.Close()
	cmd.ExtraFiles = []*os.File{w}
	e := d.open(cmd)
	d.must(w.Close())
	e.reply()
	for _, name := range []string{"EDITOR_ONLY", "DISPLAY", "HERMES_MCP_SPAWN_OUTER"} {
		d.equal(name, e.call("env", fmt.Sprintf(`{"name":%q}`, name)), "value=")
	}
	d.expect(e.call("cwd", "{}"), filepath.Join("hermes-mcp", "work"))
	pid := int(d.status().Get("0.pid").Int())
	group, err := syscall.Getpgid(pid)
	d.must(err)
	d.equal("its process group", group, pid)

	d.must(e.stdin.Close())
	d.must(r.SetReadDeadline(time.Now().Add(scriptPatience)))
	_, err = io.ReadAll(r)
	d.equal("reading a pipe that only the editor's child had", err, nil)
}

func TestEachDirectoryGetsItsOwnServers(t *testing.T) {
	inside, other, elsewhere := t.TempDir(), t.TempDir(), t.TempDir()
	d := newTestHome(t, fmt.Sprintf("share: project, projects: [%q, %q]", inside, other))
	for _, dir := range []string{inside, other} {
		e := d.connect(dir)
		d.expect(e.call("a__cwd", "{}"), dir)
		d.equal("the counter", e.call("a__counter", "{}"), "1")
	}
	d.equal("the counter of a second client", d.connect(inside).call("a__counter", "{}"), "2")

	e := d.connect(elsewhere)
	d.equal("tools elsewhere", e.ask("tools/list", "{}").Get("result.tools").Raw, "[]")
	d.expect(e.call("a__counter", "{}"), "only in its projects")
	d.equal("a read", e.ask("resources/read", `{"uri":"hermes-mcp://a/faults://note"}`).Get("error").Exists(), true)
	cmd := d.command("connect", "a")
	cmd.Dir = elsewhere
	said, _ := cmd.CombinedOutput()
	d.expect(string(said), "it is not offered in")

	d.write("config.yaml", strings.ReplaceAll(d.read("config.yaml"), other, elsewhere))
	e.until("notifications/tools/list_changed")
	d.expect(e.call("a__cwd", "{}"), elsewhere)
}

func TestAServerThatStartsOnlyInItsProjectIsListedThere(t *testing.T) {
	const entry = "  %s: {command: fake, args: [./script.json], share: project}\n"
	d, project := newTestHome(t, ""), t.TempDir()
	d.must(os.WriteFile(filepath.Join(project, "script.json"), []byte(d.read("script.json")), 0o600))
	d.write("config.yaml", "mcp: {gateway: {startup_wait: 120}}\nmcp_servers:\n"+fmt.Sprintf(entry+entry, "listed", "called"))

	d.equal("tools elsewhere", d.connect(t.TempDir(), "listed").ask("tools/list", "{}").Get("result.tools").Raw, "[]")
	d.expect(d.connect(project, "listed").ask("tools/list", "{}").Raw, `"name":"cwd"`)
	d.expect(d.connect(project, "called").call("cwd", "{}"), project)

	e := d.connect(project)
	e.ask("tools/list", "{}")
	d.write("config.yaml", d.read("config.yaml")+fmt.Sprintf(entry, "added"))
	e.until("notifications/tools/list_changed")
	d.expect(e.ask("tools/list", "{}").Raw, `"name":"added__cwd"`)
}

func TestAProbeWarmsTheCacheThatTheGatewayReads(t *testing.T) {
	d := newTestHome(t, "lazy: true")
	cmd := d.command("import", "--probe", filepath.Join(d.home, "config.yaml"))
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	d.expect(d.connect(d.home).ask("tools/list", "{}").Raw, `"name":"a__cwd"`)
	d.equal("the state of a lazy server", d.status().Get("0.servers.0.state").Str, "idle")
}

func TestAddedServersStartWhereTheyWereProbed(t *testing.T) {
	d, project := newTestHome(t, ""), t.TempDir()
	d.must(os.WriteFile(filepath.Join(project, "script"), []byte(d.read("script.json")), 0o600))
	add := func(flags ...string) error {
		cmd := d.command(append(append([]string{"add", "b"}, flags...), "--", "fake", "script")...)
		cmd.Dir = project
		return cmd.Run()
	}
	d.equal("a server that needs this directory is refused", add() != nil, true)
	d.must(add("--cwd", "."))
	d.expect(d.connect(d.home, "b").call("cwd", "{}"), project)
}

func TestAnAppliedEntryRunsAsItsEditorWouldRunIt(t *testing.T) {
	d := newTestHome(t, "")
	file := filepath.Join(d.home, ".cursor", "mcp.json")
	d.must(os.Mkdir(filepath.Dir(file), 0o700))
	d.write(".cursor/mcp.json", fmt.Sprintf(`{"mcpServers":{"b":{"command":"fake","args":[%q]}}}`, filepath.Join(d.home, "script.json")))
	d.must(d.command("import", "--apply", file).Run())

	entry := jsontest.Get(d.read(".cursor/mcp.json"), "mcpServers.b")
	d.equal("its verb", entry.Get("args.0").Str, "connect")
	for _, count := range []string{"1", "2"} {
		cmd := d.command()
		cmd.Dir, cmd.Path, cmd.Env = d.home, entry.Get("command").Str, []string{"HOME=" + t.TempDir(), "GORACE=atexit_sleep_ms=0"}
		for _, arg := range entry.Get("args").Array() {
			cmd.Args = append(cmd.Args, arg.Str)
		}
		for name, value := range entry.Get("env").Map() {
			cmd.Env = append(cmd.Env, name+"="+value.Str)
		}
		e := d.open(cmd)
		e.reply()
		d.equal("the counter that editors share", e.call("counter", "{}"), count)
	}
}

func TestReloadLetsACallFinish(t *testing.T) {
	d := newTestHome(t, "env: {N: one}")
	e := d.connect("", "a")
	e.send("tools/call", `{"name":"effect","arguments":{"ms":1500}}`)
	d.await("the effect", func() bool { return d.events(faults.Effect) == 1 })
	d.write("config.yaml", strings.Replace(d.read("config.yaml"), "N: one", "N: two", 1))
	d.must(d.command("reload").Run())
	d.expect(e.reply().Raw, "done")
	d.equal("the variable", e.call("env", `{"name":"N"}`), "value=two")
}

func TestStatusNamesTheCallThatKeepsAReplacedProcess(t *testing.T) {
	d := newTestHome(t, "overlap: true, env: {N: one}")
	e := d.connect("", "a")
	e.send("tools/call", `{"name":"effect","arguments":{"ms":3600000}}`)
	d.await("the effect", func() bool { return d.events(faults.Effect) == 1 })
	d.write("config.yaml", strings.Replace(d.read("config.yaml"), "N: one", "N: two", 1))
	d.must(d.command("reload").Run())
	d.await("the new process", func() bool { return d.status().Get("0.servers.0.restarts").Int() == 1 })
	out, err := d.command("status").Output()
	d.must(err)
	d.expect(string(out), "waits for   effect")
	d.must(d.command("restart", "a").Run())
	d.expect(e.reply().Raw, "outcome unknown")
}

func TestServeReloadsOnHangupAndFollowsProfiles(t *testing.T) {
	s := newServed(t)
	s.configure("", "a", nil)
	s.must(os.WriteFile(filepath.Join(s.home, "mcp.toml"), []byte("mcp.auto_reload_on_config_change = false"), 0o600))
	s.listen("first")
	s.expect(s.post("first", "tools/list", "{}"), "a__echo")

	s.configure("profiles/work", "w", map[string]string{"ada": "second"})
	s.must(s.cmd.Process.Signal(syscall.SIGHUP))
	s.await("the new profile", func() bool { return strings.Contains(s.post("second", "tools/list", "{}"), "w__echo") })

	s.must(os.WriteFile(filepath.Join(s.home, "mcp.toml"), []byte("mcp.auto_reload_on_config_change = true"), 0o600))
	s.configure("profiles/work", "w", map[string]string{"ada": "first"})
	s.await("the refusal", func() bool { return strings.Contains(s.stderr(), "also opens profile") })
	s.configure("profiles/work", "w", map[string]string{"ada": "third"})
	s.await("the new token", func() bool { return strings.Contains(s.post("third", "tools/list", "{}"), "w__echo") })
	s.expect(s.post("second", "tools/list", "{}"), "401")
	s.must(os.RemoveAll(filepath.Join(s.home, "profiles")))
	s.await("the profile to go", func() bool { return strings.HasPrefix(s.post("third", "tools/list", "{}"), "401") })
	s.terminate()
}

func TestAnOlderGatewayIsNamed(t *testing.T) {
	d := newTestHome(t, "")
	home, err := os.MkdirTemp("/tmp", "hm") // short, since this test makes the socket itself
	d.must(err)
	defer os.RemoveAll(home)
	d.home = home
	endpoint := control.At(config.Location{Root: home, Profile: config.DefaultProfile})
	d.must(endpoint.Prepare())
	old, err := net.Listen("unix", endpoint.File(".sock"))
	d.must(err)
	defer old.Close()
	go func() {
		for conn, err := old.Accept(); err == nil; conn, err = old.Accept() {
			fmt.Fprintln(conn, `{"protocol":0,"version":"v0.0.1","pid":4242,"kind":"background","profiles":["default"]}`)
			_, _ = bufio.NewReader(conn).ReadString('\n')
			fmt.Fprintln(conn, `{}`)
			_ = conn.Close()
		}
	}()
	for _, verb := range []string{"connect", "status", "reload"} {
		said, err := d.command(verb).CombinedOutput()
		d.equal(verb+" fails", err != nil, true)
		d.expect(string(said), "(pid 4242) is an older hermes-mcp, v0.0.1", "hermes-mcp stop")
	}
	d.must(d.command("stop").Run())
}

func TestThreeEditorsShareTheRealServers(t *testing.T) {
	if testing.Short() {
		t.Skip("starts node")
	}
	path := strings.Join([]string{filepath.Dir(testenv.Node(t, 20)), filepath.Dir(testenv.NPMBin(t, "mcp-server-everything")), os.Getenv("PATH")}, ":")
	d := newTestHome(t, "")
	// The home shows in each server's command line, which tells ours from any others.
	d.write("mcp.toml", recordedEnvironment(path))
	d.write("config.yaml", fmt.Sprintf(`
mcp: {gateway: {startup_wait: 120}}
mcp_servers:
  everything: {command: mcp-server-everything, args: [stdio, %[1]q]}
  files: {command: mcp-server-filesystem, args: [%[1]q]}
  memory: {command: mcp-server-memory, args: [%[1]q], env: {MEMORY_FILE_PATH: %[2]q}}
`, d.home, filepath.Join(d.home, "memory.json")))
	for range 3 {
		e := d.connect(t.TempDir())
		d.equal("echo", e.call("everything__echo", `{"message":"hi"}`), "Echo: hi")
		d.expect(e.call("files__list_directory", fmt.Sprintf(`{"path":%q}`, d.home)), "config.yaml")
		d.expect(e.call("memory__read_graph", "{}"), "entities")
	}
	status := d.status()
	d.equal("clients", status.Get("#.clients").Raw, "[3]")
	d.equal("restarts", status.Get("0.servers.#.restarts").Raw, "[0,0,0]")
	if runtime.GOOS == "linux" {
		lines, _ := filepath.Glob("/proc/[0-9]*/cmdline")
		d.equal("processes", len(slices.DeleteFunc(lines, func(file string) bool {
			line, _ := os.ReadFile(file)
			return !strings.Contains(string(line), "mcp-server-") || !strings.Contains(string(line), d.home)
		})), 3)
	}
}
