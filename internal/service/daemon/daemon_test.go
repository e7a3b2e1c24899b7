package daemon

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/config"
)

func TestTheEnvironmentIsTheSameFromAnyParent(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("has another base")
	}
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
