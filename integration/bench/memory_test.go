//go:build linux

package bench

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"
	"time"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
)

// limit is the default of max_message_bytes.
const limit = 64 * mib

// BenchmarkLargeResult reports the memory that a result of the largest size adds at
// its peak, as a multiple of that size, and what is kept. The targets are 3 and 0.
func BenchmarkLargeResult(b *testing.B) {
	l := blob(limit - 1024) // leaves room for the envelope
	footprints(b, scripted(b, "s0"), l, func(size int, failed bool) bool { return !failed && size >= l.bytes })
}

// BenchmarkEndlessLine does the same for a gigabyte with no line break, which must
// be refused. The targets are 1 and 0.
func BenchmarkEndlessLine(b *testing.B) {
	footprints(b, light(b, 1, lightTools)[0], load{tool: "endless", arguments: "{}"}, func(_ int, failed bool) bool { return failed })
}

func footprints(b *testing.B, server config.Server, l load, expected func(size int, failed bool) bool) {
	b.Run("library", func(b *testing.B) {
		p := start(b, self(b, hostFlag, newHome(b, server).dir))
		p.line(nil)
		footprint(b, p, func() bool {
			var size int
			var failed bool
			fmt.Fprintln(p.in, "mcp__s0__"+l.tool, l.arguments)
			_, err := fmt.Fscanln(p.out, &size, &failed)
			return err == nil && expected(size, failed)
		})
	})
	b.Run("gateway", func(b *testing.B) {
		p := start(b, newHome(b, server).command("serve"))
		c := overStdio(p)
		c.caller("s0__echo", small())()
		footprint(b, p, func() bool {
			reply := c.ask("tools/call", callParams("s0__"+l.tool, l.arguments))
			return expected(len(reply), failed(reply))
		})
	})
}

func footprint(b *testing.B, p *process, call func() (asExpected bool)) {
	const settling = 5 * time.Second
	before := p.residentMiB()
	if !call() {
		b.Fatal("the call did not end as it should")
	}
	added := func(now float64) float64 { return max(now-before, 0) * mib / limit }
	time.Sleep(time.Second) // the server may still be writing
	for end := time.Now().Add(settling); added(p.residentMiB()) > 0.1 && time.Now().Before(end); {
		time.Sleep(50 * time.Millisecond)
	}
	report(b, added(p.peakMiB()), "x-size-peak")
	report(b, added(p.residentMiB()), "x-size-kept")
}

// runHost embeds a System, and makes a call for each line of "TOOL ARGUMENTS". When
// to collect is a host's decision: this one does after each call, so what it keeps is what
// the library holds on to.
func runHost(args []string) error {
	ctx := context.Background()
	cfg, err := config.Load(config.Home(args[0]), config.Getenv(func(string) string { return "" }))
	if err != nil {
		return err
	}
	sys, err := actors.Start(ctx, cfg, actors.Options{})
	if err != nil {
		return err
	}
	defer sys.Close()
	if err := sys.WaitReady(ctx); err != nil {
		return err
	}
	fmt.Println("ready")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		tool, arguments, _ := strings.Cut(lines.Text(), " ")
		result, err := sys.Call(ctx, tool, json.RawMessage(arguments))
		fmt.Println(len(result.Raw), err != nil)
		runtime.GC() // a pool is emptied by the second collection
		debug.FreeOSMemory()
	}
	return nil
}
