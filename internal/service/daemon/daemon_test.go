package daemon

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv/platform"
)

func TestTheEnvironmentIsTheSameFromAnyParent(t *testing.T) {
	platform.Unix(t, "Windows has another base environment")
	home := t.TempDir()
	text := "[mcp.environment]\nPATH = '/mine:${PATH}'\nLEAK = '${EDITOR_ONLY:-none}'\n"
	if err := os.WriteFile(filepath.Join(home, "mcp.toml"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("EDITOR_ONLY", "seen")
	got, err := Environment(config.Location{Root: home}, []string{"HOME=/h", "PATH=/editor", "EDITOR_ONLY=seen", "HERMES_MCP_SPAWN_X=1"})
	if want := []string{"HERMES_HOME=" + home, "HOME=/h", "LEAK=none", "PATH=/mine:" + systemPath}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestAProgramThatHasGoneIsLookedForInPATH(t *testing.T) {
	platform.Unix(t, "finds a program that has no .exe")
	link, ours, recorded := t.TempDir(), t.TempDir(), t.TempDir()
	t.Setenv("PATH", ours)
	program, environ := Program{filepath.Join(link, programName), "/gone/hermes-mcp"}, []string{"PATH=.:" + recorded}
	if _, err := program.find(environ); err == nil || !strings.Contains(err.Error(), "/gone/hermes-mcp") {
		t.Errorf("with no program anywhere: %v", err)
	}
	for _, dir := range []string{recorded, ours, link} {
		want := filepath.Join(dir, programName)
		if err := os.WriteFile(want, nil, 0o700); err != nil {
			t.Fatal(err)
		}
		if got, err := program.find(environ); got != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

func TestTheLinkThatWeWereRunByComesFirst(t *testing.T) {
	platform.Unix(t, "makes a link to this program")
	self, err := os.Executable()
	link := filepath.Join(t.TempDir(), "link")
	if err := errors.Join(err, os.Symlink(self, link)); err != nil {
		t.Fatal(err)
	}
	defer func(name string) { os.Args[0] = name }(os.Args[0])
	// A parent may give any name, such as that of another program.
	for name, want := range map[string]Program{link: {link, self}, "/bin/sh": {self}} {
		os.Args[0] = name
		if got := ThisProgram(); !slices.Equal(got, want) {
			t.Errorf("run as %s: got %q, want %q", name, got, want)
		}
	}
}
