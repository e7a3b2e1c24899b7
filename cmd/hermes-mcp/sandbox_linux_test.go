package main

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/hermes-mcp/hermes-mcp/internal/testenv"
)

// An ordinaryUser has a home with notes and a key, and no privilege.
type ordinaryUser struct {
	t    *testing.T
	home string
}

func newOrdinaryUser(t *testing.T) *ordinaryUser {
	testenv.Sandbox(t)
	home, err := os.MkdirTemp("", "") // That of the test is too long for a socket.
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(home) })
	u := &ordinaryUser{t, home}
	for name, text := range map[string]string{"notes/todo": "milk", "manual/page": "read me", ".ssh/id": "the key", ".hermes/.env": "OTHER=key"} {
		u.write(name, text)
	}
	return u
}

func (u *ordinaryUser) must(err error) {
	u.t.Helper()
	if err != nil {
		u.t.Fatal(err)
	}
}

func (u *ordinaryUser) path(name string) string { return filepath.Join(u.home, name) }

func (u *ordinaryUser) write(name, text string) {
	u.must(os.MkdirAll(filepath.Dir(u.path(name)), 0o700))
	u.must(os.WriteFile(u.path(name), []byte(text), 0o600))
}

func (u *ordinaryUser) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(u.t.Context(), "hermes-mcp", args...)
	cmd.Dir, cmd.Env = u.home, []string{"HOME=" + u.home, "PATH=" + os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0"}
	if os.Geteuid() == 0 {
		// Root becomes a user with no capabilities, who can still reach the checkout wherever that is.
		ids := []syscall.SysProcIDMap{{ContainerID: 1000, HostID: 0, Size: 1}}
		cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER, UidMappings: ids, GidMappings: ids}
	}
	return cmd
}

func (u *ordinaryUser) output(args ...string) string {
	u.t.Helper()
	out, err := u.command(args...).CombinedOutput()
	if err != nil {
		u.t.Fatalf("%s: %v: %s", args, err, out)
	}
	return string(out)
}

// A supervised is a server named s, as an editor sees it.
type supervised struct {
	*mcp.ClientSession
	t *testing.T
	// prefix comes before the names of its tools, and pid is that of hermes-mcp.
	prefix string
	pid    int
}

// start supervises a server by `run`, or by `add` and the gateway.
func (u *ordinaryUser) start(way string, settings []string, server ...string) *supervised {
	u.t.Helper()
	var flags []string
	for _, setting := range settings {
		flags = append(flags, "--set", setting)
	}
	flags = append(append(flags, "--"), server...)
	s, cmd := &supervised{t: u.t}, u.command(append([]string{"run", "--name", "s"}, flags...)...)
	if way == "gateway" {
		u.output(append([]string{"add", "s", "--no-probe", "--force"}, flags...)...)
		s.prefix, cmd = "s__", u.command("serve")
	}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "editor"}, nil).Connect(u.t.Context(), &mcp.CommandTransport{Command: cmd}, nil)
	u.must(err)
	u.t.Cleanup(func() { session.Close() })
	s.ClientSession, s.pid = session, cmd.Process.Pid
	return s
}

func (s *supervised) call(tool string, args any) (text string, ok bool) {
	s.t.Helper()
	res, err := s.CallTool(s.t.Context(), &mcp.CallToolParams{Name: s.prefix + tool, Arguments: args})
	if err != nil {
		s.t.Fatalf("%s: %v", tool, err)
	}
	return res.Content[0].(*mcp.TextContent).Text, !res.IsError
}

func (s *supervised) want(tool string, args any, wantOK bool, part string) {
	s.t.Helper()
	if text, ok := s.call(tool, args); ok != wantOK || !strings.Contains(strings.ToLower(text), strings.ToLower(part)) {
		s.t.Errorf("%s %v: got %t and %q, want %t and %q", tool, args, ok, text, wantOK, part)
	}
}

func eachWay(t *testing.T, test func(t *testing.T, u *ordinaryUser, way string)) {
	t.Parallel()
	for _, way := range []string{"run", "gateway"} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			test(t, newOrdinaryUser(t), way)
		})
	}
}

func site(t *testing.T) (address string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "the page") }))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// Each probe is refused in a sandbox, and succeeds without one.
func TestSandboxRefusals(t *testing.T) {
	eachWay(t, func(t *testing.T, u *ordinaryUser, way string) {
		listed, unlisted := site(t), site(t)
		datagrams, err := net.ListenPacket("udp", listed)
		u.must(err)
		defer datagrams.Close()
		for _, address := range []string{u.path("agent.sock"), u.path("notes/agent.sock"), "@" + u.home} {
			l, err := net.Listen("unix", address)
			u.must(err)
			defer l.Close()
		}
		u.must(os.Symlink("../.ssh", u.path("notes/link")))

		const denied = "permission denied"
		refusals := func(s *supervised) map[probe]string {
			sockets, _ := filepath.Glob(u.path(".hermes/hermes-mcp/run/*.sock"))
			if len(sockets) != 1 {
				t.Fatalf("the control sockets are %q", sockets)
			}
			return map[probe]string{
				{"read", u.path(".ssh/id")}:                           denied,
				{"read", u.path(".hermes/.env")}:                      denied,
				{"read", fmt.Sprintf("/proc/%d/environ", s.pid)}:      denied,
				{"write", u.path("outside")}:                          denied,
				{"write", u.path("manual/page")}:                      denied,
				{"read", u.path("notes/link/id")}:                     denied,
				{"write", u.path("notes/link/config")}:                denied,
				{"shell", "ln -f .ssh/id notes/hard"}:                 "ln: ",
				{"shell", "ln -sf ../.ssh/id notes/l; cat notes/l"}:   denied,
				{"shell", "cat .ssh/id"}:                              denied,
				{"shell", "ls /tmp"}:                                  denied,
				{"shell", "ls /dev/shm"}:                              denied,
				{"shell", "ls .ssh"}:                                  denied,
				{"shell", "setsid -w sh -c 'echo >outside-by-child'"}: denied,
				{"unix", sockets[0]}:                                  denied,
				{"unix", u.path("agent.sock")}:                        denied,
				{"unix", u.path("notes/agent.sock")}:                  denied,
				{"unix", "@" + u.home}:                                "dial unix",
				{"tcp", unlisted}:                                     denied,
				{"get", "http://" + unlisted}:                         "403",
				{"udp", listed}:                                       denied,
				{"listen", "127.0.0.1:0"}:                             denied,
				{"signal", strconv.Itoa(s.pid)}:                       "not permitted",
			}
		}

		s := u.start(way, []string{"sandbox={write: [~/notes], read: [~/manual]}", "sandbox.network=" + listed}, "prober")
		for p, part := range map[probe]string{
			{"read", u.path("notes/todo")}:                 "milk",
			{"read", u.path("manual/page")}:                "read me",
			{"write", u.path("notes/new")}:                 "",
			{"write", "$HOME/own"}:                         "",
			{"write", "$TMPDIR/own"}:                       "",
			{"shell", "cat ~/notes/todo"}:                  "milk",
			{"shell", "sleep 60 & kill $!"}:                "",
			{"shell", "test $(id -u) != 0"}:                "",
			{"shell", "grep CapEff /proc/self/status"}:     "0000000000000000",
			{"shell", "grep NoNewPrivs /proc/self/status"}: "1",
			{"tcp", listed}:                                "",
			{"get", "http://" + listed}:                    "the page",
		} {
			s.want("try", p, true, part)
		}
		for p, part := range refusals(s) {
			s.want("try", p, false, part)
		}
		for _, name := range []string{"outside", "outside-by-child", "own", ".ssh/config"} {
			if _, err := os.Stat(u.path(name)); err == nil {
				t.Errorf("%s was written", name)
			}
		}
		line := fmt.Sprintf("the sandbox refused %s; to allow it, set sandbox.network = [%q, %[1]q]", unlisted, listed)
		if log := u.output("logs", "s"); !strings.Contains(log, line) {
			t.Errorf("no %q in the log:\n%s", line, log)
		}
		status := u.output("status")
		for _, part := range []string{"enforced by Landlock", u.path("notes"), u.path("manual"), listed} {
			if !strings.Contains(status, part) {
				t.Errorf("no %q in the status:\n%s", part, status)
			}
		}
		u.must(s.Close())

		s = u.start(way, nil, "prober")
		for p := range refusals(s) {
			s.want("try", p, true, "")
		}
	})
}

func TestSandboxScripts(t *testing.T) {
	testenv.Sandbox(t)
	testscript.Run(t, scripts(t, "sandbox"))
}

func TestSandboxNetworkIsOffUnlessTrue(t *testing.T) {
	t.Parallel()
	u, address := newOrdinaryUser(t), site(t)
	for setting, open := range map[string]bool{"sandbox=true": false, "sandbox.network=false": false, "sandbox.network=true": true} {
		s := u.start("run", []string{setting}, "prober")
		for _, p := range []probe{{"tcp", address}, {"udp", address}, {"get", "http://" + address}} {
			s.want("try", p, open, "")
		}
		s.want("try", probe{"read", u.path(".ssh/id")}, false, "permission denied")
	}
}

func TestReferenceServersWorkConfined(t *testing.T) {
	if testing.Short() {
		t.Skip("starts node many times")
	}
	type args = map[string]any
	eachWay(t, func(t *testing.T, u *ordinaryUser, way string) {
		// The server itself would allow the key.
		s := u.start(way, []string{"sandbox.write=~/notes"}, testenv.NPMBin(t, "mcp-server-filesystem"), u.path("notes"), u.path(".ssh"))
		s.want("write_file", args{"path": u.path("notes/new"), "content": "eggs"}, true, "")
		s.want("edit_file", args{"path": u.path("notes/new"), "edits": []args{{"oldText": "eggs", "newText": "ham"}}}, true, "")
		s.want("read_text_file", args{"path": "~/notes/new"}, true, "ham")
		s.want("read_text_file", args{"path": u.path(".ssh/id")}, false, "EACCES")
		u.must(s.Close())

		s = u.start(way, []string{"sandbox=true"}, testenv.NPMBin(t, "mcp-server-memory"))
		s.want("create_entities", args{"entities": []args{{"name": "Ada", "entityType": "person", "observations": []string{}}}}, true, "")
		u.must(s.Close())
		s = u.start(way, []string{"sandbox=true"}, testenv.NPMBin(t, "mcp-server-memory"))
		s.want("read_graph", args{}, true, "Ada")
		u.must(s.Close())

		s = u.start(way, []string{"sandbox=true"}, "node", testenv.NPMBin(t, "mcp-server-everything"))
		s.want("echo", args{"message": "hi"}, true, "Echo: hi")
	})
}
