// Package arguments makes up arguments for a tool from its inputSchema, and shrinks those
// that cause a failure. The same seed gives the same arguments.
//
// What it makes up is harmless: see role.go. The values of an enum are the server's own.
package arguments

import (
	"encoding/json"
	"hash/fnv"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/schema"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/schema/validate"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

const (
	// Optional properties are left out below optionalDepth, and all below maxDepth.
	optionalDepth, maxDepth = 3, 8
	// maxValues bounds one set of arguments, which references can make grow exponentially.
	maxValues = 2000
)

// A Maker makes the arguments of one tool. It is not safe for concurrent use.
type Maker struct {
	document *schema.Node
	// validator is nil if the schema cannot be applied.
	validator *validate.Schema
	readOnly  bool
	scratch   Scratch
	random    *rand.Rand
	// known holds the fields, once they have been found.
	known []field
	// values counts those of the arguments that are being made.
	values int
}

// New returns a Maker whose choices depend on the seed and the tool's name alone.
func New(tool messages.Tool, seed uint64, scratch Scratch) *Maker {
	name := fnv.New64a()
	name.Write([]byte(tool.Original))
	m := &Maker{
		document: &schema.Node{Raw: tool.InputSchema}, readOnly: tool.ReadOnly, scratch: scratch,
		random: rand.New(rand.NewPCG(seed, name.Sum64())),
	}
	m.validator, _ = validate.Compile(tool.InputSchema)
	return m
}

// A style says how values are chosen.
type style uint8

const (
	// least has the required properties, and those that keep a call short.
	least style = iota
	// full has every property.
	full
	// varied has some of them, with ordinary values drawn by chance.
	varied
	// edgy is varied, with half of the values at a boundary.
	edgy
)

// Least returns the plainest arguments that the tool is likely to take.
func (m *Maker) Least() json.RawMessage { return m.valid(least) }

// Full returns arguments with every property.
func (m *Maker) Full() json.RawMessage { return m.valid(full) }

// Varied returns other ordinary arguments at each call.
func (m *Maker) Varied() json.RawMessage { return m.valid(varied) }

// valid tries a few times, since it does not understand every keyword.
func (m *Maker) valid(st style) (args json.RawMessage) {
	const tries = 6
	for range tries {
		m.values = 0
		args = m.value(m.shapes("", m.document.Raw), st, 0)
		if m.Fits(args) {
			break
		}
	}
	return args
}

// Fits reports whether the schema allows arguments, or might.
func (m *Maker) Fits(args json.RawMessage) bool {
	return m.validator == nil || m.validator.Validate(args) == nil
}

func (m *Maker) value(choices []shape, st style, depth int) json.RawMessage {
	s := choices[0]
	if st >= varied {
		s = pick(m.random, choices)
	}
	m.values++
	if depth > maxDepth || m.values > maxValues {
		return json.RawMessage("null")
	}
	if st == edgy && depth > 0 && m.random.IntN(2) == 0 {
		if edges := m.edges(s); len(edges) > 0 {
			return pick(m.random, edges)
		}
	}
	if listed := s.listed(); len(listed) > 0 && st >= varied {
		return pick(m.random, listed)
	} else if len(listed) > 0 {
		return listed[0]
	}
	switch s.kind {
	case "object":
		return m.object(s, st, depth)
	case "array":
		return m.array(s, st, depth)
	case "integer", "number":
		return m.number(s, st)
	case "boolean":
		return strconv.AppendBool(nil, st >= varied && m.random.IntN(2) == 0)
	case "null":
		return json.RawMessage("null")
	default:
		return jsonrpc.Quote(m.text(s, st))
	}
}

func (m *Maker) object(s shape, st style, depth int) json.RawMessage {
	var object jsonrpc.Object
	properties := m.properties(s)
	for _, p := range properties {
		wanted := st == full || st >= varied && m.random.IntN(3) > 0
		if p.required || depth < optionalDepth && (wanted || p.shapes[0].unit() > 0) {
			object.Set(p.name, m.value(p.shapes, st, depth+1))
		}
	}
	if other := s.Get("additionalProperties"); len(properties) == 0 && jsonrpc.IsObject(other) && depth < optionalDepth && st != least {
		object.Set(m.word(), m.value(m.shapes(s.name, other), st, depth+1))
	}
	return object.Encode()
}

func (m *Maker) array(s shape, st style, depth int) json.RawMessage {
	n := 1
	if st >= varied {
		n += m.random.IntN(3)
	}
	if depth >= optionalDepth+1 {
		n = 0
	}
	lo, hi := s.lengths("minItems", "maxItems")
	elements := make([]json.RawMessage, min(max(n, lo, len(s.tuple())), hi, maxValues))
	for i := range elements {
		elements[i] = m.value(m.item(s, i), st, depth+1)
		st = max(st, varied) // so that the elements differ
	}
	return jsonrpc.Array(elements...)
}

func (m *Maker) number(s shape, st style) json.RawMessage {
	n := 1.0
	switch suggested, given := s.number("default"); {
	case s.role() == process:
		n = noProcess
	case s.role() == port:
		n = 0
	case s.unit() >= time.Second && s.kind == "number":
		n = 0.01
	case s.unit() > 0:
	case st >= varied:
		n = float64(1 + m.random.IntN(9))
	case given:
		n = suggested
	}
	lo, hi := s.bounds()
	if st >= varied && s.unit() == 0 && s.role() == plain && n < lo {
		n += lo
	}
	if s.role() != process {
		n = max(min(n, hi), lo)
	}
	if step, _ := s.number("multipleOf"); step > 0 {
		n = math.Ceil(n/step) * step
	}
	return encodeNumber(n)
}

func encodeNumber(n float64) json.RawMessage {
	n = max(min(n, math.MaxFloat64), -math.MaxFloat64)
	if n == math.Trunc(n) && math.Abs(n) < 1e21 {
		return strconv.AppendFloat(nil, n+0, 'f', 0, 64)
	}
	return strconv.AppendFloat(nil, n, 'g', -1, 64)
}

// Wait returns the longest that arguments seem to ask the tool to wait for.
func (m *Maker) Wait(args json.RawMessage) (longest time.Duration) {
	for _, f := range m.fields() {
		value := f.path.get(args)
		if value == nil {
			value = f.Get("default")
		}
		if n, err := strconv.ParseFloat(string(value), 64); err == nil {
			longest = max(longest, time.Duration(min(n*float64(f.unit()), float64(24*time.Hour))))
		}
	}
	return longest
}

// Words returns the made-up words in arguments. No other arguments are likely to have them.
func Words(args json.RawMessage) []string {
	return slices.Compact(madeUp().FindAllString(string(args), -1))
}

// Reworded returns arguments with new made-up words in place of the old.
func (m *Maker) Reworded(args json.RawMessage) json.RawMessage {
	return madeUp().ReplaceAllFunc(args, func([]byte) []byte { return []byte(m.word()) })
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }
