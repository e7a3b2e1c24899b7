package actors_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv/jsontest"
)

// serveRootsSlowly asks for its roots a little after the handshake, if at all, and
// takes a little to apply them. Its one tool tells the first.
func serveRootsSlowly(conn net.Conn, asks bool) {
	const little = 50 * time.Millisecond
	defer conn.Close()
	var root atomic.Value
	root.Store("none")
	for lines := bufio.NewScanner(conn); lines.Scan(); {
		m, result := jsontest.Parse(lines.Text()), `{}`
		switch m.Get("method").Str {
		case "initialize":
			result = `{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}`
		case "notifications/initialized":
			if asks {
				time.AfterFunc(little, func() { fmt.Fprintln(conn, `{"jsonrpc":"2.0","id":"r","method":"roots/list"}`) })
			}
			continue
		case "":
			time.AfterFunc(little, func() { root.Store(m.Get("result.roots.0.uri").Str) })
			continue
		case "tools/list":
			result = `{"tools":[{"name":"root","inputSchema":{"type":"object"}}]}`
		case "tools/call":
			result = fmt.Sprintf(`{"content":[{"type":"text","text":%q}]}`, root.Load())
		}
		fmt.Fprintf(conn, `{"jsonrpc":"2.0","id":%s,"result":%s}`+"\n", m.Get("id").Raw, result)
	}
}

func TestTheFirstCallWaitsForTheServerToTakeItsRoots(t *testing.T) {
	for asks, want := range map[bool]string{true: "file:///notes", false: "none"} {
		synctest.Test(t, func(t *testing.T) {
			cfg := &config.Config{Servers: []config.Server{{Name: "s", Command: "s", Roots: []string{"file:///notes"}}}}
			sys, err := actors.Start(t.Context(), cfg, actors.Options{Dial: func(context.Context, config.Server) (io.ReadWriteCloser, error) {
				ours, theirs := net.Pipe()
				go serveRootsSlowly(theirs, asks)
				return ours, nil
			}})
			if err != nil {
				t.Fatal(err)
			}
			defer sys.Close()
			if result, err := sys.Call(t.Context(), "mcp__s__root", nil); err != nil || result.Text() != want {
				t.Errorf("got %q, %v; want %q", result.Text(), err, want)
			}
		})
	}
}
