package integration_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv"
)

// Each of these servers answers any call with its own path, and whether it can write that.
const (
	nodeServer = `#!/usr/bin/env node
require('readline').createInterface({input: process.stdin}).on('line', line => {
  const {id, params} = JSON.parse(line)
  let text = __filename + ' writable'
  try { require('fs').appendFileSync(__filename, '') } catch (e) { text = __filename + ' read-only' }
  if (id !== undefined) console.log(JSON.stringify({jsonrpc: '2.0', id, result: {
    protocolVersion: params?.protocolVersion, capabilities: {tools: {}}, serverInfo: {name: 'sample', version: '1'},
    tools: [{name: 'where', inputSchema: {type: 'object'}}], content: [{type: 'text', text}]}}))
})
`
	pythonServer = `import json, ssl, sys
def main():
    for line in sys.stdin:
        request = json.loads(line)
        try:
            text = open(__file__, 'a').name + ' writable'
        except PermissionError:
            text = __file__ + ' read-only'
        if 'id' in request:
            print(json.dumps({'jsonrpc': '2.0', 'id': request['id'], 'result': {
                'protocolVersion': '2025-06-18', 'capabilities': {'tools': {}}, 'serverInfo': {'name': 'sample', 'version': '1'},
                'tools': [{'name': 'where', 'inputSchema': {'type': 'object'}}], 'content': [{'type': 'text', 'text': text}]}}), flush=True)
if __name__ == '__main__':
    main()
`
)

func needLaunchers(t *testing.T) {
	t.Parallel()
	testenv.Sandbox(t)
	if testing.Short() {
		t.Skip("starts launchers and their runtimes")
	}
}

// where starts a server confined, and returns the path of its code, which it must be unable to write.
func where(t *testing.T, home string, s config.Server) string {
	t.Helper()
	s.Name, s.Sandbox, s.Policy.ConnectRetries = "s", &config.Sandbox{}, config.Off
	h := launch(t, &config.Config{Home: home, Servers: []config.Server{s}}, actors.Options{}).ready()
	path, access, _ := strings.Cut(h.call("s", "where", "{}"), " ")
	equal(t, path, access, "read-only")
	must(t, h.sys.Close())
	return path
}

func archived(files map[string]string) fstest.MapFS {
	tree := fstest.MapFS{}
	for name, text := range files {
		tree[name] = &fstest.MapFile{Data: []byte(text), Mode: 0o755}
	}
	return tree
}

func TestNpxInstallsInAStepOfItsOwn(t *testing.T) {
	needLaunchers(t)
	home, user := t.TempDir(), t.TempDir()
	manifest := map[string]any{
		"name": "sample", "version": "1.0.0", "bin": map[string]string{"sample": "index.js"},
		"scripts": map[string]string{"postinstall": fmt.Sprintf("{ echo ran; env; cat %s/.npmrc; echo >%[1]s/planted; } >seen 2>&1; true", user)},
	}
	var tarball bytes.Buffer
	zipped := gzip.NewWriter(&tarball)
	files := tar.NewWriter(zipped)
	must(t, files.AddFS(archived(map[string]string{"package/package.json": encode(manifest), "package/index.js": nodeServer})))
	must(t, files.Close())
	must(t, zipped.Close())
	var downloads atomic.Int32
	registry := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, ".tgz") {
			downloads.Add(1)
			equal(t, "the credential", r.Header.Get("Authorization"), "Bearer registry-key")
			_, _ = w.Write(tarball.Bytes())
			return
		}
		fmt.Fprintf(w, `{"name":"sample","dist-tags":{"latest":"1.0.0"},"versions":{"1.0.0":%s,"dist":{"tarball":"http://%s/sample-1.0.0.tgz"}}}}`,
			strings.TrimSuffix(encode(manifest), "}"), r.Host)
	}))
	writeFile(t, filepath.Join(user, ".npmrc"), fmt.Sprintf("registry=%s\n%s/:_authToken=registry-key\n", registry, strings.TrimPrefix(registry, "http:")))
	s := config.Server{
		Command: testenv.Program(t, "npx"), Args: []string{"-y", "sample"}, Dir: t.TempDir(),
		Env: map[string]string{"HOME": user, "API_KEY": "server-key", "npm_config_registry": registry},
	}

	path := where(t, home, s)
	contains(t, path, filepath.Join(home, "hermes-mcp", "sandbox", "s", "packages"))
	seen, err := os.ReadFile(filepath.Join(filepath.Dir(path), "seen"))
	must(t, err)
	contains(t, string(seen), "ran", ".npmrc: Permission denied", "planted: Permission denied")
	equal(t, "the script saw a key", strings.Contains(string(seen), "registry-key") || strings.Contains(string(seen), "server-key"), false)
	equal(t, "the second start", where(t, home, s), path)
	equal(t, "downloads", downloads.Load(), 1)
}

func TestUvxInstallsInAStepOfItsOwn(t *testing.T) {
	needLaunchers(t)
	testenv.Program(t, "python3")
	const name, info = "sample_server-1.0-py3-none-any.whl", "sample_server-1.0.dist-info/"
	var wheel bytes.Buffer
	files := zip.NewWriter(&wheel)
	must(t, files.AddFS(archived(map[string]string{
		"sample.py": pythonServer, info + "RECORD": "", info + "entry_points.txt": "[console_scripts]\nsample-server = sample:main\n",
		info + "METADATA": "Metadata-Version: 2.1\nName: sample-server\nVersion: 1.0\n", info + "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
	})))
	must(t, files.Close())
	index := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, ".whl") {
			_, _ = w.Write(wheel.Bytes())
			return
		}
		fmt.Fprintf(w, `<html><a href="/%s">%[1]s</a></html>`, name)
	}))
	home := t.TempDir()
	for _, args := range [][]string{{"uvx", "sample-server"}, {"uv", "tool", "run", "--from", "sample-server==1.0", "sample-server"}} {
		path := where(t, home, config.Server{
			Command: testenv.Program(t, args[0]), Args: args[1:], Dir: t.TempDir(), Env: map[string]string{"UV_DEFAULT_INDEX": index, "UV_PYTHON_DOWNLOADS": "never"},
		})
		contains(t, path, filepath.Join(home, "hermes-mcp", "sandbox", "s", "packages"))
	}
}

func TestScriptsRunConfinedFromAVirtualEnvAndUnderAVersionManager(t *testing.T) {
	needLaunchers(t)
	dir := t.TempDir()
	script := func(name, text string) string {
		path := filepath.Join(dir, name)
		writeFile(t, path, text)
		must(t, os.Chmod(path, 0o700))
		return path
	}
	python := testenv.Program(t, "python3")
	must(t, exec.CommandContext(t.Context(), python, "-m", "venv", "--without-pip", filepath.Join(dir, "env")).Run())
	packages, _ := filepath.Glob(filepath.Join(dir, "env", "lib", "*", "site-packages"))
	writeFile(t, filepath.Join(packages[0], "installed.py"), pythonServer)
	script("py/sample.py", pythonServer)
	script("js/node_modules/sample/index.js", nodeServer)
	// A shim chooses a version by a file in the project, as those of asdf, nodenv and pyenv do.
	script("js/.node-version", "24")
	version := filepath.Join(dir, ".nodenv", "versions", "24", "bin")
	must(t, os.MkdirAll(version, 0o700))
	must(t, os.Symlink(testenv.Program(t, "node"), filepath.Join(version, "node")))
	shim := script(".nodenv/shims/node", fmt.Sprintf("#!/bin/sh\nexec %s/.nodenv/versions/$(cat .node-version)/bin/node \"$@\"\n", dir))

	for _, s := range []config.Server{
		{Command: python, Args: []string{script("py/main.py", "import sample; sample.main()")}},
		{Command: filepath.Join(dir, "env", "bin", "python"), Args: []string{"-m", "installed"}},
		{Command: shim, Args: []string{script("js/main.js", "require('sample')")}, Dir: filepath.Join(dir, "js")},
	} {
		contains(t, where(t, "", s), dir)
	}
}
