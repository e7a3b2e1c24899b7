package egress

import (
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/internal/process/sandbox/kernel"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv"
)

// Node's clients ignore the proxy variables, and Python's obey them. Each checks the site's own certificate.
func TestOrdinaryClientsReachAListedNameAndNoOther(t *testing.T) {
	testenv.Sandbox(t)
	site := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "the page") }))
	t.Cleanup(site.Close)
	ca, address := filepath.Join(t.TempDir(), "ca.pem"), netip.MustParseAddrPort(site.Listener.Addr().String())
	if err := os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: site.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	for name, client := range map[string][]string{
		"fetch":  {"node", "-e", "fetch(process.argv[1]).then(r => r.text()).then(console.log)"},
		"https":  {"node", "-e", "require('https').get(process.argv[1], r => r.pipe(process.stdout))"},
		"urllib": {"python3", "-c", "import sys, urllib.request as r; print(r.urlopen(sys.argv[1]).read())"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			refusals := make(chan *Refusal, 100)
			f, err := Start(Options{
				Hosts: []string{"example.com", address.String()}, Getenv: func(string) string { return "" }, Refused: func(r *Refusal) { refusals <- r },
				Lookup: func(context.Context, string, string) ([]netip.Addr, error) { return []netip.Addr{address.Addr()}, nil },
			})
			if err != nil {
				t.Fatal(err)
			}
			defer f.Close()
			env := append(f.Environment(), "PATH="+os.Getenv("PATH"), "HOME="+os.Getenv("HOME"), "NODE_EXTRA_CA_CERTS="+ca, "SSL_CERT_FILE="+ca)
			get := func(host string) string {
				return confined(t, f, env, testenv.Program(t, client[0]), client[1], client[2], fmt.Sprintf("https://%s:%d/", host, address.Port()))
			}
			if out := get("example.com"); !strings.Contains(out, "the page") || len(refusals) > 0 {
				t.Errorf("with %d refusals: %s", len(refusals), out)
			}
			if out := get("other.test"); strings.Contains(out, "the page") || len(refusals) == 0 || !strings.HasPrefix((<-refusals).Host, "other.test") {
				t.Errorf("an unlisted name: %s", out)
			}
		})
	}
}

// confined returns what a program prints when f decides about its connections.
func confined(t *testing.T, f *Filter, env []string, argv ...string) string {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	rules := kernel.Rules{Read: []string{"/"}, Write: []string{os.DevNull}, Network: kernel.Filtered, Connect: f.Connect}
	pid, release, err := kernel.Probe().ForkExec(rules, argv[0], argv, &syscall.ProcAttr{Env: env, Files: []uintptr{os.Stdin.Fd(), w.Fd(), w.Fd()}})
	w.Close()
	if err != nil {
		t.Fatal(err)
	}
	defer release()
	out, _ := io.ReadAll(r)
	if _, err := syscall.Wait4(pid, nil, 0, nil); err != nil {
		t.Fatal(err)
	}
	return string(out)
}
