package jsonrpc_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

// A drip gives at most n bytes a read.
type drip struct {
	io.Reader
	n int
}

func (d drip) Read(p []byte) (int, error) { return d.Reader.Read(p[:min(len(p), d.n)]) }

// FuzzLineReader stretches each x of its input, so that lines cross buffers.
func FuzzLineReader(f *testing.F) {
	f.Add("a\n\nb\r\nc", uint16(1), uint16(1), uint32(10))
	f.Add("x\nxx\nax\r\nb\nx", uint16(4096), uint16(5000), uint32(4097))
	f.Add("axxxb\nc\nxxxxxxd\nxxxxxx", uint16(40000), uint16(65535), uint32(150000))
	f.Add("x\r\nx\nx", uint16(4095), uint16(7), uint32(4095))
	f.Fuzz(func(t *testing.T, text string, stretch, step uint16, limit uint32) {
		text = strings.ReplaceAll(text[:min(len(text), 32)], "x", strings.Repeat("x", int(stretch)))
		most := int(limit%(1<<20)) + 1
		r := jsonrpc.NewLineReader(drip{strings.NewReader(text), int(step) + 1}, most)
		r.Exact = true
		for line := range strings.Lines(text) {
			line = strings.TrimSuffix(line, "\n")
			want := strings.TrimSuffix(line, "\r")
			got, err := r.Next()
			if large, ok := errors.AsType[*jsonrpc.TooLargeError](err); ok && len(want) > most {
				if tail := r.Skip(); !strings.HasPrefix(line, string(large.Head)) || !strings.HasSuffix(line, string(tail)) || len(tail) == 0 {
					t.Fatalf("head %.20q and tail %.20q are not those of the line", large.Head, tail)
				}
			} else if err != nil || string(got) != want || len(got) > most {
				t.Fatalf("got %d bytes, %v; want %d", len(got), err, len(want))
			}
		}
		if _, err := r.Next(); !errors.Is(err, io.EOF) {
			t.Fatalf("at the end: %v", err)
		}
	})
}

func TestLongLineCostsBoundedMemory(t *testing.T) {
	const size = 8 << 20
	for name, tt := range map[string]struct{ limit, most int }{
		"read":    {size, 2*size + size/8},
		"refused": {size / 8, size / 4},
	} {
		r := jsonrpc.NewLineReader(bytes.NewReader(append(make([]byte, size), "\nnext"...)), tt.limit)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, _ = r.Next() // either outcome is tested elsewhere
		line, err := r.Next()
		runtime.ReadMemStats(&after)
		if used := int(after.TotalAlloc - before.TotalAlloc); used > tt.most || string(line) != "next" {
			t.Errorf("%s: allocated %d bytes, then got %q, %v", name, used, line, err)
		}
	}
}

// endless is a stream without a line break or an end.
type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestAnEndlessLineEndsTheStream(t *testing.T) {
	lines := jsonrpc.NewLineReader(endless{}, 100)
	if _, err := lines.Next(); !errors.As(err, new(*jsonrpc.TooLargeError)) {
		t.Fatalf("first came %v", err)
	}
	if _, err := lines.Next(); err == nil || !strings.Contains(err.Error(), "no sign of ending") {
		t.Errorf("then came %v", err)
	}
}

// pieces gives one piece a read, and then panics where a stream would block.
type pieces []string

func (p *pieces) Read(buf []byte) (int, error) {
	if len(*p) == 0 {
		panic("nothing more has been written")
	}
	n := copy(buf, (*p)[0])
	(*p)[0] = (*p)[0][n:]
	if (*p)[0] == "" {
		*p = (*p)[1:]
	}
	return n, nil
}

func TestAWholeObjectDoesNotWaitForItsLineBreak(t *testing.T) {
	long := `{"s":"` + strings.Repeat("}", 200<<10) + `"}`
	for name, tt := range map[string]struct {
		written pieces
		want    []string
	}{
		"never sent": {pieces{`{"a":1}`, `{"b":2}`}, []string{`{"a":1}`, `{"b":2}`}},
		"sent late":  {pieces{`{}`, "\r\n", "\n", "{}"}, []string{`{}`, ``, `{}`}},
		"inner end":  {pieces{`{"a":{}`, `,"b":"}`, `"}`}, []string{`{"a":{},"b":"}"}`}},
		"two":        {pieces{`{}{"a":{}`, `}`}, []string{`{}{"a":{}}`}},
		"noise":      {pieces{`got {}`, " ok\n"}, []string{`got {} ok`}},
		"long":       {pieces{long}, []string{long}},
	} {
		lines := jsonrpc.NewLineReader(&tt.written, 0)
		for _, want := range tt.want {
			if got, err := lines.Next(); err != nil || string(got) != want {
				t.Errorf("%s: got %.40q, %v; want %.40q", name, got, err, want)
			}
		}
	}
}

// However a valid object is cut up, it is whole at its last byte and no sooner.
func FuzzClosure(f *testing.F) {
	f.Add([]byte(`{"a":[{"}":"\"}\\"}],"b":"\\\"}"}`), uint8(0))
	f.Add([]byte(`{"a":{},"b":"\\\\}\""}`), uint8(2))
	f.Fuzz(func(t *testing.T, object []byte, step uint8) {
		object = bytes.TrimSpace(object)
		if !json.Valid(object) || object[0] != '{' {
			return
		}
		var closure jsonrpc.Closure
		var parts [][]byte
		size := 0
		for part := range slices.Chunk(object, int(step)+1) {
			parts, size = append(parts, part), size+len(part)
			if closure.Reached(parts...) != (size == len(object)) {
				t.Fatalf("wrong after %q", parts)
			}
		}
	})
}

// Scanning all the white space again after each read would take minutes.
func TestAClosureLooksOnlyAtWhatIsNew(t *testing.T) {
	for _, start := range []string{`{"a":`, `{"a":{}`, `{}`} {
		text := append([]byte(start), bytes.Repeat([]byte(" "), 16<<20)...)
		var closure jsonrpc.Closure
		closure.Reached([]byte(start))
		began := time.Now()
		for size := 1 << 10; size < len(text); size += 1 << 10 {
			if closure.Reached(text[:size]) || time.Since(began) > 10*time.Second {
				t.Fatalf("after %s, it is closed anew or slow at %d spaces", start, size)
			}
		}
	}
}
