//go:build unix

package proc

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
)

func TestEnvironment(t *testing.T) {
	parent := strings.Fields(`PATH=/bin HOME=/h API_KEY=secret XDG_DATA_HOME=/x https_proxy=p NO_PROXY=n
		SSL_CERT_FILE=c REQUESTS_CA_BUNDLE=b DISPLAY=:0 PASSED=a=b SystemRoot=C: junk lang=x`)
	s := &config.Server{PassEnv: []string{"PASSED", "UNSET"}, Env: map[string]string{"HOME": "/own", "EMPTY": "", "Path": "/p"}}
	for windows, want := range map[bool]string{
		false: "DISPLAY=:0 EMPTY= HOME=/own NO_PROXY=n PASSED=a=b PATH=/bin Path=/p REQUESTS_CA_BUNDLE=b SSL_CERT_FILE=c XDG_DATA_HOME=/x https_proxy=p",
		true:  "DISPLAY=:0 EMPTY= HOME=/own NO_PROXY=n PASSED=a=b Path=/p REQUESTS_CA_BUNDLE=b SSL_CERT_FILE=c SystemRoot=C: XDG_DATA_HOME=/x https_proxy=p lang=x",
	} {
		if got := strings.Join(environment(parent, s, windows), " "); got != want {
			t.Errorf("on Windows %v:\n got %s\nwant %s", windows, got, want)
		}
	}
}

func TestResolve(t *testing.T) {
	root := t.TempDir()
	at := func(path string) string { return filepath.Join(root, path) }
	for path, mode := range map[string]os.FileMode{
		"bin/tool": 0o700, "bin/plain": 0o600, "own/tool": 0o700, "work/local": 0o700,
		"my apps/tool": 0o700, "hermes/node/bin/npx": 0o700, "user/tool": 0o700,
	} {
		if err := os.MkdirAll(filepath.Dir(at(path)), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(at(path), nil, mode); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Symlink(at("work"), at("user/link")); err != nil {
		t.Fatal(err)
	}
	resolve := func(s config.Server) (Command, error) {
		return Resolve(&s, []string{"PATH=:" + at("bin"), "HOME=" + at("user")}, at("hermes"))
	}

	linked, _ := resolve(config.Server{Command: "../own/tool", Dir: at("user/link")})
	if want, _ := filepath.EvalSymlinks(at("own/tool")); linked.Path != want {
		t.Errorf("from a link, the command is %q, want %q", linked.Path, want)
	}
	for want, s := range map[string]config.Server{
		"bin/tool":            {Command: " tool "},
		"own/tool":            {Command: "tool", Env: map[string]string{"PATH": at("own")}},
		"work/local":          {Command: "./local", Dir: at("work")},
		"my apps/tool":        {Command: at("my apps/tool")},
		"hermes/node/bin/npx": {Command: "npx"},
		"user/tool":           {Command: "~/tool", Dir: "~"},
	} {
		cmd, err := resolve(s)
		if err != nil || cmd.Path != at(want) {
			t.Errorf("%q resolves to %q, %v, want %q", s.Command, cmd.Path, err, want)
		}
		if path := cmd.Getenv("PATH"); strings.Count(path, filepath.Dir(cmd.Path)) != 1 {
			t.Errorf("%q has PATH %q, want its directory once", s.Command, path)
		}
	}

	for want, s := range map[string]config.Server{
		`"absent" was not found in PATH: Install it`:     {Command: "absent"},
		`"local" was not found in PATH`:                  {Command: "local", Dir: at("work")},
		`work/absent" was not found`:                     {Command: "./absent", Dir: at("work")},
		`"tool ..." has spaces and is not a file: Put o`: {Command: "tool --key secret"},
		"split the rest into args":                       {Command: "tool ./some/path"},
		"permission denied":                              {Command: at("bin/plain")},
		"is a directory":                                 {Command: at("bin")},
		"does not exist":                                 {Command: "tool", Dir: at("absent")},
		"is not a directory":                             {Command: "tool", Dir: at("bin/tool")},
	} {
		_, err := resolve(s)
		if of := failure.Of(err); of.Class != failure.Permanent || !strings.Contains(err.Error()+": "+of.Next, want) {
			t.Errorf("%q gives %v (%s), want a permanent error with %q", s.Command, err, of.Next, want)
		}
	}
}

func TestMarkersOfOuterHostsArePassedOn(t *testing.T) {
	got := withMarkers([]string{"A=1"}, []string{"B=2", markerEntry("OUTER.7")}, "INNER.1")
	if want := []string{"A=1", "HERMES_MCP_SPAWN_OUTER=7", "HERMES_MCP_SPAWN_INNER=1"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestBatchCommandLine(t *testing.T) {
	if !isBatch(`C:\node\NPX.CMD`) || isBatch(`C:\node\node.exe`) {
		t.Error("isBatch goes by something other than the extension")
	}
	got, err := batchCommandLine(`C:\a b\npx.cmd`, []string{"a&b", `x\"y`, "%PATH%", `dir\`, ""})
	want := `cmd.exe /e:ON /v:OFF /d /s /c ""C:\a b\npx.cmd" "a&b" "x\\""y" "%%cd:~,%PATH%%cd:~,%" "dir\\" """`
	if got != want || err != nil {
		t.Errorf("got %s, %v\nwant %s", got, err, want)
	}
	_, err = batchCommandLine("npx.cmd", []string{"a\nb"})
	wantError(t, err, "line break in argument 1")
}
