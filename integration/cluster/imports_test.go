package cluster

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/internal/testenv"
)

func TestHostsLinkNoEtcd(t *testing.T) {
	list := exec.CommandContext(t.Context(), "go", "list", "-deps", "./actors", "./gateway", "./model")
	list.Dir = testenv.Root(t)
	out, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	for pkg := range strings.FieldsSeq(string(out)) {
		if strings.HasPrefix(pkg, "go.etcd.io/") || strings.HasPrefix(pkg, "google.golang.org/grpc") {
			t.Errorf("%s is linked", pkg)
		}
	}
}
