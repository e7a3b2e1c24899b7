//go:build unix

package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/testenv/jsontest"
)

func TestParseMoment(t *testing.T) {
	now := time.Date(2026, 3, 10, 12, 0, 0, 0, time.FixedZone("", 3600))
	for text, want := range map[string]string{
		"90":                   "2026-03-10T11:58:30+01:00",
		"1h30m":                "2026-03-10T10:30:00+01:00",
		"1.5d":                 "2026-03-09T00:00:00+01:00",
		"09:15":                "2026-03-10T09:15:00+01:00",
		"9:15:30":              "2026-03-10T09:15:30+01:00",
		"2026-01-31":           "2026-01-31T00:00:00+01:00",
		"2026-01-31 14:30":     "2026-01-31T14:30:00+01:00",
		"2026-01-31T14:30:01Z": "2026-01-31T14:30:01Z",
		"d":                    "", "-5m": "", "25:00": "", "": "",
	} {
		if at, ok := parseMoment(text, now); ok != (want != "") || ok && at.Format(time.RFC3339) != want {
			t.Errorf("%q is %v, %v; want %q", text, at, ok, want)
		}
	}
}

// followCalls returns the lines of `calls --json --follow`.
func (d *testHome) followCalls() *bufio.Scanner {
	cmd := d.command("calls", "--json", "--follow")
	out, err := cmd.StdoutPipe()
	d.must(err)
	d.must(cmd.Start())
	d.t.Cleanup(func() {
		d.must(cmd.Process.Signal(os.Interrupt))
		_, _ = io.Copy(io.Discard, out)
		d.must(cmd.Wait())
	})
	return bufio.NewScanner(out)
}

func TestThirtyWritersAndAKillLeaveTheHistoryReadable(t *testing.T) {
	const writers, calls = 30, 100
	d := newTestHome(t, "")
	followed := d.followCalls()

	// The victim is sent calls with large arguments until it is killed, so that it is often writing.
	victim := d.command("run", "--name", "victim", "--set", "history_arguments=true", "--", "mirror")
	in, err := victim.StdinPipe()
	d.must(err)
	d.must(victim.Start())
	var running sync.WaitGroup
	running.Go(func() {
		call := servedRequest("tools/call", fmt.Sprintf(`{"name":"mirror","arguments":{"text":%q}}`, strings.Repeat("x", 2000)))
		_, err := io.WriteString(in, servedRequest("initialize", `{"protocolVersion":"2025-11-25"}`))
		for i := 0; err == nil && i < 2000; i++ { // More could rotate the others' lines away.
			_, err = io.WriteString(in, strings.Replace(call, `"id":1,`, fmt.Sprintf(`"id":%d,`, i+2), 1))
		}
	})
	editors := make([]*editor, writers)
	for i := range editors {
		editors[i] = d.open(d.command("run", "--name", fmt.Sprint("w", i), "--", "mirror"))
	}
	for _, e := range editors {
		running.Go(func() {
			e.reply()
			for range calls {
				e.call("mirror", `{}`)
			}
		})
	}
	kill := sync.OnceFunc(func() {
		d.must(victim.Process.Kill())
		_ = victim.Wait() // It was killed.
	})
	counts := map[string]int{}
	for others := 0; (others < writers*calls || counts["victim"] == 0) && followed.Scan(); {
		server := jsontest.Get(followed.Text(), "server").Str
		counts[server]++
		if server == "victim" {
			kill()
		} else {
			others++
		}
	}
	running.Wait()
	for i := range writers {
		d.equal("calls that were followed", counts[fmt.Sprint("w", i)], calls)
	}
	out, err := d.command("calls", "--json").Output()
	d.must(err)
	d.equal("calls that are kept", strings.Count(string(out), `"server":"w`), writers*calls)
}
