//go:build unix

package cluster

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"flag"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv/taskserver"
)

func TestMain(m *testing.M) {
	faults.Main()
	taskserver.Main()
	// The cases mostly wait for leases, so more can run at once than there are cores.
	_ = flag.Set("test.parallel", "4")
	code := m.Run()
	if built.dir != "" {
		os.RemoveAll(built.dir)
	}
	os.Exit(code)
}

// patience is generous, since it is used up only by a test that fails.
const patience = 90 * time.Second

func eventually(t testing.TB, what string, ok func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !ok(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func loopback() net.Listener { return must(net.Listen("tcp", "127.0.0.1:0")) }

// A process is a child that the test ends, at the latest when the test does.
type process struct {
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

func start(t testing.TB, cmd *exec.Cmd) *process {
	t.Helper()
	log := must(os.CreateTemp(t.TempDir(), "log"))
	defer log.Close()
	cmd.Stderr = log
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	p := &process{cmd: cmd, log: log.Name(), exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait()
		close(p.exited)
	}()
	t.Cleanup(p.kill)
	return p
}

func (p *process) signal(s syscall.Signal) { _ = p.cmd.Process.Signal(s) }
func (p *process) output() string          { return string(must(os.ReadFile(p.log))) }

func (p *process) kill() {
	p.signal(syscall.SIGKILL)
	<-p.exited
}

func (p *process) gone() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// An etcd is a one-member etcd. It may come back on another port, so nodes reach
// it through a wire each.
type etcd struct {
	*process
	t       testing.TB
	dir     string
	address atomic.Pointer[string]
}

func startEtcd(t testing.TB) *etcd {
	t.Helper()
	e := &etcd{t: t, dir: t.TempDir()}
	e.start()
	return e
}

func (e *etcd) start() {
	e.t.Helper()
	e.address.Store(new(e.launch()))
}

// launch returns the address of a healthy etcd, to which no wire leads yet.
func (e *etcd) launch() string {
	e.t.Helper()
	const peers = "http://127.0.0.1:0"
	path := testenv.Program(e.t, "etcd")
	for range 5 { // Another process may take the port first.
		free := loopback()
		address := free.Addr().String()
		free.Close()
		e.process = start(e.t, exec.Command(path, "--name", "only", "--data-dir", filepath.Join(e.dir, "data"),
			"--listen-client-urls", "http://"+address, "--advertise-client-urls", "http://"+address,
			"--listen-peer-urls", peers, "--initial-advertise-peer-urls", peers, "--initial-cluster", "only="+peers))
		client := http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
		eventually(e.t, "etcd is healthy", func() bool {
			resp, err := client.Get("http://" + address + "/health")
			if err != nil {
				return e.gone()
			}
			resp.Body.Close()
			return resp.StatusCode == http.StatusOK
		})
		if !e.gone() {
			return address
		}
	}
	e.t.Fatalf("etcd does not start:\n%s", e.output())
	return ""
}

// A wire carries one node's connections to etcd. While it is cut nothing passes,
// and neither end is told.
type wire struct {
	url string
	cut sync.RWMutex
}

func (e *etcd) wire() *wire {
	l := loopback()
	e.t.Cleanup(func() { l.Close() })
	w := &wire{url: "http://" + l.Addr().String()}
	go func() {
		for {
			node, err := l.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", *e.address.Load())
			if err != nil {
				node.Close()
				continue
			}
			go w.carry(node, server)
			go w.carry(server, node)
		}
	}()
	return w
}

func (w *wire) carry(to io.WriteCloser, from io.Reader) {
	defer to.Close()
	for buf := make([]byte, 32<<10); ; {
		n, err := from.Read(buf)
		w.cut.RLock()
		_, _ = to.Write(buf[:n])
		w.cut.RUnlock()
		if err != nil {
			return
		}
	}
}

// credentials are a certificate for loopback that is its own authority.
type credentials struct {
	cert              tls.Certificate
	pool              *x509.CertPool
	certFile, keyFile string
}

func newCredentials(t testing.TB) *credentials {
	t.Helper()
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		KeyUsage:    x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	template.Subject.CommonName = "test node"
	der := must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	dir := t.TempDir()
	c := &credentials{pool: x509.NewCertPool(), certFile: filepath.Join(dir, "cert.pem"), keyFile: filepath.Join(dir, "key.pem")}
	write(t, c.certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	write(t, c.keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))}))
	c.cert = must(tls.LoadX509KeyPair(c.certFile, c.keyFile))
	c.pool.AddCert(c.cert.Leaf)
	return c
}

func write(t testing.TB, path string, data []byte) {
	t.Helper()
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
}
