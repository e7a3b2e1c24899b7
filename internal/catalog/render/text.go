// Package render turns MCP content into text for a model, and saves the media in
// it to a bounded directory.
package render

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

// MaxChars is the default bound on a text.
const MaxChars = 2_000_000

const (
	tagLead   = "\xf3\xa0" // how each tag character starts in UTF-8
	blackFlag = "\U0001F3F4"
)

// flagOrTags matches the flag of a region, such as Scotland's, or else stray tags.
var flagOrTags = lazy.Regexp(`\x{1F3F4}[\x{E0030}-\x{E0039}\x{E0061}-\x{E007A}]{3,7}\x{E007F}|[\x{E0000}-\x{E007F}]+`)

// Visible removes the Unicode tag characters, which a model reads and a person
// cannot see. Flag emoji keep theirs. The result is valid UTF-8.
func Visible(s string) string {
	// First, or the broken bytes around a removed tag could join to form another.
	s = strings.ToValidUTF8(s, "\uFFFD")
	if !strings.Contains(s, tagLead) {
		return s
	}
	return flagOrTags().ReplaceAllStringFunc(s, func(match string) string {
		if strings.HasPrefix(match, blackFlag) {
			return match
		}
		return ""
	})
}

// VisibleJSON returns a valid value without its white space, and with [Visible]
// applied to its strings and keys.
func VisibleJSON(value json.RawMessage) json.RawMessage {
	var compact bytes.Buffer
	if json.Compact(&compact, value) != nil {
		return nil
	}
	rest := compact.Bytes()
	out := make(json.RawMessage, 0, len(rest))
	for {
		start := bytes.IndexByte(rest, '"')
		if start < 0 {
			return append(out, rest...)
		}
		out = append(out, rest[:start]...)
		var quoted []byte
		quoted, rest = jsonrpc.Cut(rest[start:])
		s, _ := jsonrpc.String(quoted)
		if visible := Visible(s); visible != s || !utf8.Valid(quoted) {
			quoted = jsonrpc.Quote(visible)
		}
		out = append(out, quoted...)
	}
}

// Truncate keeps at most limit characters of s: 40% from its start and 60% from
// its end, where errors and conclusions tend to be, around a notice.
func Truncate(s string, limit int) string {
	total := utf8.RuneCountInString(s)
	if total <= limit {
		return s
	}
	headChars := limit * 2 / 5
	head, tail := 0, len(s)
	for range headChars {
		_, size := utf8.DecodeRuneInString(s[head:])
		head += size
	}
	for range limit - headChars {
		_, size := utf8.DecodeLastRuneInString(s[:tail])
		tail -= size
	}
	return fmt.Sprintf("%s\n\n... [MCP RESULT TRUNCATED - %d chars omitted out of %d total] ...\n\n%s", s[:head], total-limit, total, s[tail:])
}
