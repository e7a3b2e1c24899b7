package calllog

import (
	"bytes"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"
	"go.uber.org/goleak"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv/jsontest"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func start(write func([]byte) (int, error), opts Options) *Log {
	opts.Write = func(_ string, lines []byte) error {
		_, err := write(lines)
		return err
	}
	return Start(opts)
}

func named(name string) *backend.Call {
	return &backend.Call{Request: messages.Request{Name: name}}
}

func written(call *backend.Call, end backend.Ending, withArguments bool) string {
	var out bytes.Buffer
	l := start(out.Write, Options{Secrets: []string{"given-here"}})
	l.Call(call, end, withArguments)
	l.Close()
	return out.String()
}

func TestArguments(t *testing.T) {
	cfg := &config.Config{Servers: []config.Server{{Secrets: []string{"of-the-config"}}}}
	for arguments, want := range map[string]string{
		``:                                     ``,
		`{"cut":`:                              ``,
		"{\n\"n\":9007199254740993,\"e\":[]}":  `{"n":9007199254740993,"e":[]}`,
		`{"a":[{"Api-Key":{"x":1}}],"b":{}}`:   `{"a":[{"Api-Key":"[REDACTED]"}],"b":{}}`,
		`{"text":"of-the-config, given-here"}`: `{"text":"[REDACTED], [REDACTED]"}`,
		`{"maxTokens":5,"pass\u0077ord":"p"}`:  `{"maxTokens":5,"password":"[REDACTED]"}`,
	} {
		call, end := &backend.Call{Request: messages.Request{Arguments: []byte(arguments)}}, backend.Ending{Config: cfg}
		line := written(call, end, true)
		if got := jsontest.Get(line, "arguments").Raw; got != want || strings.Count(line, "\n") != 1 {
			t.Errorf("%s is logged as %s", arguments, line)
		}
		if line := written(call, end, false); strings.Contains(line, "argument") {
			t.Errorf("arguments were not asked for: %s", line)
		}
	}
}

func TestThePasswordOfAURLIsHidden(t *testing.T) {
	const url, harmless = "postgres://me:p@ss@db/x", `"http://db:80","me@db"`
	call := &backend.Call{Request: messages.Request{Name: url, Arguments: []byte(`["` + url + `",` + harmless + `]`)}}
	line := written(call, backend.Ending{Err: errors.New(url + " was not found")}, true)
	if strings.Count(line, "postgres://me:[REDACTED]@db/x") != 3 || !strings.Contains(line, harmless) {
		t.Errorf("the line is %s", line)
	}
}

func TestALineIsBounded(t *testing.T) {
	long := strings.Repeat("x", 1<<20)
	call := &backend.Call{Request: messages.Request{Name: "\n\x1b" + long, Arguments: []byte(`"` + long + `"`)}, Client: backend.Client{Key: long, Name: long}}
	line := written(call, backend.Ending{Err: errors.New("given-here\n" + long)}, true)
	if len(line) > 4096 || strings.Count(line, "\n") != 1 || strings.Contains(line, "given-here") || jsontest.Get(line, "argumentBytes").Int() != 1<<20+2 {
		t.Errorf("the line is %.2000s", line)
	}
}

func TestALongCauseKeepsBothEnds(t *testing.T) {
	for _, frames := range []int{200, 2000} {
		cause := "exit status 1\n" + strings.Repeat("  at é given-here\n", frames) + "KeyError: 'CITY'"
		got := jsontest.Get(written(named(""), backend.Ending{Err: errors.New(cause)}, false), "cause").Str
		if !strings.HasPrefix(got, "exit status 1\n") || !strings.HasSuffix(got, "KeyError: 'CITY'") || len(got) > maxCause || strings.Contains(got, "given") {
			t.Errorf("of %d frames there is left %q", frames, got)
		}
	}
}

func TestADiskThatStallsAndFailsCostsOnlyRecords(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out bytes.Buffer
		verdicts := make(chan error)
		l := start(func(p []byte) (int, error) {
			if err := <-verdicts; err != nil {
				return 0, err
			}
			return out.Write(p)
		}, Options{})
		l.Call(named(""), backend.Ending{}, false)
		synctest.Wait()
		for range backlog + 10 {
			l.Call(named(""), backend.Ending{}, false)
		}
		l.Close() // gives up
		verdicts <- errors.New("the disk is full")
		close(verdicts)
		l.Close()
		lines, noted := strings.Count(out.String(), "\n"), jsontest.Get(out.String(), "lostBefore").Int()
		if lines != backlog || l.Lost() != 11 || noted != 11 || strings.Count(out.String(), "lostBefore") != 1 {
			t.Errorf("%d lines, %d lost, %d noted", lines, l.Lost(), noted)
		}
	})
}

func TestAPanicCostsOnlyItsRecords(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out, log bytes.Buffer
		l := start(func(p []byte) (int, error) {
			if bytes.Contains(p, []byte("first")) {
				panic("in Write")
			}
			return out.Write(p)
		}, Options{Logger: zerolog.New(&log)})
		l.Call(named("first"), backend.Ending{}, false)
		synctest.Wait()
		l.Call(named("second"), backend.Ending{}, false)
		l.Close()
		if !strings.Contains(out.String(), "second") || l.Lost() != 1 || !strings.Contains(log.String(), "panic: in Write") {
			t.Errorf("wrote %q, lost %d, and logged %q", &out, l.Lost(), &log)
		}
	})
}

func TestABusyCallerIsWrittenInBatches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var writes, lines int
		l := start(func(p []byte) (int, error) {
			writes, lines = writes+1, lines+bytes.Count(p, []byte("\n"))
			return len(p), nil
		}, Options{})
		for range 1000 {
			l.Call(named("tool"), backend.Ending{}, false)
			time.Sleep(writeInterval / 100)
		}
		l.Close()
		if writes > 12 || lines != 1000 {
			t.Errorf("%d lines took %d writes", lines, writes)
		}
	})
}

// BenchmarkCall is what a line costs its caller and the writer together, but for the disk.
func BenchmarkCall(b *testing.B) {
	call, end := named("memory__read_graph"), backend.Ending{}
	call.Client = backend.Client{Key: "client-HGT7RZUN2VW2FIYX", Name: "claude-code"}
	e, line := encoder{redactions: map[string]redaction{}}, []byte(nil)
	b.ReportAllocs()
	for b.Loop() {
		line = e.append(line[:0], newRecord(call, end, false))
	}
}
