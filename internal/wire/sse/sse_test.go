package sse_test

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/sse"
)

// transcript describes a stream: its events, what was cut short, the id and the retry.
func transcript(stream io.Reader) string {
	var b strings.Builder
	for r := sse.NewReader(stream, 16); ; {
		e, err := r.Next()
		if _, ok := errors.AsType[*jsonrpc.TooLargeError](err); ok {
			b.WriteString("large ")
		} else if err != nil {
			return fmt.Sprintf("%s|%s|%s|%v", &b, e.Data, r.LastID, r.Retry)
		} else {
			fmt.Fprintf(&b, "%s%q ", e.Name, e.Data)
		}
	}
}

var streams = map[string]string{
	"{}data: a\n\n": `|||0s`,
	"data: a\n\nevent: end\ndata:b\ndata:  c\n\n":                    `"a" end"b\n c" |||0s`,
	"\uFEFFdata: a\r\n\r\nevent: message\rdata: b\r\r":               `"a" "b" |||0s`,
	": hi\nid: 1\nretry: 20\ndata:\n\nretry: x\nid: \x00\n\n":        `||1|20ms`,
	"event: lost\n\ndata: a\n\nid: 2\ndata: cut":                     `"a" |cut||0s`,
	"data: 12345678901234567\ndata: more\n\ndata: a\n\n":             `large "a" |||0s`,
	"data: 123456789\ndata: 123456789\ndata: more\n\ndata: a\n\n":    `large "a" |||0s`,
	": a comment that is over the limit\ndata: 1234567890123456\n\n": `"1234567890123456" |||0s`,
}

func TestReader(t *testing.T) {
	for stream, want := range streams {
		if got := transcript(strings.NewReader(stream)); got != want {
			t.Errorf("%q gave %s, want %s", stream, got, want)
		}
	}
}

func FuzzReadsDoNotMatter(f *testing.F) {
	for stream := range streams {
		f.Add(stream)
	}
	f.Fuzz(func(t *testing.T, stream string) {
		whole, dripped := transcript(strings.NewReader(stream)), transcript(iotest.OneByteReader(strings.NewReader(stream)))
		if whole != dripped {
			t.Errorf("at once %s, byte by byte %s", whole, dripped)
		}
	})
}
