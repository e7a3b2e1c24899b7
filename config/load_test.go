package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"
)

const testUserHome = "/home/tester"

func TestMain(m *testing.M) {
	for _, name := range []string{homeVariable, filesVariable, limitVariable, safeModeVariable} {
		os.Unsetenv(name)
	}
	os.Setenv("HOME", testUserHome)
	os.Setenv("USERPROFILE", testUserHome)
	m.Run()
}

// files maps paths in a home directory to their content.
type files map[string]string

func (f files) write(t testing.TB) string {
	t.Helper()
	home := t.TempDir()
	for name, content := range f {
		path := filepath.Join(home, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return home
}

func (f files) try(t testing.TB, opts ...Option) (*Config, error) {
	t.Helper()
	home := f.write(t)
	return Load(append([]Option{Home(home), WorkDir(home)}, opts...)...)
}

func (f files) load(t testing.TB, opts ...Option) *Config {
	t.Helper()
	c, err := f.try(t, opts...)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("error %v, want one with %q and no secret", err, part)
	}
}

func wantWarnings(t *testing.T, c *Config, parts ...string) {
	t.Helper()
	if !slices.EqualFunc(c.Warnings, parts, func(w Warning, part string) bool {
		return strings.Contains(w.String(), part) && !strings.Contains(w.String(), "hunter2")
	}) {
		t.Errorf("warnings:\n got %q\nwant %q, and no secret", c.Warnings, parts)
	}
}

func commands(c *Config) string {
	var pairs []string
	for _, s := range c.Servers {
		pairs = append(pairs, s.Name+"="+s.Command)
	}
	return strings.Join(pairs, " ")
}

func TestLaterFilesWin(t *testing.T) {
	c := files{
		"config.yaml": `
model: {default: "${NOT_OURS}", default: twice}
mcp_discovery_timeout: 1.5
mcp_single_query_discovery_timeout: 15
timeouts: {mcp: {tool_call: 45}, terminal: 9}
mcp: {auto_reload_on_config_change: true, discovery_concurrency: 0, connect_timeout: 7, idle_timeout_seconds: 1}
base: &base {command: shared, lazy: true}
mcp_servers:
  z: {<<: *base}
  a: {<<: *base, command: own}
`,
		"mcp.toml": `
mcp = {connect_timeout = 8, lifecycle.idle_timeout_seconds = 2}
[mcp_servers.m]
command = "new"
[mcp_servers.z]
command = "ours"
`,
	}.load(t)
	wantWarnings(t, c)
	equal(t, "servers", commands(c), "z=ours a=own m=new")
	equal(t, "replaced entry", c.Servers[0], Server{Name: "z", Command: "ours", Source: filepath.Join(c.Home, "mcp.toml")})
	equal(t, "merged key", c.Servers[1].Lazy, true)
	equal(t, "policy", c.Policy, Policy{Timeout: 45 * time.Second, ConnectTimeout: 8 * time.Second, IdleTimeout: 2 * time.Second})
	equal(t, "concurrency", c.Discovery.Concurrency, Off)
}

func TestEveryFormatAndEncodingGivesTheSameServer(t *testing.T) {
	wide := func(s string, high, low int) string {
		var b []byte
		for _, unit := range utf16.Encode([]rune(s)) {
			b = append(b, byte(unit>>high), byte(unit>>low))
		}
		return string(b)
	}
	want := Server{
		Name: "größe", Command: "run", Args: []string{"1.10", "123456789012345678901234567890", "true"},
		Env: map[string]string{"TOKEN": "pä$$W0RD"}, Secrets: []string{"pä$$W0RD"}, Policy: Policy{Timeout: 1500 * time.Millisecond},
	}
	for name, content := range map[string]string{
		"a.yaml":  "mcp_servers:\n  größe:\n    command: run\n    args: [1.10, 123456789012345678901234567890, true]\n    env:\n      TOKEN: ${T}\n    timeout: 1.5\n",
		"a.toml":  "[mcp_servers.'größe']\ncommand = 'run'\nargs = [1.10, 123456789012345678901234567890, true]\nenv.TOKEN = '${T}'\ntimeout = 1.5\n",
		"a.jsonc": "// mine\n{\"mcpServers\": {\"größe\": {\"command\": \"run\",\n\"args\": [1.10, 123456789012345678901234567890, true], \"env\": {\"TOKEN\": \"${T}\"}, \"timeout\": 1.5,}}}\n",
	} {
		for form, save := range map[string]func(string) string{
			"plain":        func(s string) string { return s },
			"BOM and CRLF": func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") },
			"CR":           func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
			"UTF-16LE":     func(s string) string { return wide("\ufeff"+s, 0, 8) },
			"UTF-16BE":     func(s string) string { return wide(s, 8, 0) },
		} {
			c := files{name: save(content), ".env": save("T=pä$$W0RD\nU=1\n")}.load(t, Files(name))
			want.Source = filepath.Join(c.Home, name)
			equal(t, name+" "+form, c.Servers, []Server{want})
			wantWarnings(t, c)
		}
	}
}

func TestWhichFilesAreRead(t *testing.T) {
	f := files{
		"config.yaml": "mcp_servers: {s: {command: default}}",
		"a.json":      `{"mcpServers": {"s": {"command": "a"}, "a": {"command": "a"}}}`,
		"b":           "mcp_servers.s.command = 'b'",
	}
	equal(t, "repeated option", commands(f.load(t, Files("a.json"), Files("b"))), "s=b a=a")
	equal(t, "no paths", commands(f.load(t, Files())), "s=default")

	t.Setenv(homeVariable, f.write(t))
	c, err := Load()
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "files", c.Files, []string{filepath.Join(c.Home, "config.yaml"), filepath.Join(c.Home, "mcp.toml"), filepath.Join(c.Home, ".env")})
	equal(t, "home from the environment", commands(c), "s=default")

	t.Setenv(filesVariable, strings.Join([]string{"a.json", "b", "", "a.json"}, string(filepath.ListSeparator)))
	equal(t, "list from the environment", commands(f.load(t)), "s=a a=a")
	equal(t, "option over the environment", commands(f.load(t, Files("b"))), "s=b")

	if _, err := f.try(t, Files("gone.yaml")); !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), "gone.yaml") {
		t.Errorf("a missing file: %v", err)
	}
}

func TestNoFilesIsAnEmptyConfig(t *testing.T) {
	for _, f := range []files{{}, {"config.yaml": "", "mcp.toml": "# none", ".env": ""}, {"config.yaml": "mcp_servers:\nmcp:"}, {"config.yaml": "mcp_servers: []"}} {
		c := f.load(t)
		equal(t, "servers", c.Servers, nil)
		wantWarnings(t, c)
	}
}

func TestNoHomeDirectory(t *testing.T) {
	path := filepath.Join(files{"a.yaml": "mcp_servers: {s: {command: a}}"}.write(t), "a.yaml")
	t.Setenv("HOME", "")
	t.Setenv("USERPROFILE", "")
	_, err := Load()
	wantError(t, err, homeVariable)
	if c, err := Load(Files(path)); err != nil || c.Home != "" || commands(c) != "s=a" {
		t.Errorf("with a named file: %+v, %v", c, err)
	}
}

func TestFileErrors(t *testing.T) {
	bomb := "A=" + strings.Repeat(".", 9<<20) + "\nA=${A}${A}"
	for want, f := range map[string]files{
		"config.yaml:2: invalid YAML":              {"config.yaml": "a: 1\nb: *hunter2"},
		"mcp.toml:2: invalid TOML":                 {"mcp.toml": "\r\ntoken = hunter2"},
		"config.yaml: the file holds a list":       {"config.yaml": "- hunter2"},
		"config.yaml:1: mcp_servers must be a map": {"config.yaml": "mcp_servers: [{name: hunter2}]"},
		".env:1: the text is not UTF-8":            {".env": "A=hunter2\xe4"},
		".env: A: variables expand":                {".env": bomb},
		"mcp.toml: ":                               {"mcp.toml/is-a-directory": ""},
	} {
		_, err := f.try(t)
		wantError(t, err, want)
	}
}

func TestSizeLimit(t *testing.T) {
	f := files{"config.yaml": "#" + strings.Repeat("x", 2048)}
	t.Setenv(limitVariable, "2KiB")
	_, err := f.try(t)
	wantError(t, err, "over the limit of 2048 bytes; "+limitVariable)
	t.Setenv(limitVariable, "2049")
	f.load(t)

	t.Setenv(limitVariable, "big")
	_, err = f.try(t)
	wantError(t, err, limitVariable+": it must be a size")

	t.Setenv(limitVariable, "")
	_, err = files{".env": strings.Repeat("#", 16<<20+1)}.try(t)
	wantError(t, err, "16 MiB")
}

func TestFileWarnings(t *testing.T) {
	c := files{
		".env":        "A=1\nhunter2\n",
		"config.yaml": "mcp: {}\nmcp_server: {}\nmcp: {timeuot: 1}\nmcp_servers:\n  s: {command: one}\n  s: {command: two}\n",
		"mcp.toml":    "timeout = 3\nmcp = 1",
	}.load(t)
	wantWarnings(t, c,
		".env:2: the line is ignored",
		"config.yaml:1: mcp is ignored here",
		`config.yaml:3: unknown key "mcp.timeuot" is ignored; did you mean "timeout"?`,
		`config.yaml:2: unknown key "mcp_server" is ignored; did you mean "mcp_servers"?`,
		`config.yaml:5: server "s": this entry is ignored`,
		"mcp.toml:2: mcp is ignored: it must be a map",
		`mcp.toml:1: unknown key "timeout"`)
	equal(t, "servers", commands(c), "s=two")

	wantWarnings(t, files{"package.json": `{"name": "x"}`}.load(t, Files("package.json")), "package.json: the file has no mcp_servers")
}

func TestWarningsAreBoundedAndPrintable(t *testing.T) {
	var junk strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&junk, "k%d = 1\n", i)
	}
	c := files{"mcp.toml": junk.String()}.load(t)
	equal(t, "warnings", c.Warnings[maxWarnings:], []Warning{{Text: "further warnings are left out"}})

	if s := (Warning{File: "a\x1b[2J", Server: "b\n", Text: "c\r"}).String(); strings.ContainsAny(s, "\x1b\n\r") {
		t.Errorf("String() = %q", s)
	}
}

func TestSafeMode(t *testing.T) {
	f := files{"config.yaml": "mcp_servers: {s: {command: a}}"}
	for setting, want := range map[string]string{"1": "", "TRUE": "", "please": "", "0": "s=a", "": "s=a"} {
		t.Setenv(safeModeVariable, setting)
		equal(t, setting, commands(f.load(t)), want)
	}
	t.Setenv(safeModeVariable, "")
	wantWarnings(t, files{".env": safeModeVariable + "=1", "config.yaml": "{broken"}.load(t), "no servers are loaded")
}

func TestProfiles(t *testing.T) {
	f := files{
		".env":                      "WHO=root\nROOT_ONLY=hunter2",
		"config.yaml":               "mcp_servers: {root: {command: a}}",
		"profiles/work/.env":        "WHO=worker",
		"profiles/work/config.yaml": "mcp_servers: {s: {command: '${WHO}${ROOT_ONLY:-}'}}",
		"profiles/home/mcp.toml":    "",
		"profiles/.trash/x":         "",
		"profiles/notes":            "a file",
	}
	c := f.load(t, Profile("work"))
	equal(t, "profile", []string{c.Profile, filepath.Base(c.Home), commands(c)}, []string{"work", "work", "s=worker"})
	equal(t, "default", commands(f.load(t, Profile("default"))), "root=a")

	names, err := Profiles(Home(f.write(t)))
	equal(t, "names", fmt.Sprint(names, err), "[home work] <nil>")
	names, err = Profiles(Home(t.TempDir()))
	equal(t, "no names", fmt.Sprint(names, err), "[] <nil>")

	_, err = f.try(t, Profile("worj"))
	wantError(t, err, `did you mean "work"?`)
	for _, name := range []string{"..", "../profiles/work", `a\b`, ".trash", "-x", strings.Repeat("a", 65)} {
		_, err = f.try(t, Profile(name))
		wantError(t, err, "cannot name a profile")
	}
}

func TestGatewaySettings(t *testing.T) {
	c := files{
		".env":        "CI_TOKEN=from-env",
		"config.yaml": "mcp: {gateway: {max_sessions: 3, tokens: {kept: one, rotated: old, revoked: older}}}",
		"mcp.toml": `[mcp.gateway]
startup_wait = 0
[mcp.gateway.tokens]
rotated = "${CI_TOKEN}"
revoked = "${NO_SUCH_TOKEN}"
empty = ""
twin = "one"`,
	}.load(t)
	equal(t, "gateway", c.Gateway, Gateway{StartupWait: Off, MaxSessions: 3, Tokens: []Token{{"kept", "one"}, {"rotated", "from-env"}}})
	wantWarnings(t, c, "revoked is ignored: the variable NO_SUCH_TOKEN", "empty is ignored", "twin is ignored")
}

func FuzzLoad(f *testing.F) {
	f.Add("mcp_servers: {s: {command: sh, args: \"-c '${A:-${B}}'\", timeout: 1e400}}", "A=${A}x")
	f.Add("[mcp_servers.s]\nurl = 'http://u:${A}@h/?key=%zz'\nclient_cert = []", "A='\\''")
	f.Add(`{"mcpServers": {"": null}, "mcp": {"gateway": {"tokens": {"a": null}}}}`, "")
	f.Fuzz(func(t *testing.T, content, env string) {
		c, err := files{"config": content, ".env": env}.try(t, Files("config"))
		if err != nil {
			return
		}
		once := c.WithDefaults()
		equal(t, "resolved twice", once.WithDefaults(), once)
	})
}
