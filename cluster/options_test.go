package cluster

import (
	"crypto/tls"
	"crypto/x509"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/internal/testenv"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv/platform"
)

func TestTheManualsRecipeMakesANodesCertificate(t *testing.T) {
	platform.Unix(t, "runs the recipe in a shell")
	version, _ := exec.CommandContext(t.Context(), testenv.Program(t, "openssl"), "version").Output()
	if regexp.MustCompile(`^(LibreSSL|OpenSSL 1\.)`).Match(version) {
		testenv.Missing(t, "the recipe needs OpenSSL 3, and this is "+string(version))
	}
	page, err := os.ReadFile("../docs/guide/team.md")
	if err != nil {
		t.Fatal(err)
	}
	recipe := regexp.MustCompile(`(?ms)^key=.*?^$`).Find(page)
	cmd := exec.CommandContext(t.Context(), testenv.Program(t, "sh"), "-ec", string(recipe))
	cmd.Dir = t.TempDir()
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v:\n%s", err, out)
	}

	opts := Options{Authority: x509.NewCertPool()}
	if opts.Certificate, err = tls.LoadX509KeyPair(filepath.Join(cmd.Dir, "a.pem"), filepath.Join(cmd.Dir, "a.key")); err != nil {
		t.Fatal(err)
	}
	if authority, err := os.ReadFile(filepath.Join(cmd.Dir, "ca.pem")); !opts.Authority.AppendCertsFromPEM(authority) {
		t.Fatalf("no authority: %v", err)
	}
	if err := opts.checkCertificate("10.0.0.1"); err != nil {
		t.Error(err)
	}
}
