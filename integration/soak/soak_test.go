//go:build linux

package soak

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv"
)

const (
	legacy = "2025-11-25"
	modern = "2026-07-28"

	// patience bounds a wait for something that must happen.
	patience = 2 * time.Minute
	// memoryCap is what a gateway must stay under, in MiB.
	memoryCap = 512
)

func TestMain(m *testing.M) {
	faults.Main()
	m.Run()
}

// A server is one entry of the gateway's config.
type server struct {
	name, revision string
	parallel       bool
	replicas       int
}

func servers() []server {
	return []server{
		{name: "serial", revision: legacy, replicas: 1},
		{name: "replicas", revision: legacy, replicas: 2},
		{name: "parallel", revision: legacy, replicas: 1, parallel: true},
		{name: "modern", revision: modern, replicas: 1, parallel: true},
	}
}

// canAsk is false if nothing says whose question it is while several clients have calls running.
func (s server) canAsk() bool { return !s.parallel || s.revision == modern }

func TestHostileClientsCostOthersNoCall(t *testing.T) {
	if testing.Short() {
		t.Skip("builds the command, and starts some fifty processes")
	}
	length, err := time.ParseDuration(cmp.Or(os.Getenv("HERMES_MCP_SOAK"), "3s"))
	if err != nil {
		t.Fatalf("HERMES_MCP_SOAK: %v", err)
	}
	program := filepath.Join(t.TempDir(), "hermes-mcp")
	build := exec.Command("go", "build", "-o", program, "./cmd/hermes-mcp")
	build.Dir = testenv.Root(t)
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	t.Run("http", func(t *testing.T) { soak(t, program, true, length) })
	t.Run("connect", func(t *testing.T) { soak(t, program, false, length) })
}

// soak gives each server of one gateway a hostile client of each kind, and a well-behaved one
// of each era.
func soak(t *testing.T, program string, overHTTP bool, length time.Duration) {
	t.Parallel()
	g := startGateway(t, program, overHTTP)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var (
		clients sync.WaitGroup
		targets []*target
	)
	for _, s := range servers() {
		x := &target{server: s, gateway: g}
		targets = append(targets, x)
		for _, run := range []func(context.Context, string){x.flood, x.cancel, x.stall, x.crash, x.ignoreQuestions, x.behave} {
			clients.Go(func() {
				// Each comes back again and again, in one era and then the other.
				for round := 0; ctx.Err() == nil; round++ {
					visit, leave := context.WithTimeout(ctx, visitLength)
					run(visit, []string{legacy, modern}[round%2])
					<-visit.Done()
					leave()
				}
			})
		}
		clients.Go(func() { x.behave(ctx, legacy) })
		clients.Go(func() { x.behave(ctx, modern) })
	}

	time.Sleep(length)
	deadline := time.Now().Add(patience)
	for _, x := range targets {
		for !x.sawEverything() && time.Now().Before(deadline) {
			time.Sleep(100 * time.Millisecond)
		}
	}
	stop()
	clients.Wait()
	for _, x := range targets {
		x.report(t)
	}
	peak := g.peakMiB()
	t.Logf("the gateway's peak memory was %d MiB", peak)
	if peak > memoryCap {
		t.Errorf("that is past %d MiB", memoryCap)
	}
}
