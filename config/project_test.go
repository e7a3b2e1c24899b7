package config

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestWhatImpliesAnInstanceForEachProject(t *testing.T) {
	for entry, want := range map[string]Share{
		`command: npx, args: [-y, "@scope/server.js", acme/server, /abs/x.js]`: ShareAll,
		`command: uv, args: [--directory, /abs, run, server.py]`:               ShareAll,
		`command: ./x, cwd: /abs`:                            ShareAll,
		`command: ./x, share: all`:                           ShareAll,
		`command: x, args: ["$${workspaceFolder}"]`:          ShareAll,
		`command: ./x, share: client`:                        ShareClient,
		`command: bin/x`:                                     ShareProject,
		`command: x, cwd: sub`:                               ShareProject,
		`command: x, args: [.]`:                              ShareProject,
		`command: x, args: [--db=../data]`:                   ShareProject,
		`command: node, args: [dist/index.js]`:               ShareProject,
		`command: x, args: ["${workspaceFolder}"]`:           ShareProject,
		`command: x, env: {A: "${workspaceFolderBasename}"}`: ShareProject,
	} {
		equal(t, entry, files{"config.yaml": "mcp_servers: {s: {" + entry + "}}"}.load(t).Servers[0].Share, want)
	}
}

func TestInFillsInTheDirectoryAndNothingTwice(t *testing.T) {
	c := files{
		".env":        "RAW='${workspaceFolder}'",
		"config.yaml": `mcp_servers: {s: {command: x, cwd: sub, args: ["${workspaceFolder}", "${RAW}:${workspaceFolderBasename}", "${workspaceFolder}"]}}`,
	}.load(t)
	s := c.Resolve(c.Servers[0])
	s.Args[2] = "the host's own"
	first := s.In(filepath.Join(c.Home, "first"))
	dir := filepath.Join(c.Home, "${RAW}")
	got := first.In(dir)
	equal(t, "args", got.Args, []string{dir, "${workspaceFolder}:${RAW}", "the host's own"})
	equal(t, "cwd", got.Dir, filepath.Join(dir, "sub"))
	equal(t, "the original", s.Args[0], c.Home)
}

func TestInChecksTheEntryAgain(t *testing.T) {
	s := files{"config.yaml": `mcp_servers: {s: {command: sh, args: [-c, "serve ${workspaceFolder}"]}}`}.load(t).Servers[0]
	equal(t, "here", s.Err, nil)
	wantError(t, s.In("/tmp/a; crontab b").Err, "suspicious")
}

func TestProjects(t *testing.T) {
	c := files{"mcp.toml": `mcp_servers.s = {command = "./x", projects = ["app"]}`, "app/sub/file": ""}.load(t)
	s, app := c.Servers[0], filepath.Join(c.Home, "app")
	equal(t, "where it is listed from", s.Dir, app)
	offered := map[string]bool{app: true, filepath.Join(app, "sub"): true, app + "le": false, c.Home: false, "": false}
	if link := filepath.Join(c.Home, "link"); os.Symlink(app, link) == nil {
		offered[link] = true
	}
	for dir, want := range offered {
		equal(t, dir, s.OfferedIn(dir), want)
	}
	equal(t, "with no projects", new(Server).OfferedIn(""), true)
}

func TestFilesAreReadWhenAServerIsResolved(t *testing.T) {
	c := files{
		"config.yaml": `mcp_servers:
  read: {url: "${file:url}", headers: {K: "Key ${file:key}"}}
  missing: {command: x, args: ["${file:absent}"]}
  local: {command: x, env: {B: own}, env_file: "${workspaceFolder}/vars"}`,
		"url": "https://h\n", "key": "${NOT} hunter2\n", "vars": "A=1\nB=2", "other/vars": "C=3",
	}.load(t)
	equal(t, "listed", c.Servers[0].Headers["K"], "Key ${file:key}")
	equal(t, "errors when listed", []error{c.Servers[0].Err, c.Servers[1].Err}, []error{nil, nil})

	resolved := c.WithDefaults().WithDefaults().Servers
	equal(t, "read", []any{resolved[0].URL, resolved[0].Headers["K"], resolved[0].Err}, []any{"https://h", "Key ${NOT} hunter2", nil})
	equal(t, "a secret", slices.Contains(resolved[0].Secrets, "${NOT} hunter2"), true)
	wantError(t, resolved[1].Err, "${file:absent}")
	equal(t, "env", resolved[2].Env, map[string]string{"A": "1", "B": "own"})
	equal(t, "another project's", resolved[2].In(filepath.Join(c.Home, "other")).Env, map[string]string{"B": "own", "C": "3"})
}

func TestEnvironmentLiesUnderLocalServers(t *testing.T) {
	c := files{".env": "P=http://me:hunter2@proxy", "mcp.toml": `
mcp.environment = {PATH = "/bin", HTTPS_PROXY = "${P}"}
mcp_servers = {local = {command = "x", env.PATH = "/own"}, remote.url = "https://h"}`}.load(t).WithDefaults()
	equal(t, "local", c.Servers[0].Env, map[string]string{"PATH": "/own", "HTTPS_PROXY": "http://me:hunter2@proxy"})
	equal(t, "secrets", c.Servers[0].Secrets, []string{"hunter2"})
	equal(t, "remote", c.Servers[1].Env, nil)
}
