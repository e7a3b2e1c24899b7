package installed

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/internal/testenv/platform"
)

const (
	oldPackage = "nix/store/00000000000000000000000000000000-tool-1.0"
	newPackage = "nix/store/11111111111111111111111111111111-tool-2.0"
)

// A disk is a home directory. Its methods take and return paths below it, with slashes.
type disk string

// newDisk makes each file, and each "link -> target".
func newDisk(t *testing.T, files ...string) disk {
	platform.Unix(t, "lays out version managers' links and file modes")
	d := disk(t.TempDir())
	for _, file := range files {
		name, to, isLink := strings.Cut(file, " -> ")
		if err := os.MkdirAll(filepath.Dir(d.abs(name)), 0o700); err != nil {
			t.Fatal(err)
		}
		if !isLink {
			if err := os.WriteFile(d.abs(name), nil, 0o700); err != nil {
				t.Fatal(err)
			}
		} else if err := os.Symlink(d.abs(to), d.abs(name)); err != nil {
			t.Fatal(err)
		}
	}
	return d
}

func (d disk) abs(list string) string {
	var paths []string
	for path := range strings.FieldsSeq(list) {
		paths = append(paths, filepath.Join(string(d), path))
	}
	return strings.Join(paths, string(filepath.ListSeparator))
}

func (d disk) getenv(name string) string { return map[string]string{"HOME": string(d)}[name] }

func TestAGoneVersionIsFollowed(t *testing.T) {
	d := newDisk(t,
		"brew/Cellar/node@22/22.9.0/bin/node", "brew/opt/node@22 -> brew/Cellar/node@22/22.9.0",
		"mise/installs/node/22.9.0/bin/node", "mise/installs/node/22.10.0/bin/node", "mise/installs/node/24.0.0/bin/node", "mise/installs/node/24.0.0/bin/new",
		".nvm/versions/node/v24.1.0/bin/node",
		"fnm/v20/bin/node", "fnm/v22/bin/node", "run/fnm_multishells/97_1700 -> fnm/v20", "run/fnm_multishells/5_1800 -> fnm/v22",
		newPackage+"/bin/tool", ".nix-profile/bin/tool -> "+newPackage+"/bin/tool",
		"docs/versions/2.0/bin/x",
	)
	for path, want := range map[string]string{
		"brew/Cellar/node@22/22.1.0_1/bin/node": "brew/opt/node@22/bin/node",
		"mise/installs/node/22.1.0/bin":         "mise/installs/node/22.10.0/bin",
		"mise/installs/node/20.1.0/bin":         "mise/installs/node/24.0.0/bin",
		".nvm/versions/node/v22.0.0/bin/node":   ".nvm/versions/node/v24.1.0/bin/node",
		"run/fnm_multishells/41_1600/bin":       "fnm/v22/bin",
		oldPackage + "/bin/tool":                ".nix-profile/bin/tool",
		// These stay: the version is there, nothing replaced it, or it is no manager's.
		"mise/installs/node/22.9.0/bin/new": "mise/installs/node/22.9.0/bin/new",
		"brew/Cellar/uv/0.5.0/bin":          "brew/Cellar/uv/0.5.0/bin",
		"docs/versions/1.0/bin":             "docs/versions/1.0/bin",
	} {
		if got := Current(d.abs(path), d.getenv); got != d.abs(want) {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}

func TestAPastShellGivesWayToTheDefaultVersion(t *testing.T) {
	d := newDisk(t, "v20/bin/node", "v22/bin/node", "run/fnm_multishells/9_9 -> v20", ".local/share/fnm/aliases/default -> v22")
	if got, want := CurrentList(d.abs("a run/fnm_multishells/1_1/bin b"), d.getenv), d.abs("a .local/share/fnm/aliases/default/bin b"); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAShellInASharedDirectoryIsNotFollowed(t *testing.T) {
	d := newDisk(t, "theirs/bin/node", "tmp/fnm_multishells/9_9 -> theirs")
	if err := os.Chmod(d.abs("tmp"), 0o777); err != nil {
		t.Fatal(err)
	}
	if path := d.abs("tmp/fnm_multishells/1_1/bin"); Current(path, d.getenv) != path {
		t.Errorf("got %s", Current(path, d.getenv))
	}
}

func TestANixDirectoryGivesWayToEveryProfile(t *testing.T) {
	d := newDisk(t, ".nix-profile/bin/a", "nix/var/nix/profiles/default/bin/b")
	got := CurrentList(d.abs(oldPackage+"/bin"), d.getenv)
	if !strings.Contains(got, d.abs(".nix-profile/bin")) || !strings.Contains(got, d.abs("nix/var/nix/profiles/default/bin")) {
		t.Errorf("got %s", got)
	}
}

func TestNamesThatOutliveAnUpgrade(t *testing.T) {
	d := newDisk(t,
		"brew/Cellar/tool/1.0/bin/tool", "brew/Cellar/tool/0.9/bin/tool", "brew/opt/tool -> brew/Cellar/tool/1.0",
		"mise/installs/tool/1.0/tool", "mise/installs/tool/latest -> mise/installs/tool/1.0",
		newPackage+"/bin/tool", oldPackage+"/bin/tool", ".nix-profile/bin/tool -> "+newPackage+"/bin/tool",
		"fnm/v22/bin/tool", "fnm/aliases/default -> fnm/v22", "run/fnm_multishells/1_1 -> fnm/aliases/default",
	)
	for path, want := range map[string]string{
		"brew/Cellar/tool/1.0/bin/tool":    "brew/opt/tool/bin/tool",
		"mise/installs/tool/1.0/tool":      "mise/installs/tool/latest/tool",
		newPackage + "/bin/tool":           ".nix-profile/bin/tool",
		"run/fnm_multishells/1_1/bin/tool": "fnm/aliases/default/bin/tool",
		// The link leads to another version than this.
		"brew/Cellar/tool/0.9/bin/tool": "brew/Cellar/tool/0.9/bin/tool",
		oldPackage + "/bin/tool":        oldPackage + "/bin/tool",
	} {
		if got := BeyondUpgrade(d.abs(path), d.getenv); got != d.abs(want) {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}

func TestMerge(t *testing.T) {
	d := newDisk(t, "v22/bin/node", "run/fnm_multishells/2_2 -> v22", "venv/bin/server", "bin/sh")
	shell, want := d.abs("run/fnm_multishells/2_2/bin bin"), d.abs("v22/bin bin venv/bin")
	for _, earlier := range []string{d.abs("venv/bin run/fnm_multishells/1_1/bin gone bin"), want} {
		if got := Merge(shell, earlier, d.getenv); got != want {
			t.Errorf("after %s: got %s, want %s", earlier, got, want)
		}
	}
}

func TestClosest(t *testing.T) {
	got := closest("21.0.1", []string{"latest", "temurin-21.0.2", "17.0.1", "21.1.0", "21.0.9", "21.0.10", "25.0.0"})
	if want := []string{"21.0.10", "21.0.9", "21.1.0", "25.0.0", "17.0.1"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
