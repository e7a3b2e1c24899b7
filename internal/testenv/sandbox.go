package testenv

import (
	"testing"

	"github.com/hermes-mcp/hermes-mcp/internal/process/sandbox/kernel"
)

// Sandbox skips a test unless this system can confine a server to a list of hosts.
// It skips in CI too, since a kernel cannot be installed.
func Sandbox(t testing.TB) {
	t.Helper()
	if err := kernel.Probe().Check(kernel.Filtered); err != nil {
		t.Skipf("no sandbox: %v", err)
	}
}
