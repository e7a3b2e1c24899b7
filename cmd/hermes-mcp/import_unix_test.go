//go:build unix

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestApplyRefusesAProgramThatGoRunBuilt(t *testing.T) {
	const entry = `{"mcpServers":{"b":{"command":"fake"}}}`
	d := newTestHome(t, "")
	d.write("editor.json", entry)
	own := d.read("mcp.toml")
	for _, dir := range []string{"go-build123/b001/exe", "cache/0e/" + strings.Repeat("0e", 32) + "-d"} {
		cmd := d.command("import", "--apply", filepath.Join(d.home, "editor.json"))
		built := filepath.Join(d.home, dir, "hermes-mcp")
		d.must(os.MkdirAll(filepath.Dir(built), 0o700))
		d.must(os.Link(cmd.Path, built))
		cmd.Path = built

		out, _ := cmd.CombinedOutput()
		if cmd.ProcessState.ExitCode() != 2 || !strings.Contains(string(out), "go install") {
			t.Errorf("in %s: %v: %s", dir, cmd.ProcessState, out)
		}
		d.equal("the editor's file", d.read("editor.json"), entry)
		d.equal("our config", d.read("mcp.toml"), own)
	}
}
