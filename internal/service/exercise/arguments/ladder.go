package arguments

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

var hugeNumber = lazy.Regexp(`[:,\[]-?(\d{10,}|[\d.]+e\+\d+)[,\]}]`)

// A Ladder is arguments in which one value grows by small steps, up to its limit and one
// past it. A tool whose work grows with the value is then seen to slow down, where a
// single large value would make it seem to hang.
type Ladder struct {
	Steps []json.RawMessage
	// Number reports that the value is one, Waits that it is a time, and Bounded that the schema limits it.
	Number, Waits, Bounded bool
}

// Ladders returns one for each number, string and array.
func (m *Maker) Ladders(base json.RawMessage) (ladders []Ladder) {
	full := m.Full()
	for _, f := range m.fields() {
		if role := f.role(); len(f.listed()) > 0 || role == process || role == port || role == address {
			continue
		}
		values, bounded := m.growing(f.shape)
		ladder := Ladder{Number: f.numeric(), Waits: f.unit() > 0, Bounded: bounded}
		for _, v := range values {
			ladder.Steps = append(ladder.Steps, f.path.set(f.holder(base, full), v))
		}
		if len(values) > 0 {
			ladders = append(ladders, ladder)
		}
	}
	return ladders
}

func (m *Maker) growing(s shape) (values []json.RawMessage, bounded bool) {
	switch {
	case s.numeric():
		lo, hi := s.bounds()
		sizes := []float64{1, 3, 10, 20, 30, 40, 50}
		for n := 100.0; n < 1e9; n *= 10 {
			sizes = append(sizes, n, 3*n)
		}
		for _, n := range upTo(append(sizes, 1e9, 1<<31, 1<<32, 1<<53+2, 1<<64, 1e308), lo, hi) {
			values = append(values, encodeNumber(n))
		}
		return values, hi < 1e9 // Some libraries give every integer the limits of its type.
	case s.kind == "string":
		lo, hi := s.lengths("minLength", "maxLength")
		for _, n := range upTo([]int{30, 300, 2000, 12_000, 70_000, 300_000, 1_100_000}, lo, hi) {
			if n < unlimited {
				values = append(values, jsonrpc.Quote(m.dress(s, strings.Repeat("z", n))))
			}
		}
		return values, hi < unlimited
	case s.kind == "array":
		lo, hi := s.lengths("minItems", "maxItems")
		var elements []json.RawMessage
		size := 0
		for _, n := range upTo([]int{5, 30, 150, 1200}, lo, hi) {
			for len(elements) < n && size < 1<<20 && n < unlimited {
				m.values = 0
				elements = append(elements, m.value(m.item(s, len(elements)), varied, optionalDepth))
				size += len(elements[len(elements)-1])
			}
			if len(elements) == n {
				values = append(values, jsonrpc.Array(elements...))
			}
		}
		return values, hi < unlimited
	}
	return nil, false
}

// upTo returns the sizes that are within limits, followed by the upper limit and one more.
func upTo[N int | float64](sizes []N, lo, hi N) []N {
	within := slices.DeleteFunc(slices.Clone(sizes), func(n N) bool { return n < lo || n >= hi })
	if hi/2 > sizes[len(sizes)-1] {
		return within
	}
	return append(within, hi, hi+1)
}
