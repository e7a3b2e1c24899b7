//go:build linux

package bench

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
)

// A load is a call, and the least that its result holds.
type load struct {
	tool, arguments string
	bytes           int
}

func small() load { return load{tool: "echo", arguments: `{"text":"hello"}`} }

func blob(size int) load {
	return load{tool: "blob", arguments: fmt.Sprintf(`{"bytes":%d}`, size), bytes: size}
}

func eachLoad(b *testing.B, f func(*testing.B, load)) {
	b.Run("small", func(b *testing.B) { f(b, small()) })
	b.Run("1MiB", func(b *testing.B) { f(b, blob(mib)) })
}

// systemCaller returns a function that makes one call, which must succeed.
func systemCaller(b *testing.B, sys *actors.System, server string, l load) func() {
	name, arguments := "mcp__"+server+"__"+l.tool, json.RawMessage(l.arguments)
	return func() {
		result, err := sys.Call(b.Context(), name, arguments)
		check(b, err)
		if result.IsError || len(result.Raw) < l.bytes {
			b.Fatalf("%s answered %.500s", name, result.Raw)
		}
	}
}

// BenchmarkCall compares System.Call with a bare go-sdk session. The targets are 0.8
// for a small call and 0.2 at 1 MiB. x-pipe, against a client that only reads
// lines, shows how much of the time is the server's.
func BenchmarkCall(b *testing.B) {
	eachLoad(b, func(b *testing.B, l load) {
		server := scripted(b, "s")
		transport := &mcp.CommandTransport{Command: exec.Command(server.Command, server.Args...)}
		sdk, err := mcp.NewClient(&mcp.Implementation{Name: "bench", Version: "1"}, nil).Connect(b.Context(), transport, nil)
		check(b, err)
		defer sdk.Close()

		ours := systemCaller(b, supervise(b, server), "s", l)
		times := byTurns(25, ours, func() {
			result, err := sdk.CallTool(b.Context(), &mcp.CallToolParams{Name: l.tool, Arguments: json.RawMessage(l.arguments)})
			check(b, err)
			if result.IsError {
				b.Fatalf("%s failed: %v", l.tool, result.Content)
			}
		}, overStdio(start(b, exec.Command(server.Command, server.Args...))).caller(l.tool, l))
		report(b, times[0].over(times[1]), "x-sdk")
		report(b, times[0].over(times[2]), "x-pipe")
		report(b, times[0].median(), "µs")
		report(b, times[1].median(), "µs-sdk")
	})
}

// BenchmarkRun compares run, with its history, with a relay. The target is 1.3.
func BenchmarkRun(b *testing.B) {
	eachLoad(b, func(b *testing.B, l load) {
		server := scripted(b, "s")
		compareWithRelay(b, start(b, newHome(b).command(append([]string{"run", "--", server.Command}, server.Args...)...)), "", l)
	})
}

// BenchmarkServe compares the stdio gateway with a relay. The target is 1.5.
func BenchmarkServe(b *testing.B) {
	eachLoad(b, func(b *testing.B, l load) {
		compareWithRelay(b, start(b, newHome(b, scripted(b, "s")).command("serve")), "s__", l)
	})
}

// compareWithRelay times calls through p, which puts prefix before the names of tools.
// x-relay-cpu compares the two processes' own CPU time, which a busy machine moves less.
func compareWithRelay(b *testing.B, p *process, prefix string, l load) {
	relay := startRelay(b)
	ours, theirs := overStdio(p).caller(prefix+l.tool, l), overStdio(relay).caller(l.tool, l)
	compare(b, ours, "relay", theirs)

	var ourCPU, theirCPU series
	for range 5 {
		ourCPU, theirCPU = append(ourCPU, p.cpuPerCall(ours)), append(theirCPU, relay.cpuPerCall(theirs))
	}
	report(b, ourCPU.over(theirCPU), "x-relay-cpu")
	report(b, ourCPU.median(), "µs-cpu")
}

// BenchmarkConnect compares connect and its background gateway with one relay. The target is 2.
func BenchmarkConnect(b *testing.B) {
	eachLoad(b, func(b *testing.B, l load) {
		compare(b, connectCaller(newHome(b, scripted(b, "s")), l), "relay", overStdio(startRelay(b)).caller(l.tool, l))
	})
}

func connectCaller(h home, l load) func() {
	h.b.Cleanup(func() { check(h.b, h.command("stop").Run()) })
	return overStdio(start(h.b, h.command("connect"))).caller("s__"+l.tool, l)
}

func startRelay(b *testing.B) *process {
	server := scripted(b, "s")
	return start(b, self(b, append([]string{relayFlag, server.Command}, server.Args...)...))
}

// BenchmarkUpstream compares System.Call on an HTTP server with a net/http POST.
func BenchmarkUpstream(b *testing.B) {
	eachLoad(b, func(b *testing.B, l load) {
		url := "http://" + strings.TrimSpace(string(start(b, self(b, upstreamFlag)).line(nil))) + "/mcp"
		ours := systemCaller(b, supervise(b, config.Server{Name: "s", URL: url}), "s", l)
		compare(b, ours, "post", overHTTP(b, newHTTPClient(b), url).caller(l.tool, l))
	})
}
