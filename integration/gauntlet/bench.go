//go:build linux

package main

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// figures holds one subject's results by metric name.
type figures map[string]float64

var metrics = []string{"p50_us", "p99_us", "calls_per_s", "cpu_us_per_call", "mib_result_ms", "loaded_rss_mib", "start20_ms", "idle20_rss_mib"}

const (
	callers   = 16
	loadTime  = 2 * time.Second
	fleetSize = 20
)

// measureCalls times calls through the gateway to one stdio backend that allows parallel calls.
func measureCalls(into figures) func(*rig) string {
	return func(r *rig) string {
		r.unrecorded("a").parallel = true
		r.start()
		echo := callBody(r.tool("a_echo"), `{"text":"hello"}`)
		blob := callBody(r.tool("a_blob"), `{"bytes":1048576}`)
		r.load(echo, loadTime/2)

		small := r.latencies(echo, 1000, "hello")
		into["p50_us"], into["p99_us"] = micros(small[len(small)/2]), micros(small[len(small)*99/100])

		before, _ := r.cost()
		calls := float64(r.load(echo, loadTime))
		after, rss := r.cost()
		into["calls_per_s"] = calls / loadTime.Seconds()
		into["cpu_us_per_call"] = micros(after-before) / calls
		into["loaded_rss_mib"] = rss

		large := r.latencies(blob, 21, strings.Repeat("lorem ipsum sit ", 1<<16))
		into["mib_result_ms"] = micros(large[len(large)/2]) / 1000
		return ""
	}
}

// measureFleet times a cold start until every backend's tools are listed.
func measureFleet(into figures) func(*rig) string {
	return func(r *rig) string {
		for i := range fleetSize {
			r.unrecorded(fmt.Sprint("s", i))
		}
		r.start()
		r.within(60*time.Second, "every tool is listed", func() error {
			tools, err := r.client.tools(r.ctx)
			if len(tools) < fleetSize*len(standardTools) {
				return listed(tools, err)
			}
			return nil
		})
		into["start20_ms"] = micros(time.Since(r.started)) / 1000
		time.Sleep(time.Second)
		_, into["idle20_rss_mib"] = r.cost()
		return ""
	}
}

func callBody(name, args string) string {
	return `,"method":"tools/call","params":{"name":` + quote(name) + `,"arguments":` + args + `}}`
}

// fire makes one call without parsing the reply, so that the client's own cost stays small.
func (r *rig) fire(body, want string) error {
	resp, err := r.client.do(r.ctx, http.MethodPost, fmt.Sprint(`{"jsonrpc":"2.0","id":`, r.client.lastID.Add(1), body))
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	var reply strings.Builder
	reply.Grow(len(want) + 512)
	if _, err := io.Copy(&reply, resp.Body); err != nil {
		return err
	}
	if !strings.Contains(reply.String(), want) {
		return fmt.Errorf("wrong reply %.200s", reply.String())
	}
	return nil
}

// latencies returns the sorted times of n calls made one after another.
func (r *rig) latencies(body string, n int, want string) []time.Duration {
	times := make([]time.Duration, n)
	for i := range times {
		begin := time.Now()
		check(r.fire(body, want), "calling")
		times[i] = time.Since(begin)
	}
	slices.Sort(times)
	return times
}

// load returns how many calls the concurrent callers completed in the time given.
func (r *rig) load(body string, length time.Duration) int64 {
	var done atomic.Int64
	var group sync.WaitGroup
	errs := make(chan error, callers)
	end := time.Now().Add(length)
	for range callers {
		group.Go(func() {
			for time.Now().Before(end) {
				if err := r.fire(body, "hello"); err != nil {
					errs <- err
					return
				}
				done.Add(1)
			}
		})
	}
	group.Wait()
	close(errs)
	check(<-errs, "calling under load")
	return done.Load()
}

func micros(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }
