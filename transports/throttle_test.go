package transports

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyAFloodIsReadSlowly(t *testing.T) {
	for _, line := range []string{"[debug] working", `{"jsonrpc":"2.0","method":"notifications/message","params":{}}`} {
		synctest.Test(t, func(t *testing.T) {
			c := newConn(Options{}.withDefaults(), modeDiscover, "")
			defer c.cancel()
			read := func(lines int) time.Duration {
				d, began := decoder{conn: c}, time.Now()
				for range lines {
					d.line([]byte(line))
				}
				return time.Since(began)
			}
			if took := read(floodBurst); took != 0 {
				t.Errorf("a burst of %s was held up for %v", line, took)
			}
			if took := read(floodRate / 5); (took - time.Second/5).Abs() > shortestPause {
				t.Errorf("a fifth of a second's worth of %s took %v", line, took)
			}
		})
	}
}
