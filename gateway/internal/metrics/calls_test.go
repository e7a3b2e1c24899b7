package metrics

import (
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

type source struct{ config *config.Config }

func (s source) Config() *config.Config { return s.config }

func oneServer() Source { return source{&config.Config{Servers: []config.Server{{Name: "a"}}}} }

func TestACallAllocatesNothing(t *testing.T) {
	var calls Calls
	from := oneServer()
	for _, err := range []error{nil, &messages.Error{Kind: messages.Timeout, Server: "a"}} {
		if n := testing.AllocsPerRun(100, func() {
			server, outcome := Classify(messages.Result{Server: "a"}, err)
			calls.Record("default", from, server, outcome, time.Second)
		}); n != 0 {
			t.Errorf("%v: %v allocations", err, n)
		}
	}
}

func TestUnknownServersShareOneSeries(t *testing.T) {
	var calls Calls
	for i := range 100 {
		calls.Record("default", oneServer(), strconv.Itoa(i), otherError, time.Hour)
	}
	if n := calls.servers[key{"default", ""}]; len(calls.servers) != 1 || n.buckets[buckets].Load() != 100 {
		t.Errorf("the counters are %v", calls.servers)
	}
}

func TestOutcomeNames(t *testing.T) {
	for want, err := range map[string]error{
		"busy":            &messages.Error{Kind: messages.Busy},
		"outcome_unknown": &messages.Error{Kind: messages.OutcomeUnknown},
		"closed":          &messages.Error{Kind: messages.Closed},
		"error":           errors.New("another"),
		"tool_error":      nil,
	} {
		if _, got := Classify(messages.Result{IsError: true}, err); got.String() != want {
			t.Errorf("%v is %s, want %s", err, got, want)
		}
	}
}

func BenchmarkRecord(b *testing.B) {
	var calls Calls
	from := oneServer()
	b.ReportAllocs()
	for b.Loop() {
		began := time.Now()
		server, outcome := Classify(messages.Result{Server: "a"}, nil)
		calls.Record("default", from, server, outcome, time.Since(began))
	}
}
