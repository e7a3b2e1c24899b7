package metrics

import (
	"strconv"
	"testing"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// callTo returns a call in a profile whose one server is "a".
func callTo(server string, took time.Duration) (*backend.Call, backend.Ending) {
	cfg := &config.Config{Servers: []config.Server{{Name: "a"}}}
	return &backend.Call{Profile: "default"}, backend.Ending{Config: cfg, Took: took, Result: messages.Result{Server: server}}
}

func TestACallAllocatesNothing(t *testing.T) {
	var calls Calls
	call, end := callTo("a", time.Second)
	for _, end.Err = range []error{nil, &messages.Error{Kind: messages.Timeout, Server: "a"}} {
		if n := testing.AllocsPerRun(100, func() { calls.Record(call, end) }); n != 0 {
			t.Errorf("%v: %v allocations", end.Err, n)
		}
	}
}

func TestUnknownServersShareOneSeries(t *testing.T) {
	var calls Calls
	for i := range 100 {
		calls.Record(callTo(strconv.Itoa(i), time.Hour))
	}
	if n := calls.servers[key{"default", ""}]; len(calls.servers) != 1 || n.buckets[buckets].Load() != 100 {
		t.Errorf("the counters are %v", calls.servers)
	}
}

func BenchmarkRecord(b *testing.B) {
	var calls Calls
	call, end := callTo("a", 0)
	b.ReportAllocs()
	for b.Loop() {
		began := time.Now()
		end.Took = time.Since(began)
		calls.Record(call, end)
	}
}
