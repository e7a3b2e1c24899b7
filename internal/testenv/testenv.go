// Package testenv finds the programs that some tests need and Go cannot supply,
// and checks the lists of what has been released.
//
// A test whose program is missing is skipped with the reason, or fails when
// HERMES_MCP_REQUIRE_TOOLS is set, as it is in CI.
//
// The npm packages of .ci/package.json are looked for in .cache/npm, where
// .ci/setup installs them.
package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// Program returns the path of a program on PATH.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, name+" is not on PATH")
	}
	return path
}

// Node returns the path of node, which must be of that major version or later.
func Node(t testing.TB, major int) string {
	t.Helper()
	node := Program(t, "node")
	out, err := exec.CommandContext(t.Context(), node, "--version").Output()
	if err != nil {
		t.Fatalf("node --version: %v", err)
	}
	version := strings.TrimSpace(string(out))
	first, _, _ := strings.Cut(strings.TrimPrefix(version, "v"), ".")
	if have, _ := strconv.Atoi(first); have < major {
		Missing(t, fmt.Sprintf("node is %s, and %d or later is needed", version, major))
	}
	return node
}

// NodeModules returns the directory that holds the npm packages.
func NodeModules(t testing.TB) string {
	t.Helper()
	dir := filepath.Join(Root(t), ".cache", "npm", "node_modules")
	if _, err := os.Stat(dir); err != nil {
		Missing(t, "the npm packages are not installed: run .ci/setup")
	}
	return dir
}

// NPMBin returns the path of an npm package's command, such as
// "mcp-server-memory" or "conformance".
func NPMBin(t testing.TB, name string) string {
	t.Helper()
	Program(t, "node")
	return Program(t, filepath.Join(NodeModules(t), ".bin", name))
}

// Root returns the directory of the module under test.
func Root(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	for {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
		parent := filepath.Dir(dir)
		if parent == dir {
			t.Fatal("no go.mod above the working directory")
		}
		dir = parent
	}
}

// Missing ends a test that lacks something it needs.
func Missing(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("HERMES_MCP_REQUIRE_TOOLS") != "" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}
