package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/internal/auth/oauth/oauthtest"
	"github.com/hermes-mcp/hermes-mcp/internal/service/control"
)

const scriptPatience = 2 * time.Minute

type testKey struct{}

// scriptCommands are what the scripts can use beside testscript's own. STATUS is
// the exit status that hermes-mcp must have when it is run with ARGS.
func scriptCommands() map[string]func(*testscript.TestScript, bool, []string) {
	commands := map[string]func(*testscript.TestScript, bool, []string){}
	for name, run := range map[string]func(*testscript.TestScript, []string){
		"exits":     scriptExits,     // STATUS ARGS...
		"terminal":  scriptTerminal,  // STATUS ['PATTERN => REPLY']... : ARGS...
		"interrupt": scriptInterrupt, // STATUS LEDGER PATTERN ARGS...: SIGINT once the ledger matches
		"unread":    scriptUnread,    // STATUS ARGS...: with nobody reading stdout
		"json":      scriptJSON,      // stdout is valid JSON
		"gone":      scriptGone,      // LEDGER: every process that it records has ended
		"await":     scriptAwait,     // FILE PATTERN
		"remote":    scriptRemote,    // VAR [SCRIPT]: serves it, and sets VAR to the URL
		"protected": scriptProtected, // VAR: the same behind OAuth
		"indented":  scriptIndented,  // VAR: the same with its JSON over many lines
		"freeport":  scriptFreePort,  // VAR
		"listening": scriptListening, // PORT: waits for it
	} {
		commands[name] = func(ts *testscript.TestScript, negated bool, args []string) {
			if negated {
				ts.Fatalf("%s cannot be negated", name)
			}
			run(ts, args)
		}
	}
	return commands
}

func wantStatus(ts *testscript.TestScript, want string, err error) {
	got := 0
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(got) != want {
		ts.Fatalf("exit status %d (%v), want %s", got, err, want)
	}
}

func scriptExits(ts *testscript.TestScript, args []string) {
	wantStatus(ts, args[0], ts.Exec("hermes-mcp", args[1:]...))
	checkPrintedJSON(ts, args[1:])
}

func scriptProcess(ts *testscript.TestScript, args []string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), scriptPatience)
	ts.Defer(cancel)
	cmd := exec.CommandContext(ctx, "hermes-mcp", args...)
	cmd.Dir = ts.MkAbs(".")
	for _, name := range []string{"PATH", "HOME", "HERMES_HOME", "GORACE", "GOCOVERDIR", "NO_COLOR", "DBUS_SESSION_BUS_ADDRESS"} {
		cmd.Env = append(cmd.Env, name+"="+ts.Getenv(name))
	}
	return cmd
}

// scriptTerminal types each reply when its pattern shows. The screen becomes stdout.
func scriptTerminal(ts *testscript.TestScript, args []string) {
	colon := slices.Index(args, ":")
	dialogue, cmd := args[1:colon], scriptProcess(ts, args[colon+1:])
	tty, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 40, Cols: 100})
	ts.Check(err)
	defer tty.Close()
	var screen []byte
	for buf, answered := make([]byte, 4096), 0; ; {
		n, err := tty.Read(buf)
		if screen = append(screen, buf[:n]...); err != nil {
			break
		}
		if len(dialogue) == 0 {
			continue
		}
		pattern, reply, _ := strings.Cut(dialogue[0], " =>")
		if match := regexp.MustCompile(pattern).FindSubmatch(screen[answered:]); match != nil {
			dialogue, answered = dialogue[1:], len(screen)
			_, err := tty.WriteString(keys(ts, strings.TrimSpace(reply), string(match[len(match)-1])))
			ts.Check(err)
		}
	}
	_, _ = ts.Stdout().Write(bytes.ReplaceAll(screen, []byte("\r\n"), []byte("\n")))
	wantStatus(ts, args[0], cmd.Wait())
	if len(dialogue) > 0 {
		ts.Fatalf("never saw %s", dialogue[0])
	}
}

// keys returns what to type. Two replies act on the URL that the pattern captured.
func keys(ts *testscript.TestScript, reply, captured string) string {
	switch reply {
	case "^C":
		return "\x03"
	case "^D":
		return "\x04"
	case "(approve)":
		ts.Check(oauthtest.Approve(context.Background(), captured))
		return ""
	case "(paste)":
		client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
		resp, err := client.Get(captured)
		ts.Check(err)
		defer resp.Body.Close()
		return resp.Header.Get("Location") + "\n"
	default:
		return reply + "\n"
	}
}

func scriptInterrupt(ts *testscript.TestScript, args []string) {
	cmd := scriptProcess(ts, args[3:])
	cmd.Stdout, cmd.Stderr = ts.Stdout(), ts.Stderr()
	ts.Check(cmd.Start())
	scriptAwait(ts, args[1:3])
	ts.Check(cmd.Process.Signal(os.Interrupt))
	wantStatus(ts, args[0], cmd.Wait())
}

func scriptUnread(ts *testscript.TestScript, args []string) {
	r, w, err := os.Pipe()
	ts.Check(err)
	defer w.Close()
	ts.Check(r.Close())
	cmd := scriptProcess(ts, args[1:])
	cmd.Stdout, cmd.Stderr = w, ts.Stderr()
	wantStatus(ts, args[0], cmd.Run())
}

func scriptJSON(ts *testscript.TestScript, _ []string) {
	if !json.Valid([]byte(ts.ReadFile("stdout"))) {
		ts.Fatalf("stdout is not JSON")
	}
}

func scriptGone(ts *testscript.TestScript, args []string) {
	ledger, err := faults.ReadLedger(ts.MkAbs(args[0]))
	ts.Check(err)
	if len(ledger) == 0 {
		ts.Fatalf("nothing ran")
	}
	for _, entry := range ledger.Of(faults.Started) {
		if p, err := os.FindProcess(entry.PID); err == nil && p.Signal(syscall.Signal(0)) == nil {
			ts.Fatalf("process %d is still there", entry.PID)
		}
	}
}

func scriptPoll(ts *testscript.TestScript, what string, done func() bool) {
	for deadline := time.Now().Add(scriptPatience); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			ts.Fatalf("gave up waiting for %s", what)
		}
	}
}

func scriptAwait(ts *testscript.TestScript, args []string) {
	pattern := regexp.MustCompile(args[1])
	scriptPoll(ts, args[1], func() bool {
		data, _ := os.ReadFile(ts.MkAbs(args[0]))
		return pattern.Match(data)
	})
}

func scriptServer(ts *testscript.TestScript, paths []string) *faults.Server {
	var script faults.Script
	if len(paths) > 0 {
		ts.Check(json.Unmarshal([]byte(ts.ReadFile(paths[0])), &script))
	}
	if script.Ledger != "" {
		script.Ledger = ts.MkAbs(script.Ledger)
	}
	server, err := faults.New(script)
	ts.Check(err)
	return server
}

func scriptRemote(ts *testscript.TestScript, args []string) {
	server := scriptServer(ts, args[1:])
	site := httptest.NewServer(server)
	ts.Defer(site.Close)
	ts.Defer(server.Close)
	ts.Setenv(args[0], site.URL)
}

func scriptIndented(ts *testscript.TestScript, args []string) {
	server, err := faults.New(faults.Script{JSONReplies: true, NoGETStream: true})
	ts.Check(err)
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reply := httptest.NewRecorder()
		server.ServeHTTP(reply, r)
		maps.Copy(w.Header(), reply.Header())
		w.Header().Del("Content-Length")
		w.WriteHeader(reply.Code)
		var body bytes.Buffer
		_ = json.Indent(&body, reply.Body.Bytes(), "", "  ") // Only an empty one is not JSON.
		_, _ = body.WriteTo(w)
	}))
	ts.Defer(site.Close)
	ts.Defer(server.Close)
	ts.Setenv(args[0], site.URL)
}

func scriptProtected(ts *testscript.TestScript, args []string) {
	server := scriptServer(ts, nil)
	ts.Defer(server.Close)
	ts.Setenv(args[0], oauthtest.New(ts.Value(testKey{}).(*testing.T), oauthtest.Options{}).Protect(server))
}

// scriptFreePort looks below the ports that systems give to those who ask for any,
// or another test could take this one before it is used.
func scriptFreePort(ts *testscript.TestScript, args []string) {
	scriptPoll(ts, "a free port", func() bool {
		port := strconv.Itoa(10000 + rand.IntN(17000))
		ts.Setenv(args[0], port)
		l, err := net.Listen("tcp", "127.0.0.1:"+port)
		return err == nil && l.Close() == nil
	})
}

func scriptListening(ts *testscript.TestScript, args []string) {
	scriptPoll(ts, "port "+args[0], func() bool {
		conn, err := net.Dial("tcp", "127.0.0.1:"+args[0])
		return err == nil && conn.Close() == nil
	})
}

// stopGateways ends every gateway of a home.
func stopGateways(home string) {
	ctx, cancel := context.WithTimeout(context.Background(), scriptPatience)
	defer cancel()
	for _, c := range control.At(config.Location{Root: home}).Find(ctx, func(control.Info) bool { return true }).Conns {
		_ = c.Stop(ctx)
		_ = c.Close()
	}
}
