//go:build unix

package launcher

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/auth/httpclient"
	"github.com/hermes-mcp/hermes-mcp/internal/process/proc"
)

const name = "@scope/server"

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
		t.Fatal(err)
	}
}

// cached returns an npx command in a home whose cache has a directory for each
// version.
func cached(t *testing.T, args string, versions ...string) proc.Command {
	home := t.TempDir()
	for _, version := range versions {
		dir := filepath.Join(home, ".npm", "_npx", version)
		write(t, dir+"/package.json", `{"dependencies":{"`+name+`":"^`+version+`"}}`)
		write(t, dir+"/node_modules/"+name+"/package.json", `{"name":"`+name+`","version":"`+version+`","bin":{"run":"index.js"}}`)
		write(t, dir+"/node_modules/.bin/run", "")
	}
	write(t, home+"/work/package.json", "{}")
	return proc.Command{Path: home + "/node/bin/npx", Args: strings.Fields(args), Dir: home + "/work", Env: []string{"HOME=" + home}}
}

// version returns the cached version that cmd runs, or "npx".
func version(cmd proc.Command) string {
	return filepath.Base(strings.TrimSuffix(cmd.Path, "/node_modules/.bin/run"))
}

func TestAPanicInTheTransportIsNoAnswerFromTheRegistry(t *testing.T) {
	client := &http.Client{Transport: httpclient.Func(func(*http.Request) (*http.Response, error) { panic("oops") })}
	if got := version(NewPlan(t.Context(), cached(t, "-y "+name, "1.9.0"), client).Command); got != "1.9.0" {
		t.Errorf("ran %s, want the cached version", got)
	}
}

func TestShortcut(t *testing.T) {
	for _, tc := range []struct {
		args, cache, latest string
		status              int
		want                string
		asks                int32
	}{
		{"-y " + name, "1.9.0 1.10.0", "1.10.0", 200, "1.10.0", 1},
		{"--yes " + name + "@latest", "1.9.0 1.10.0", "1.9.0", 200, "1.9.0", 1},
		{"-y " + name, "1.9.0", "1.10.0", 200, "npx", 1},
		{"-y " + name, "1.9.0", "1.8.0", 200, "1.9.0", 1},
		{"-y " + name, "1.9.0 1.10.0 2.0.0-beta.1", "", 503, "1.10.0", 1},
		{"-y " + name, "1.9.0", "", 401, "npx", 1},
		{"-y " + name, "", "1.0.0", 200, "npx", 0},
		{"-y " + name + "@1.9.0", "1.9.0 1.10.0", "1.10.0", 200, "1.9.0", 0},
		{"-y " + name + "@1.8.0", "1.9.0", "1.9.0", 200, "npx", 0},
		{"-y " + name + "@^1.0.0", "1.9.0", "1.9.0", 200, "npx", 0},
		{"-y " + name + "@next", "1.9.0", "1.9.0", 200, "npx", 0},
		{"-y --prefer-online " + name, "1.9.0", "1.9.0", 200, "npx", 0},
		{name + " -y", "1.9.0", "1.9.0", 200, "npx", 0},
	} {
		var asks atomic.Int32
		registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			asks.Add(1)
			if r.RequestURI != "/@scope%2fserver" {
				t.Errorf("asked for %s", r.RequestURI)
			}
			w.WriteHeader(tc.status)
			fmt.Fprintf(w, `{"versions":{"0.1.0":{}},"dist-tags":{"latest":%q}}`, tc.latest)
		}))
		cmd := cached(t, tc.args, strings.Fields(tc.cache)...)
		cmd.Env = append(cmd.Env, "NPM_CONFIG_REGISTRY="+registry.URL+"/")
		if got := version(NewPlan(t.Context(), cmd, nil).Command); got != tc.want || asks.Load() != tc.asks {
			t.Errorf("%+v: ran %s after %d requests", tc, got, asks.Load())
		}
		registry.Close()
	}
}

func TestShortcutKeepsArgumentsAndItsInput(t *testing.T) {
	cmd := cached(t, "-y "+name+"@1.0.0 -y -- /tmp", "1.0.0")
	cmd.Env = append(cmd.Env, "PATH=/bin")
	got := NewPlan(t.Context(), cmd, nil).Command
	if !slices.Equal(got.Args, []string{"-y", "--", "/tmp"}) || got.Getenv("PATH") != filepath.Dir(got.Path)+":/bin" {
		t.Errorf("got %+v", got)
	}
	if cmd.Getenv("PATH") != "/bin" {
		t.Errorf("the input became %+v", cmd)
	}
}

func TestShortcutLeavesDoubtfulCasesToNpx(t *testing.T) {
	const dir = ".npm/_npx/1.0.0/"
	for why, file := range map[string][2]string{
		"the project has its own": {"node_modules/" + name + "/package.json", "{}"},
		"an interrupted install":  {dir + "package.json", "{}"},
		"installed from git":      {dir + "package.json", `{"dependencies":{"` + name + `":"github:a/b"}}`},
		"a damaged manifest":      {dir + "node_modules/" + name + "/package.json", "{"},
		"another cache is in use": {".npmrc", "cache=~/elsewhere"},
	} {
		cmd := cached(t, "-y "+name+"@1.0.0", "1.0.0")
		write(t, filepath.Join(cmd.Getenv("HOME"), file[0]), file[1])
		if got := NewPlan(t.Context(), cmd, nil).Command; !reflect.DeepEqual(got, cmd) {
			t.Errorf("%s: ran %s", why, got.Path)
		}
	}
}

func TestProgramIsTheOneThatNpxChooses(t *testing.T) {
	for bin, want := range map[string]string{
		`"index.js"`:             "server",
		`{"a":"x","b":"x"}`:      "a",
		`{"a":"x","server":"y"}`: "server",
		`{"a":"x","b":"y"}`:      "",
		``:                       "",
	} {
		if got := (manifest{Name: name, Bin: []byte(bin)}).program(); got != want {
			t.Errorf("%s: got %q, want %q", bin, got, want)
		}
	}
}

func TestRegistryFollowsNpmsPrecedence(t *testing.T) {
	cmd := cached(t, "")
	check := func(want string) {
		t.Helper()
		if got := AsWritten(cmd, nil).loadNPMConfig(cmd, cmd.Dir).registry(name); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	check(defaultRegistry)
	for _, file := range []string{"node/etc/npmrc", ".npmrc", "work/.npmrc"} {
		write(t, filepath.Join(cmd.Getenv("HOME"), file), "registry="+file)
		check(file)
	}
	cmd.Env = append(cmd.Env, "npm_config_registry=variable")
	check("variable")
	write(t, filepath.Join(cmd.Getenv("HOME"), ".npmrc"), "@scope:registry=scoped")
	check("scoped")
}

type mute struct{}

func (mute) RoundTrip(r *http.Request) (*http.Response, error) {
	<-r.Context().Done()
	return nil, r.Context().Err()
}

func TestAMuteRegistryIsGivenTwoSeconds(t *testing.T) {
	for setting, want := range map[string]time.Duration{"offline=false": 2 * time.Second, "offline=true": 0} {
		cmd := cached(t, "-y "+name, "1.0.0")
		cmd.Env = append(cmd.Env, "npm_config_registry=http://localhost", "npm_config_"+setting)
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			got := version(NewPlan(t.Context(), cmd, &http.Client{Transport: mute{}}).Command)
			if got != "1.0.0" || time.Since(began) != want {
				t.Errorf("%s: ran %s after %v", setting, got, time.Since(began))
			}
		})
	}
}
