//go:build unix

package integration_test

import (
	"context"
	"flag"
	"fmt"
	"io"
	"net/http/httptest"
	"os"
	"testing"

	"go.uber.org/goleak"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv/platform"
)

// hostFlag makes the test binary a host of the home that follows it.
const hostFlag = "--host"

func TestMain(m *testing.M) {
	faults.Main()
	platform.ResolveTempDir()
	if len(os.Args) == 3 && os.Args[1] == hostFlag {
		if err := runHost(os.Args[2]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	// The tests mostly wait, so more run at once than there are cores, unless -parallel is given.
	_ = flag.Set("test.parallel", "8")

	// No test may ask the public service.
	osv := httptest.NewServer(&advisories)
	os.Setenv("OSV_ENDPOINT", osv.URL)
	for _, name := range []string{"OSV_CHECK_CACHE_TTL", "HERMES_MCP_CONFIG", "HERMES_SAFE_MODE"} {
		os.Unsetenv(name)
	}
	code := m.Run()
	osv.Close()
	if code == 0 {
		if err := goleak.Find(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			code = 1
		}
	}
	os.Exit(code)
}

// runHost supervises a home's servers until stdin ends, and then exits without
// closing its System.
func runHost(home string) error {
	cfg, err := config.Load(config.Home(home))
	if err != nil {
		return err
	}
	sys, err := actors.Start(context.Background(), cfg, actors.Options{})
	if err != nil {
		return err
	}
	if err := sys.WaitReady(context.Background()); err != nil {
		return err
	}
	fmt.Println("ready")
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}
