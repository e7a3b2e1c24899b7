//go:build unix

package main

import (
	"bufio"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/internal/auth/oauth/oauthtest"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv/platform"
)

// Each page's commands run in order, in a real shell and a home of their own.
func TestDocsCommandsRun(t *testing.T) {
	if testing.Short() {
		t.Skip("runs every command of the manual")
	}
	eachPage(t, func(t *testing.T, p docPage) {
		t.Parallel()
		r := newDocReader(t)
		commands := strings.Join(p.lines(), "\n")
		if strings.Contains(commands, "hermes-mcp login docs") && !strings.Contains(commands, "hermes-mcp add docs ") {
			r.run("hermes-mcp add docs --url https://docs.example/mcp --auth oauth")
		}
		if strings.Contains(commands, "sandbox") {
			platform.Linux(t, "confines a server with Landlock")
		}
		if strings.Contains(commands, "hermes-mcp secret ") {
			r.env = append(r.env, testenv.Keychain(t))
		}
		for _, line := range p.lines() {
			args, ours := argumentsOf("hermes-mcp", line)
			switch {
			case !ours:
			case strings.Contains(line, "chaos run"), strings.Contains(line, "--cluster"):
				// Package chaos runs these scenarios, and integration/cluster that block.
			case args[0] == "setup":
				r.run(strings.Replace(line, "setup", "setup --yes", 1)) // There is no terminal to ask on.
			case args[0] == "ui":
				r.run(strings.Replace(line, " ui", " ui --no-browser --port 0", 1)) // The stand-in for a browser only logs in.
			case args[0] == "status":
				r.run("hermes-mcp connect")
				r.run(line)
				r.run("hermes-mcp stop")
			default:
				r.run(line)
			}
		}
	})
}

// A docReader types what a page says. Sample servers on loopback stand in for the
// programs and URLs that it names.
type docReader struct {
	t            *testing.T
	home         string
	env          []string
	open, locked string // URLs, without and with OAuth
}

func newDocReader(t *testing.T) *docReader {
	r := &docReader{t: t, home: t.TempDir()}
	files, err := txtar.ParseFile("testdata/docs.txtar")
	r.must(err)
	r.must(txtar.Write(files, r.home))
	for _, program := range []string{"npx", "python", "notes-mcp"} {
		r.must(os.WriteFile(filepath.Join(r.home, "bin", program), []byte("#!/bin/sh\nexec fake \"$HOME/bin/script.json\"\n"), 0o700))
	}
	server, err := faults.New(faults.Script{})
	r.must(err)
	open := httptest.NewServer(server)
	osv := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "{}") }))
	r.open, r.locked = open.URL, oauthtest.New(t, oauthtest.Options{}).Protect(server)
	t.Cleanup(func() {
		server.Close()
		open.Close()
		osv.Close()
	})
	r.env = []string{
		"HOME=" + r.home, "PATH=" + filepath.Join(r.home, "bin") + ":" + os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0",
		"OSV_ENDPOINT=" + osv.URL, "BROWSER=browse", "DATABASE_URL=sample", "TOKEN=a-sample-token",
	}
	return r
}

func (r *docReader) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// run wants a line to succeed. It approves a device login, and stops a command that
// listens once its address has answered.
func (r *docReader) run(line string) {
	url, port := r.open, regexp.MustCompile(`(--http|--port) \d+`)
	if strings.Contains(line, "oauth") {
		url = r.locked
	}
	typed := regexp.MustCompile(`https?://\S+`).ReplaceAllLiteralString(line, url)
	unvisited := port.MatchString(line)
	if unvisited {
		typed = "exec " + port.ReplaceAllString(typed, "$1 0")
	}
	ctx, cancel := context.WithTimeout(r.t.Context(), scriptPatience)
	defer cancel()
	cmd := exec.CommandContext(ctx, "sh", "-c", typed)
	out, err := cmd.StdoutPipe()
	r.must(err)
	cmd.Dir, cmd.Env, cmd.Stderr = r.home, r.env, cmd.Stdout
	r.must(cmd.Start())

	var screen strings.Builder
	for lines := bufio.NewScanner(out); lines.Scan(); {
		fmt.Fprintln(&screen, lines.Text())
		switch address := regexp.MustCompile(`http://127\.0\.0\.1:[^\s"]+`).FindString(lines.Text()); {
		case strings.HasPrefix(lines.Text(), "Or open"):
			r.must(oauthtest.Approve(ctx, address))
		case unvisited && address != "":
			resp, err := http.Post(address, "application/json", strings.NewReader(servedRequest("ping", "{}")))
			r.must(err)
			resp.Body.Close()
			unvisited = false
			r.must(cmd.Process.Signal(syscall.SIGTERM))
		}
	}
	if err := cmd.Wait(); err != nil || unvisited {
		r.t.Errorf("%s: %v\n%s", line, err, &screen)
	}
}
