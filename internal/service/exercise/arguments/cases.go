package arguments

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

// A Class says how much a server owes to some arguments.
type Class uint8

// The classes, from the most owed to the least.
const (
	// Valid arguments fit the schema, if only just.
	Valid Class = iota
	// Malformed ones do not.
	Malformed
	// Extreme ones are larger than a server need support.
	Extreme
	// NotObject ones are against the protocol itself.
	NotObject
)

// Class classes arguments, which are empty if they are to be left out.
func (m *Maker) Class(args json.RawMessage) Class {
	const largest = 32 << 10
	switch {
	case args == nil:
		return m.Class(json.RawMessage("{}"))
	case !jsonrpc.IsObject(args):
		return NotObject
	case len(args) > largest || hugeNumber().Match(args):
		return Extreme
	case !m.Fits(args):
		return Malformed
	default:
		return Valid
	}
}

// Cases returns arguments with one value at a boundary or malformed. The fields take
// turns, so that a slow tool that gets only the first few has each of them tried.
func (m *Maker) Cases(base json.RawMessage) []json.RawMessage {
	type ranked struct {
		args json.RawMessage
		rank int
	}
	var all []ranked
	full := m.Full()
	for _, f := range m.fields() {
		args := f.holder(base, full)
		for rank, v := range interleave(m.edges(f.shape), m.malformed(f.shape)) {
			all = append(all, ranked{f.path.set(args, v), rank})
		}
	}
	for rank, args := range []json.RawMessage{
		full, []byte("{}"), nil, jsonrpc.Set(base, m.word(), []byte("1")), []byte("null"), []byte("[]"), jsonrpc.Quote(m.word()),
	} {
		all = append(all, ranked{args, rank - 1})
	}
	slices.SortStableFunc(all, func(a, b ranked) int { return cmp.Compare(a.rank, b.rank) })
	var cases []json.RawMessage
	seen := map[string]bool{string(base): true}
	for _, c := range all {
		if !seen[string(c.args)] {
			seen[string(c.args)], cases = true, append(cases, c.args)
		}
	}
	return cases
}

// Combinations returns arguments that are drawn by chance, for bugs that take two values.
func (m *Maker) Combinations() (cases []json.RawMessage) {
	seen := map[string]bool{}
	for i := range min(30*len(m.fields()), 150) {
		st := edgy
		if i%3 == 0 {
			st = varied
		}
		if args := m.valid(st); !seen[string(args)] {
			seen[string(args)], cases = true, append(cases, args)
		}
	}
	return cases
}

func interleave(a, b []json.RawMessage) (both []json.RawMessage) {
	for i := range max(len(a), len(b)) {
		both = append(append(both, a[min(i, len(a)):min(i+1, len(a))]...), b[min(i, len(b)):min(i+1, len(b))]...)
	}
	return both
}

// oddTexts are ordinary text that code often does not expect. None has a slash or a
// character that would make a shell run or expand anything.
func oddTexts() []string {
	return []string{
		"", " ", "é ñ ß İ 日本語 שלום", "😀 👩‍🚀", "zqa\nzqb\r\n\tzqc\u2028", `zq "quoted" a\b`, "zq's", "zq (a [b {c", "50% zq",
		"0", "-1", "z", "ZQ Zq", " zq  zq ", "zq,zq:zq", "null", "constructor", "zq\x00zq",
	}
}

// edges returns small values at the boundaries of a shape. Large ones are left to a [Ladder].
func (m *Maker) edges(s shape) (values []json.RawMessage) {
	const mostListed = 24
	role := s.role()
	switch listed := s.listed(); {
	case len(listed) > 0:
		return listed[:min(len(listed), mostListed)]
	case role == process || role == port || role == address:
	case s.kind == "boolean":
		return raws("true", "false")
	case s.kind == "object":
		return raws("{}")
	case s.kind == "array":
		one := m.value(m.item(s, 0), full, optionalDepth)
		return []json.RawMessage{[]byte("[]"), jsonrpc.Array(one), jsonrpc.Array(one, one)}
	case s.numeric():
		lo, hi := s.bounds()
		for _, n := range []float64{0, -1, lo, 0.5, min(hi, 2), 1} {
			waits := s.unit() > 0 && n > 0
			if lo <= n && n <= hi && n > -1e9 && !waits && (s.kind == "number" || n == math.Trunc(n)) {
				values = append(values, encodeNumber(n))
			}
		}
	case s.kind == "string":
		texts := oddTexts()
		if lo, _ := s.lengths("minLength", "maxLength"); lo > 1 {
			texts = append(texts, strings.Repeat("z", lo))
		}
		for _, text := range texts {
			// To a tool that writes, an empty path may mean the working directory.
			if text != "" || !m.readOnly {
				text = m.dress(s, text)
			}
			values = append(values, jsonrpc.Quote(text))
		}
	}
	return values
}

// malformed returns values that a shape is likely to forbid. Nil leaves the field out.
func (m *Maker) malformed(s shape) []json.RawMessage {
	values := []json.RawMessage{nil, []byte("null")}
	if role := s.role(); role == process || role == port {
		return values
	}
	text := s
	text.kind = "string"
	if s.numeric() {
		lo, hi := s.bounds()
		for _, n := range []float64{lo - 1, 0, -1, -1000, -(1 << 31) - 1} {
			if !math.IsInf(n, 0) && (n <= 0 || s.unit() == 0) {
				values = append(values, encodeNumber(n))
			}
		}
		if s.unit() == 0 && hi >= 1 {
			values = append(values, raws("1.5", `"1"`)...)
		}
	}
	if s.kind != "string" || len(s.listed()) > 0 || s.Has("pattern") || s.Has("format") {
		values = append(values, jsonrpc.Quote(m.dress(text, m.word())))
	}
	if s.role() == link {
		values = append(values, jsonrpc.Quote("zq no link"))
	}
	// A number where a host is wanted would be read as an address.
	if role := s.role(); !s.numeric() && role != host && role != address {
		values = append(values, raws("12345", "true")...)
	}
	if s.kind == "object" {
		const depth = 40
		values = append(values, []byte(strings.Repeat(`{"zq":`, depth)+"1"+strings.Repeat("}", depth)))
	}
	return append(values, raws("[]", "{}", "false", "[null]")...)
}

func raws(texts ...string) (values []json.RawMessage) {
	for _, text := range texts {
		values = append(values, json.RawMessage(text))
	}
	return values
}
