//go:build linux

package bench

import (
	"bytes"
	"fmt"
	"net"
	"strconv"
	"syscall"
	"testing"
	"time"
)

// A subject is a gateway of some size, which has started.
type subject struct {
	*process
	*client
	startUp  time.Duration
	shutDown func()
}

// BenchmarkServers grows the number of stdio servers.
func BenchmarkServers(b *testing.B) {
	grow(b, []int{10, 100, 1000}, func(n int) subject { return serveStdio(newHome(b, light(b, n, lightTools)...), n*lightTools) })
}

// BenchmarkTools grows the number of tools, which twenty servers share.
func BenchmarkTools(b *testing.B) {
	const servers = 20
	grow(b, []int{1000, 10_000, 100_000}, func(n int) subject { return serveStdio(newHome(b, light(b, servers, n/servers)...), n) })
}

// BenchmarkSessions grows the number of HTTP sessions, each with its stream open.
// Start-up is the time to open them all.
func BenchmarkSessions(b *testing.B) {
	grow(b, []int{100, 1000, 5000}, func(n int) subject { return serveSessions(newHome(b, light(b, 1, lightTools)...), n) })
}

// BenchmarkIdle reports the share of a core that 1,000 idle servers take. The target is 1%.
func BenchmarkIdle(b *testing.B) {
	const servers, window = 1000, 4 * time.Second
	s := serveStdio(newHome(b, light(b, servers, lightTools)...), servers*lightTools)
	time.Sleep(5 * time.Second) // for the caches to be written, and the heap trimmed
	before := s.cpu()
	time.Sleep(window)
	report(b, 100*float64(s.cpu()-before)/float64(window), "%-of-core")
}

// serveStdio returns when the gateway lists every tool.
func serveStdio(h home, tools int) subject {
	b, cmd := h.b, h.command("serve")
	began := time.Now()
	p := start(b, cmd)
	c := overStdio(p)
	poll(b, "every tool to be listed", func() bool {
		return bytes.Count(c.ask("tools/list", "{}"), []byte(`"inputSchema"`)) == tools
	})
	return subject{process: p, client: c, startUp: time.Since(began), shutDown: p.stop}
}

func serveSessions(h home, n int) subject {
	b := h.b
	spare, err := net.Listen("tcp", "127.0.0.1:0")
	check(b, err)
	address := spare.Addr().String()
	spare.Close()
	p := start(b, h.command("serve", "--http", address))
	terminate := func() { _ = syscall.Kill(p.pid, syscall.SIGTERM) } // stop says how it ended
	running := true
	b.Cleanup(func() {
		if running {
			terminate()
		}
	})
	poll(b, "the gateway to listen", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})

	var last *session
	var streams []func() error
	web := newHTTPClient(b)
	opening := timed(func() {
		for range n {
			last = overHTTP(b, web, "http://"+address+"/mcp")
			streams = append(streams, last.listen())
		}
	})
	return subject{process: p, client: &last.client, startUp: opening, shutDown: func() {
		running = false
		terminate()
		p.stop()
		for _, hangUp := range streams {
			_ = hangUp()
		}
	}}
}

func poll(b *testing.B, what string, done func() bool) {
	for end := time.Now().Add(patience); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(end) {
			b.Fatalf("waited %v for %s", patience, what)
		}
	}
}

// grow measures a gateway at each size, and reports each figure beside its multiple
// of the size before. x-linear is that multiple over the growth in size, so 1 is
// linear; x-flat is the multiple itself. The target of both is 1.
func grow(b *testing.B, sizes []int, launch func(size int) subject) {
	figures := []struct{ name, unit, against string }{
		{"start", "ms", "linear"}, {"start-cpu", "ms", "linear"}, {"memory", "MiB", "linear"}, {"threads", "threads", "flat"},
		{"call", "µs", "flat"}, {"list", "µs", "linear"}, {"restart", "ms", "linear"}, {"shutdown", "ms", "linear"},
	}
	measured := make([]map[string]series, len(sizes))
	for i := range measured {
		measured[i] = map[string]series{}
	}
	for range 3 {
		growOnce(sizes, launch, func(i int, figure string, values ...float64) {
			measured[i][figure] = append(measured[i][figure], values...)
		})
	}
	for _, f := range figures {
		for i, size := range sizes {
			b.Run(f.name+"/"+strconv.Itoa(size), func(b *testing.B) {
				report(b, measured[i][f.name].median(), f.unit)
				if i == 0 {
					return
				}
				ratio := measured[i][f.name].over(measured[i-1][f.name])
				if f.against == "linear" {
					ratio /= float64(size) / float64(sizes[i-1])
				}
				report(b, ratio, fmt.Sprint("x-", f.against))
			})
		}
	}
}

// growOnce is one round. All the sizes run at once, so that their calls can take turns.
func growOnce(sizes []int, launch func(size int) subject, record func(i int, figure string, values ...float64)) {
	var subjects []subject
	var calls, lists []func()
	for i, size := range sizes {
		s := launch(size)
		record(i, "start", millis(s.startUp))
		record(i, "start-cpu", millis(s.cpu()))
		record(i, "memory", s.residentMiB())
		record(i, "threads", s.status("Threads"))
		subjects = append(subjects, s)
		// The last by name, for any search in order to show.
		calls = append(calls, s.caller(s.lastServer()+"__echo", small()))
		lists = append(lists, func() { s.ask("tools/list", "{}") })
	}
	for i, times := range byTurns(5, calls...) {
		record(i, "call", times...)
	}
	for i, times := range byTurns(3, lists...) {
		record(i, "list", times...)
	}
	for range 3 { // within the burst of restarts that do not wait
		for i, s := range subjects {
			die := callParams(s.lastServer()+"__die", "{}")
			record(i, "restart", millis(timed(func() {
				s.ask("tools/call", die)
				calls[i]()
			})))
		}
	}
	for i, s := range subjects {
		record(i, "shutdown", millis(timed(s.shutDown)))
	}
}

// lastServer returns the server whose tools end the list.
func (c *client) lastServer() string {
	list := c.ask("tools/list", "{}")
	list = list[:bytes.LastIndex(list, []byte("__"))]
	return string(list[bytes.LastIndexByte(list, '"')+1:])
}
