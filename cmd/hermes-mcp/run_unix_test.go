//go:build unix

package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/testenv"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv/jsontest"
)

// A talker is one end of a conversation, and keeps what it has heard.
type talker struct {
	t     *testing.T
	to    io.WriteCloser
	from  *bufio.Reader
	heard []string
}

// say takes ' for ".
func (k *talker) say(line string) {
	if _, err := io.WriteString(k.to, strings.ReplaceAll(line, "'", `"`)+"\n"); err != nil {
		k.t.Error(err)
	}
}

func (k *talker) hear() string {
	k.t.Helper()
	line, err := k.from.ReadString('\n')
	if err != nil {
		k.t.Fatalf("after %.300q: %v", k.heard, err)
	}
	k.heard = append(k.heard, line)
	return line
}

// A talk is a client's view of the command that it has started.
type talk struct {
	talker
	cmd    *exec.Cmd
	stderr bytes.Buffer
}

func (d *testHome) talkTo(command ...string) *talk {
	cmd := d.command()
	cmd.Args, cmd.Dir = command, d.home
	cmd.Env = append(cmd.Env, "DISPLAY=:7", "API_TOKEN=a-secret-of-the-shell", "EMPTY=")
	var err error
	cmd.Path, err = exec.LookPath(command[0])
	d.must(err)
	k := &talk{talker: talker{t: d.t}, cmd: cmd}
	cmd.Stderr = &k.stderr
	stdout, err := cmd.StdoutPipe()
	d.must(err)
	k.from = bufio.NewReader(stdout)
	k.to, err = cmd.StdinPipe()
	d.must(err)
	d.must(cmd.Start())
	d.t.Cleanup(func() { _ = k.end() })
	return k
}

// end closes the command's input, and hears the rest.
func (k *talk) end() error {
	_ = k.to.Close()
	rest, _ := io.ReadAll(k.from)
	k.heard = append(k.heard, string(rest))
	return k.cmd.Wait()
}

func (d *testHome) listenForWitness() (address string, next func() *talker) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	d.must(err)
	d.t.Cleanup(func() { listener.Close() })
	return listener.Addr().String(), func() *talker {
		conn, err := listener.Accept()
		d.must(err)
		d.must(conn.SetDeadline(time.Now().Add(scriptPatience)))
		d.t.Cleanup(func() { conn.Close() })
		server := &talker{t: d.t, to: conn, from: bufio.NewReader(conn)}
		server.hear()
		return server
	}
}

func underRun(command ...string) []string {
	return append([]string{"hermes-mcp", "run", "--"}, command...)
}

func sameLines(t *testing.T, what string, direct, supervised []string) {
	t.Helper()
	for i := range max(len(direct), len(supervised)) {
		if i >= min(len(direct), len(supervised)) || direct[i] != supervised[i] {
			t.Fatalf("%s differs from line %d on:\ndirect: %.600q\n   run: %.600q", what, i, direct[i:], supervised[i:])
		}
	}
}

// In a conversation, a line that starts with > goes to the server, and one with < to the client.
// Those in a row are written before any is read.
func TestRunChangesNothingAtEitherEnd(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob("testdata/conversations/*")
	if err != nil || len(files) == 0 {
		t.Fatal(files, err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			d := newTestHome(t, "")
			script, err := os.ReadFile(file)
			d.must(err)
			text := strings.NewReplacer("$LARGE", strings.Repeat("é0123456", 300_000), "$NOT_UTF8", "\xff\xfe",
				"$DEEP", strings.Repeat("[", 20_000)+strings.Repeat("]", 20_000)).Replace(string(script))
			address, accept := d.listenForWitness()
			hold := func(command ...string) (*talk, *talker) {
				client := d.talkTo(command...)
				server := accept()
				for _, turn := range turns(text) {
					from, to := &client.talker, server
					if turn[0][0] == '<' {
						from, to = to, from
					}
					said := make(chan struct{})
					go func() {
						defer close(said)
						for _, line := range turn {
							from.say(line[2:])
						}
					}()
					for range turn {
						to.hear()
					}
					<-said
				}
				d.must(client.end())
				rest, _ := io.ReadAll(server.from)
				server.heard = append(server.heard, string(rest))
				return client, server
			}
			command := []string{"witness", address, "--help", "", "~", "${HOME}"}
			client, server := hold(command...)
			clientOfRun, serverOfRun := hold(underRun(command...)...)
			sameLines(t, "what the server got", server.heard, serverOfRun.heard)
			sameLines(t, "what the client got", client.heard, clientOfRun.heard)
			d.equal("stderr", clientOfRun.stderr.String(), client.stderr.String())
		})
	}
}

func turns(conversation string) (all [][]string) {
	for line := range strings.Lines(conversation) {
		switch line = strings.TrimSuffix(line, "\n"); {
		case line == "" || line[0] == '#':
		case len(all) > 0 && all[len(all)-1][0][0] == line[0]:
			all[len(all)-1] = append(all[len(all)-1], line)
		default:
			all = append(all, []string{line})
		}
	}
	return all
}

func TestRunChangesNothingForTheReferenceServers(t *testing.T) {
	if testing.Short() {
		t.Skip("starts node")
	}
	t.Parallel()
	call := func(tool, arguments string) string {
		return fmt.Sprintf("'tools/call','params':{'name':'%s','arguments':%s,'_meta':{'progressToken':'p'}}", tool, arguments)
	}
	for server, requests := range map[string][]string{
		"everything": {
			"'prompts/list'", "'resources/templates/list'", "'logging/setLevel','params':{'level':'emergency'}", "'ping'",
			call("echo", "{'message':'hi'}"), call("get-sum", "{'a':'x'}"), call("get-tiny-image", "{}"), call("get-roots-list", "{}"),
			call("trigger-long-running-operation", "{'duration':0.2,'steps':2}"), call("trigger-sampling-request", "{'prompt':'p'}"),
			call("trigger-elicitation-request", "{}"), "'prompts/get','params':{'name':'simple-prompt'}", "'tasks/list'",
			"'completion/complete','params':{'ref':{'type':'ref/prompt','name':'completable-prompt'},'argument':{'name':'department','value':'E'}}",
		},
		"filesystem": {call("list_allowed_directories", "{}"), call("read_text_file", "{'path':'config.yaml'}"), call("read_text_file", "{'path':'/'}")},
		"memory":     {call("search_nodes", "{'query':'nothing at all'}"), "'prompts/list'"},
	} {
		t.Run(server, func(t *testing.T) {
			d := newTestHome(t, "")
			answers := map[string]string{
				"roots/list":             "{'roots':[{'uri':'file://" + d.home + "','name':'home'}]}",
				"sampling/createMessage": "{'role':'assistant','model':'m','content':{'type':'text','text':'sampled'}}",
				"elicitation/create":     "{'action':'decline'}",
			}
			hold := func(command ...string) (*talk, []string) {
				client := d.talkTo(command...)
				until := func(done func(m jsontest.Value) bool) {
					for m := jsontest.Parse(client.hear()); ; m = jsontest.Parse(client.hear()) {
						if answer := answers[m.Get("method").Str]; answer != "" {
							client.say("{'jsonrpc':'2.0','id':" + m.Get("id").Raw + ",'result':" + answer + "}")
						}
						if done(m) {
							return
						}
					}
				}
				ask := func(id int, request string) {
					client.say(fmt.Sprintf("{'jsonrpc':'2.0','id':%d,'method':%s}", id, request))
					until(func(m jsontest.Value) bool { return !m.Get("method").Exists() })
				}
				ask(0, "'initialize','params':{'protocolVersion':'2025-11-25','clientInfo':{'name':'mine','version':'1'},"+
					"'capabilities':{'roots':{'listChanged':true},'sampling':{},'elicitation':{'form':{},'url':{}}}}")
				client.say("{'jsonrpc':'2.0','method':'notifications/initialized'}")
				// Two of them ask for the roots by themselves, and apply them a moment later.
				switch server {
				case "everything":
					until(func(m jsontest.Value) bool { return m.Get("method").Str == "notifications/message" })
				case "filesystem":
					until(func(m jsontest.Value) bool { return m.Get("method").Str == "roots/list" })
					for heard := client.heard; !strings.Contains(client.heard[len(client.heard)-1], "Allowed directories:\\n/"); {
						client.heard = heard
						ask(99, call("list_allowed_directories", "{}"))
					}
				}
				for i, request := range append([]string{"'tools/list'", "'no/such'", call("no-such", "{}")}, requests...) {
					ask(i+1, request)
				}
				d.must(client.end())
				return client, slices.Compact(strings.Split(d.read("input"), "\n"))
			}
			command := []string{"sh", "-c", `tee input | "$0" "$1"`, testenv.Node(t, 20), testenv.NPMBin(t, "mcp-server-"+server)}
			client, input := hold(command...)
			clientOfRun, inputOfRun := hold(underRun(command...)...)
			sameLines(t, "what the server got", input, inputOfRun)
			sameLines(t, "what the client got", client.heard, clientOfRun.heard)
			d.equal("stderr", clientOfRun.stderr.String(), client.stderr.String())
		})
	}
}

func (k *talk) shakeHands(server func() *talker) {
	k.say("{'jsonrpc':'2.0','id':0,'method':'initialize','params':{}}")
	server().welcome()
	k.hear()
}

func (k *talker) welcome() {
	k.say("{'jsonrpc':'2.0','id':" + jsontest.Parse(k.hear()).Get("id").Raw + ",'result':{'capabilities':{}}}")
}

func TestTheVerbsCoverARunAndStopLeavesItAlone(t *testing.T) {
	d := newTestHome(t, "")
	d.write("config.yaml", "not: [a config")
	address, accept := d.listenForWitness()
	client := d.talkTo("hermes-mcp", "run", "--name", "notes", "witness", address)
	client.shakeHands(accept)
	status := d.status().Get("0")
	d.equal("status", status.Get("kind").Str+" "+status.Get("servers.0.name").Str+" "+status.Get("servers.0.state").Str, "run notes ready")
	d.equal("rows", len(status.Get("servers").Array()), 1)

	d.must(d.command("restart", "notes").Run())
	server := accept()
	server.welcome()
	d.must(d.command("stop").Run())
	client.say("{'jsonrpc':'2.0','id':1,'method':'tools/call','params':{'name':'t'}}")
	server.hear()
	server.to.Close()
	d.equal("the call in flight", strings.Contains(client.hear(), "outcome unknown: the server's output ended: the process ended with exit status 3"), true)
	accept().welcome()
	log, err := d.command("logs", "notes").Output()
	d.must(err)
	d.equal("starts in the log", strings.Count(string(log), "started witness"), 3)

	d.must(d.command("stop", "--pid", strconv.Itoa(client.cmd.Process.Pid)).Run())
	d.must(client.end())
}

func TestStatusHasOneTableForAllRuns(t *testing.T) {
	d := newTestHome(t, "")
	address, accept := d.listenForWitness()
	rows := ""
	for _, name := range []string{"notes", "files"} {
		client := d.talkTo("hermes-mcp", "run", "--name", name, "witness", address)
		client.shakeHands(accept)
		rows = name + ` +ready .* ` + strconv.Itoa(client.cmd.Process.Pid) + ` +/.*\n` + rows
	}
	out, err := d.command("status").Output()
	d.must(err)
	if want := `^2 servers under run\nSERVER .* PID +DIRECTORY\n` + rows + `$`; !regexp.MustCompile(want).Match(out) {
		t.Errorf("status does not match %s:\n%s", want, out)
	}
}

func TestALazyRunStartsAgainForAnotherVersionOrDirectory(t *testing.T) {
	d := newTestHome(t, "")
	d.write("server.sh", `echo >> "$HERMES_HOME/starts"; exec fake`)
	d.must(os.Mkdir(filepath.Join(d.home, "other"), 0o700))
	startsAfter := func(flags ...string) int {
		client := d.talkTo(slices.Concat([]string{"hermes-mcp", "run", "--lazy"}, flags, []string{"sh", filepath.Join(d.home, "server.sh")})...)
		client.say("{'jsonrpc':'2.0','id':0,'method':'initialize','params':{'protocolVersion':'2025-11-25','capabilities':{}}}")
		client.hear()
		client.say("{'jsonrpc':'2.0','id':1,'method':'tools/list'}")
		d.equal("it lists", strings.Contains(client.hear(), `"echo"`), true)
		d.must(client.end())
		return len(d.read("starts"))
	}
	d.equal("cold", startsAfter(), 1)
	d.equal("warm", startsAfter(), 1)
	d.equal("elsewhere", startsAfter("--set", "cwd=other"), 2)
	d.write("server.sh", d.read("server.sh")+" # version 2")
	d.equal("changed", startsAfter(), 3)
}

func TestRunStartsWhatExecvpWould(t *testing.T) {
	const reply = `{"jsonrpc":"2.0","id":0,"result":{}}` + "\n"
	d := newTestHome(t, "")
	d.must(os.WriteFile(filepath.Join(d.home, "unmarked"), []byte("read request; printf '"+reply+"'; read more"), 0o700))
	client := d.talkTo("sh", "-c", "PATH=$PATH: exec hermes-mcp run -- unmarked")
	client.say("{'jsonrpc':'2.0','id':0,'method':'initialize','params':{}}")
	if got := client.hear(); got != reply {
		t.Errorf("a script with no #! line, found by an empty entry of PATH, answered %q", got)
	}
}

func TestARunWhoseServerCannotStartFailsTheHandshake(t *testing.T) {
	d := newTestHome(t, "")
	for cause, command := range map[string][]string{
		`"no-such-program" was not found`: {"no-such-program"},
		// In a config, a script that names such a file would be refused.
		"no API key in .bashrc":       {"sh", "-c", "echo no API key in .bashrc >&2; exit 1"},
		"`npm rebuild --prefix /srv`": {"sh", "-c", "read request; echo /srv/node_modules/x/x.node needs NODE_MODULE_VERSION 115 >&2; exit 1"},
	} {
		client := d.talkTo(underRun(command...)...)
		client.say("{'jsonrpc':'2.0','id':0,'method':'initialize','params':{}}")
		if got := jsontest.Parse(client.hear()).Get("error.message").Str; !strings.Contains(got, cause) {
			t.Errorf("the handshake got %q, want %q", got, cause)
		}
	}
}
