package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/internal/auth/oauth/oauthtest"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv/platform"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv/taskserver"
)

// TestMain puts these programs on PATH.
func TestMain(m *testing.M) {
	faults.Main()
	taskserver.Main()
	platform.ResolveTempDir()
	testscript.Main(m, map[string]func(){"hermes-mcp": main, "fake": fakeServer, "browse": fakeBrowser, "mirror": mirrorServer, "witness": witness, "prober": prober, "traced": tracedServer})
}

// fakeServer runs the faults.Script in the file that its argument names, or a plain one.
func fakeServer() {
	script, err := readScript(os.Args[1:]...)
	if err != nil {
		log.Fatal(err)
	}
	cmd, err := script.Command()
	if err != nil {
		log.Fatal(err)
	}
	if runtime.GOOS == "windows" { // It has no exec.
		os.Args = append(os.Args[:1], cmd.Args...)
		faults.Main()
	}
	// Without the command's Env, a server built with -race takes a second to exit.
	env := os.Environ()
	for name, value := range cmd.Env {
		env = append(env, name+"="+value)
	}
	log.Fatal(syscall.Exec(cmd.Path, append(os.Args[:1], cmd.Args...), env))
}

func readScript(paths ...string) (script faults.Script, err error) {
	if len(paths) == 0 {
		return script, nil
	}
	data, err := os.ReadFile(paths[0])
	if err != nil {
		return script, err
	}
	return script, json.Unmarshal(data, &script)
}

// fakeBrowser approves the login at a URL.
func fakeBrowser() {
	if err := oauthtest.Approve(context.Background(), os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func scripts(t *testing.T, dir string, env ...string) testscript.Params {
	return testscript.Params{
		Dir:                 filepath.Join("testdata", dir),
		RequireExplicitExec: true,
		Cmds:                scriptCommands(),
		Setup: func(e *testscript.Env) error {
			e.Vars = append(e.Vars, "HERMES_HOME="+e.WorkDir, "GORACE=atexit_sleep_ms=0")
			e.Vars = append(e.Vars, env...)
			e.Values[testKey{}] = t
			return nil
		},
	}
}

func TestScripts(t *testing.T) { testscript.Run(t, scripts(t, "script")) }

func TestRealServers(t *testing.T) {
	if testing.Short() {
		t.Skip("starts node many times")
	}
	path := fmt.Sprintf("PATH=%s%c%s%[2]c%[4]s", filepath.Dir(testenv.Node(t, 20)), os.PathListSeparator,
		filepath.Dir(testenv.NPMBin(t, "mcp-server-everything")), os.Getenv("PATH"))
	testscript.Run(t, scripts(t, "npm", path))
}

// witness is a server that a test plays. It connects its stdio to the address in its first
// argument, after a line that says how it was started.
func witness() {
	conn, err := net.Dial("tcp", os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	dir, _ := os.Getwd()
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "HERMES_MCP_SPAWN_") })
	fmt.Fprintf(conn, "%q %q %q\n", dir, os.Args[1:], slices.Sorted(slices.Values(env)))
	fmt.Fprint(os.Stderr, "\x1b[31mstarted\xff\r\n\nwith no line end")
	go func() {
		_, _ = io.Copy(conn, os.Stdin)
		os.Exit(0)
	}()
	_, _ = io.Copy(os.Stdout, conn)
	os.Exit(3)
}
