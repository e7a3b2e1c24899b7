//go:build unix

package launcher

import (
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
)

func registry(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/" + name:
		fmt.Fprint(w, `{"dist-tags":{"latest":"2.1.0","next":"3.0.0-rc.1"},"versions":{"1.9.0":{},"1.10.0":{},"2.1.0":{},"2.2.0":{},"3.0.0-rc.1":{}}}`)
	case "/pypi/server/json":
		fmt.Fprint(w, `{"info":{"version":"4.0"}}`)
	default:
		http.Error(w, "down", http.StatusServiceUnavailable)
	}
}

func TestVersionsThatWouldRun(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(registry))
	defer server.Close()
	for _, tc := range []struct{ line, cache, want string }{
		{"npx -y NAME", "", "2.1.0"},
		{"npx -y NAME", "1.9.0", "2.1.0"},
		{"npx -y NAME", "2.2.0", "2.2.0"},
		{"npx NAME@next", "1.9.0", "3.0.0-rc.1"},
		{"npx --tag next NAME", "", "3.0.0-rc.1"},
		{"npx NAME@2", "", "2.1.0"},
		{"npx NAME@^1.2.0", "1.9.0 2.1.0", "1.9.0 1.10.0"},
		{"npx --offline NAME", "1.9.0", "1.9.0"},
		{"npx NAME@^7", "", `the registry has no version for "^7"`},
		{"npx --registry URL/other NAME", "", "GET URL/other/@scope%2fserver: HTTP 503"},
		{"cmd /c cd . && npx NAME", "", "2.1.0"},
		{"uvx server", "", "4.0"},
		{"pipx run --index-url=URL/simple/ server", "", "4.0"},
		{"uvx --from server<4 server", "", "a range of versions is not resolved"},
	} {
		fill := strings.NewReplacer("NAME", name, "URL", server.URL).Replace
		program, args, _ := strings.Cut(fill(tc.line), " ")
		cmd := cached(t, args, strings.Fields(tc.cache)...)
		cmd.Path = filepath.Join(filepath.Dir(cmd.Path), program)
		cmd.Env = append(cmd.Env, "npm_config_registry="+server.URL, "UV_DEFAULT_INDEX="+server.URL+"/simple")
		pkg, _ := Parse(cmd)
		versions, err := NewPlan(t.Context(), cmd, nil).Versions(t.Context(), pkg)
		got := strings.Join(versions, " ")
		if err != nil {
			got = err.Error()
		}
		if got != fill(tc.want) {
			t.Errorf("%+v: got %s", tc, got)
		}
	}
}

func TestTheProjectsOwnCopyIsTheOneThatWouldRun(t *testing.T) {
	cmd := cached(t, "-y "+name, "1.9.0")
	write(t, cmd.Dir+"/node_modules/"+name+"/package.json", `{"version":"0.5.0"}`)
	pkg, _ := Parse(cmd)
	if got, err := NewPlan(t.Context(), cmd, nil).Versions(t.Context(), pkg); err != nil || strings.Join(got, " ") != "0.5.0" {
		t.Errorf("got %q, %v", got, err)
	}
}

// The cache is out of date, so the shortcut is taken only if the registry cannot be asked.
func TestTheRegistryIsAskedAsNpmWould(t *testing.T) {
	private := httptest.NewUnstartedServer(http.HandlerFunc(registry))
	private.Config.ErrorLog = log.New(io.Discard, "", 0)
	private.StartTLS()
	defer private.Close()
	proxy := httptest.NewServer(http.HandlerFunc(registry))
	defer proxy.Close()
	ca := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: private.Certificate().Raw}))
	inline := `"` + strings.ReplaceAll(ca, "\n", `\n`) + `"`

	for npmrc, warning := range map[string]string{
		"registry=" + private.URL:                                    "unknown authority",
		"registry=" + proxy.URL + "/other":                           "HTTP 503",
		"cafile=~/ca.pem\nproxy=false\nregistry=" + private.URL:      "",
		"ca=" + inline + "\nregistry=" + private.URL:                 "",
		"ca[]=" + inline + "\nca[]=other\nregistry=" + private.URL:   "",
		"strict-ssl=false\nregistry=" + private.URL:                  "",
		"registry=http://registry.invalid\nproxy=" + proxy.URL:       "",
		"registry=http://registry.invalid\nhttps-proxy=" + proxy.URL: "",
	} {
		cmd := cached(t, "-y "+name, "1.9.0")
		write(t, cmd.Getenv("HOME")+"/ca.pem", ca)
		write(t, cmd.Getenv("HOME")+"/.npmrc", npmrc)
		plan, want := NewPlan(t.Context(), cmd, nil), "npx"
		if warning != "" {
			want = "1.9.0"
		}
		if got := version(plan.Command); got != want || !strings.Contains(plan.Warning, warning) ||
			strings.Contains(plan.Warning, "cached "+name+"@1.9.0") != (warning != "") {
			t.Errorf("%.60q: ran %s, with the warning %q", npmrc, got, plan.Warning)
		}
	}
}

func TestShortcutThroughCmd(t *testing.T) {
	for line, want := range map[string]string{
		"cmd /c npx -y NAME@1.0.0 arg":       "1.0.0",
		"cmd /c npx -y NAME@1.0.0 %HOME%":    "cmd",
		"cmd /c cd x && npx -y NAME@1.0.0":   "cmd",
		"cmd.exe /c npx -y NAME@1.0.0 inWSL": "cmd.exe",
	} {
		program, args, _ := strings.Cut(strings.ReplaceAll(line, "NAME", name), " ")
		cmd := cached(t, args, "1.0.0")
		cmd.Path = "/bin/" + program
		if got := NewPlan(t.Context(), cmd, nil).Command; version(got) != want || want == "1.0.0" && strings.Join(got.Args, " ") != "arg" {
			t.Errorf("%s: ran %s %q", line, got.Path, got.Args)
		}
	}
}

func TestExplainAddon(t *testing.T) {
	for stderr, want := range map[string]string{
		"Error: The module '/home/a b/.npm/_npx/1f/node_modules/db/node_modules/x/build/x.node'\n  NODE_MODULE_VERSION 115": "`npm rebuild --prefix '/home/a b/.npm/_npx/1f'`",
		`Error: The module '\\?\C:\app\node_modules\x\x.node' NODE_MODULE_VERSION 115`:                                      "`npm rebuild --prefix 'C:\\app'`",
		"Error: /srv/node_modules/x/x.node: undefined symbol\n  code: 'ERR_DLOPEN_FAILED'":                                  "`npm rebuild --prefix /srv`",
		"code: 'ERR_DLOPEN_FAILED'":          "`npm rebuild` in",
		"Error: Cannot find module 'x.node'": "",
	} {
		got := failure.Of(ExplainAddon(errors.New("the process exited; its stderr ended with:\n  " + stderr)))
		if !strings.Contains(got.Next, want) || (got.Class == failure.Permanent) != (want != "") {
			t.Errorf("%s: class %d, and %q", stderr, got.Class, got.Next)
		}
	}
}
