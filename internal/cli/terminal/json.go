package terminal

import (
	"bytes"
	"encoding/json"
	"fmt"
	"unicode/utf16"

	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
)

// JSON writes a value as indented JSON.
func (o *Output) JSON(value any) error {
	var b bytes.Buffer
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", "  ")
	if err := enc.Encode(value); err != nil {
		return err
	}
	data := b.Bytes()
	if o.terminal {
		data = escapeUnprintable(data)
	}
	_, _ = o.Write(data)
	return nil
}

// RawJSON writes valid JSON and a line break: byte for byte, or on a terminal indented.
func (o *Output) RawJSON(raw json.RawMessage) error {
	if o.terminal {
		return o.JSON(raw)
	}
	_, _ = o.Write(raw)
	o.Printf("\n")
	return nil
}

// escapeUnprintable makes encoded JSON safe for a terminal, and keeps its meaning.
func escapeUnprintable(data []byte) []byte {
	out := make([]byte, 0, len(data))
	for _, r := range string(data) {
		s := string(r)
		if printable.Text(s) == s {
			out = append(out, s...)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	return out
}
