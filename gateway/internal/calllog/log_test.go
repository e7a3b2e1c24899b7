package calllog

import (
	"bytes"
	"errors"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/rs/zerolog"
	"go.uber.org/goleak"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv/jsontest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func written(opts Options, c Call) string {
	var out bytes.Buffer
	l := Start(&out, opts)
	l.Record(c)
	l.Close()
	return out.String()
}

func TestArguments(t *testing.T) {
	cfg := &config.Config{Servers: []config.Server{{Secrets: []string{"of-the-config"}}}}
	for arguments, want := range map[string]string{
		``:                                     ``,
		"{\n\"n\":9007199254740993,\"e\":[]}":  `{"n":9007199254740993,"e":[]}`,
		`{"a":[{"Api-Key":{"x":1}}],"b":{}}`:   `{"a":[{"Api-Key":"[REDACTED]"}],"b":{}}`,
		`{"text":"of-the-config, given-here"}`: `{"text":"[REDACTED], [REDACTED]"}`,
		`{"maxTokens":5,"pass\u0077ord":"p"}`:  `{"maxTokens":5,"password":"[REDACTED]"}`,
	} {
		call := Call{Config: cfg, Arguments: []byte(arguments)}
		line := written(Options{Arguments: true, Secrets: []string{"given-here"}}, call)
		if got := jsontest.Get(line, "arguments").Raw; got != want || strings.Count(line, "\n") != 1 {
			t.Errorf("%s is logged as %s", arguments, line)
		}
		if line := written(Options{}, call); strings.Contains(line, "argument") {
			t.Errorf("arguments were not asked for: %s", line)
		}
	}
}

func TestALineIsBounded(t *testing.T) {
	long := strings.Repeat("x", 1<<20)
	line := written(Options{Arguments: true}, Call{Name: "\n\x1b" + long, ClientName: long, Arguments: []byte(`"` + long + `"`)})
	if len(line) > 1024 || strings.Count(line, "\n") != 1 || jsontest.Get(line, "argumentBytes").Int() != 1<<20+2 {
		t.Errorf("the line is %.2000s", line)
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestADiskThatStallsAndFailsCostsOnlyRecords(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out bytes.Buffer
		verdicts := make(chan error)
		l := Start(writerFunc(func(p []byte) (int, error) {
			if err := <-verdicts; err != nil {
				return 0, err
			}
			return out.Write(p)
		}), Options{})
		l.Record(Call{})
		synctest.Wait()
		for range backlog + 10 {
			l.Record(Call{})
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
		l := Start(writerFunc(func(p []byte) (int, error) {
			if bytes.Contains(p, []byte("first")) {
				panic("in Write")
			}
			return out.Write(p)
		}), Options{Logger: zerolog.New(&log)})
		l.Record(Call{Name: "first"})
		synctest.Wait()
		l.Record(Call{Name: "second"})
		l.Close()
		if !strings.Contains(out.String(), "second") || l.Lost() != 1 || !strings.Contains(log.String(), "panic: in Write") {
			t.Errorf("wrote %q, lost %d, and logged %q", &out, l.Lost(), &log)
		}
	})
}
