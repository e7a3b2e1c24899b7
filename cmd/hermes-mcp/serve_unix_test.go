//go:build unix

package main

import (
	"bufio"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/exit"
	"github.com/hermes-mcp/hermes-mcp/internal/service/serve"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv/jsontest"
)

// A served is one run of hermes-mcp serve, as a process.
type served struct {
	t       *testing.T
	home    string
	cmd     *exec.Cmd
	stdin   io.WriteCloser
	stdout  *bufio.Reader
	hangUp  func() error // closes stdout
	client  *http.Client
	url     string
	logFile string
}

func newServed(t *testing.T) *served {
	t.Parallel()
	return &served{t: t, home: t.TempDir(), client: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}}
}

func (s *served) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatalf("%v\n%s", err, s.stderr())
	}
}

func (s *served) expect(got string, wants ...string) {
	s.t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			s.t.Errorf("%q is not in %s", want, got)
		}
	}
}

// configure gives a profile one server and some tokens, and returns the server's ledger.
func (s *served) configure(dir, server string, tokens map[string]string) (ledger string) {
	dir = filepath.Join(s.home, dir)
	ledger = filepath.Join(dir, "ledger")
	child, err := faults.Script{Ledger: ledger}.Command()
	s.must(err)
	type object = map[string]any
	text, err := json.Marshal(object{
		"mcp":         object{"gateway": object{"startup_wait": 60, "tokens": tokens}},
		"mcp_servers": object{server: object{"command": "hermes-mcp", "args": child.Args, "env": child.Env}},
	})
	s.must(err)
	s.must(os.MkdirAll(dir, 0o700))
	s.must(os.WriteFile(filepath.Join(dir, "config.yaml"), text, 0o600))
	return ledger
}

func (s *served) start(token string, args ...string) {
	s.t.Helper()
	s.logFile = filepath.Join(s.t.TempDir(), "stderr")
	log, err := os.Create(s.logFile)
	s.must(err)
	defer log.Close()
	s.cmd = exec.CommandContext(s.t.Context(), "hermes-mcp", append([]string{"serve"}, args...)...)
	s.cmd.Env = append(os.Environ(), "HERMES_HOME="+s.home, "HERMES_MCP_CONFIG=", serve.TokenVariable+"="+token, "GORACE=atexit_sleep_ms=0")
	s.cmd.Stderr = log
	s.stdin, err = s.cmd.StdinPipe()
	s.must(err)
	stdout, err := s.cmd.StdoutPipe()
	s.must(err)
	s.stdout, s.hangUp = bufio.NewReader(stdout), stdout.Close
	s.must(s.cmd.Start())
	cmd := s.cmd
	s.t.Cleanup(func() { _ = cmd.Wait() })
}

func (s *served) stderr() string {
	text, _ := os.ReadFile(s.logFile)
	return string(text)
}

func (s *served) await(what string, done func() bool) {
	s.t.Helper()
	for end := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(end) {
			s.t.Fatalf("gave up waiting for %s\n%s", what, s.stderr())
		}
	}
}

func (s *served) listen(token string, args ...string) {
	s.t.Helper()
	s.start(token, append(args, "--http", "0")...)
	s.await("the URL", func() bool { return strings.Contains(s.stderr(), "mcpServers") })
	s.url = jsontest.Get(regexp.MustCompile(`\{"mcpServers.*`).FindString(s.stderr()), "mcpServers.hermes.url").Str
}

// post returns the status and the body of the answer to a request.
func (s *served) post(token, method, params string) string {
	req, _ := http.NewRequest(http.MethodPost, s.url, strings.NewReader(servedRequest(method, params)))
	req.Header.Set("Authorization", "Bearer "+token)
	resp, err := s.client.Do(req)
	if err != nil {
		return err.Error()
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	return fmt.Sprint(resp.StatusCode, " ", string(body))
}

func servedRequest(method, params string) string {
	return `{"jsonrpc":"2.0","id":1,"method":"` + method + `","params":` + params + "}\n"
}

func (s *served) terminate() {
	s.t.Helper()
	s.must(s.cmd.Process.Signal(syscall.SIGTERM))
	s.must(s.cmd.Wait())
}

func TestServeFinishesCallsAndStopsServers(t *testing.T) {
	const sleep = `{"name":"a__sleep","arguments":{"ms":500}}`
	for _, how := range []string{"http SIGTERM", "stdio SIGTERM", "stdio EOF", "stdio closed stdout"} {
		t.Run(how, func(t *testing.T) {
			s := newServed(t)
			path := s.configure("", "a", nil)
			answer := make(chan string, 1)
			if strings.HasPrefix(how, "http") {
				s.listen("secret")
				go func() { answer <- s.post("secret", "tools/call", sleep) }()
			} else {
				s.start("")
				_, err := io.WriteString(s.stdin, servedRequest("tools/call", sleep))
				s.must(err)
			}
			var calls faults.Ledger
			s.await("the call", func() bool {
				ledger, _ := faults.ReadLedger(path)
				calls = ledger.Of(faults.Called)
				return len(calls) > 0
			})

			switch how {
			case "stdio EOF":
				s.must(s.stdin.Close())
			case "stdio closed stdout":
				s.must(s.hangUp())
				_, _ = io.WriteString(s.stdin, servedRequest("ping", "{}"))
			default:
				s.must(s.cmd.Process.Signal(syscall.SIGTERM))
			}
			stdout, err := io.ReadAll(s.stdout)
			if strings.HasPrefix(how, "http") {
				s.expect(<-answer, "200 ", "slept")
			} else if err == nil && (!json.Valid(stdout) || !strings.Contains(string(stdout), "slept")) {
				t.Errorf("stdout is not just the answer: %s", stdout)
			}
			s.must(s.cmd.Wait())
			if syscall.Kill(calls[0].PID, 0) == nil {
				t.Error("the server is still running")
			}
		})
	}
}

func TestServeDemoWithAGeneratedToken(t *testing.T) {
	s := newServed(t)
	s.listen("", "--demo")
	path := filepath.Join(s.home, "hermes-mcp", "token")
	kept, err := os.ReadFile(path)
	s.must(err)
	token := strings.TrimSpace(string(kept))
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 || strings.Contains(s.stderr(), token) {
		t.Errorf("the token is not private: %v, %v\n%s", info, err, s.stderr())
	}
	s.expect(s.stderr(), path)
	s.expect(s.post("", "ping", "{}"), "401 ")
	s.expect(s.post(token, "tools/call", `{"name":"echo__counter"}`), `"text":"1"`)
	s.terminate()

	s.listen("", "--demo")
	s.expect(s.post(token, "ping", "{}"), "200 ")
	s.terminate()
	s.listen("", "--demo", "--no-auth")
	s.expect(s.post("", "ping", "{}"), "200 ")
	s.terminate()
}

func TestServeProfiles(t *testing.T) {
	s := newServed(t)
	s.configure("", "home", nil)
	s.configure("profiles/work", "office", map[string]string{"ada": "ada-secret", "bob": "bob-secret"})
	unused := s.configure("profiles/private", "diary", nil)
	s.listen("first-secret", "--utility-tools")
	for token, want := range map[string]string{"first-secret": "home", "ada-secret": "office", "bob-secret": "office"} {
		list := s.post(token, "tools/list", "{}")
		s.expect(list, want+"__echo", want+"__read_resource")
		if strings.Count(list, "__echo") != 1 {
			t.Errorf("%s sees another profile: %s", token, list)
		}
	}
	s.terminate()
	if _, err := os.Stat(unused); err == nil {
		t.Error("a profile without tokens was started")
	}

	s.start("ada-secret", "--http", "0")
	if _ = s.cmd.Wait(); s.cmd.ProcessState.ExitCode() != exit.Usage || strings.Contains(s.stderr(), "ada-secret") {
		t.Errorf("a token of two profiles gave %v: %s", s.cmd.ProcessState, s.stderr())
	}
}

func TestServeTLS(t *testing.T) {
	s := newServed(t)
	lender := httptest.NewTLSServer(nil) // of a certificate, and a client that trusts it
	defer lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	s.must(err)
	both := filepath.Join(s.home, "both.pem")
	s.must(os.WriteFile(both, append(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...), 0o600))

	s.client = lender.Client()
	s.listen("secret", "--demo", "--tls-cert", both, "--tls-key", both)
	s.expect(s.url, "https://127.0.0.1:")
	s.expect(s.post("secret", "ping", "{}"), "200 ")
	s.terminate()
}
