package pins

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/catalog"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

// definitions are whole tool definitions, by the server's own names. One whose
// tool has gone is kept, so that the tool can come back as it was.
type definitions map[string]json.RawMessage

func definitionsOf(l *catalog.Listing) definitions {
	d := make(definitions, len(l.Tools))
	for _, tool := range l.Tools {
		d[tool.Original] = tool.Raw
	}
	return d
}

func (d definitions) diff(l *catalog.Listing) []Change {
	var changes []Change
	for _, tool := range l.Tools {
		if before, ok := d[tool.Original]; !ok || !equivalent(before, tool.Raw) {
			changes = append(changes, Change{Tool: tool.Original, Before: before, After: tool.Raw})
		}
	}
	return changes
}

// equivalent reports whether two valid JSON values differ only in spacing, the
// order of keys, and the spelling of strings and numbers.
func equivalent(a, b json.RawMessage) bool {
	a, b = bytes.TrimSpace(a), bytes.TrimSpace(b)
	switch {
	case bytes.Equal(a, b):
		return true
	case isNumber(a) && isNumber(b):
		return normalNumber(string(a)) == normalNumber(string(b))
	case a[0] != b[0]:
		return false
	case a[0] == '{':
		return slices.EqualFunc(sortedMembers(a), sortedMembers(b), func(x, y jsonrpc.Member) bool {
			return x.Key == y.Key && equivalent(x.Value, y.Value)
		})
	case a[0] == '[':
		return slices.EqualFunc(slices.Collect(jsonrpc.Elements(a)), slices.Collect(jsonrpc.Elements(b)), equivalent)
	}
	x, _ := jsonrpc.String(a)
	y, _ := jsonrpc.String(b)
	return x == y
}

// sortedMembers keeps repeated keys, in their order: parsers disagree on which
// one counts, so none may change unnoticed.
func sortedMembers(object json.RawMessage) []jsonrpc.Member {
	var members []jsonrpc.Member
	for key, value := range jsonrpc.Members(object) {
		members = append(members, jsonrpc.Member{Key: key, Value: value})
	}
	slices.SortStableFunc(members, func(a, b jsonrpc.Member) int { return cmp.Compare(a.Key, b.Key) })
	return members
}

func isNumber(value json.RawMessage) bool {
	return value[0] == '-' || '0' <= value[0] && value[0] <= '9'
}

// normalNumber spells a number as digits and a power of ten. A float64 would take
// large integers that differ for the same.
func normalNumber(n string) string {
	mantissa, exponent, _ := strings.Cut(strings.ToLower(n), "e")
	power, err := strconv.ParseInt(cmp.Or(exponent, "0"), 10, 32)
	if err != nil {
		return "huge " + n
	}
	unsigned := strings.TrimPrefix(mantissa, "-")
	sign := mantissa[:len(mantissa)-len(unsigned)]
	whole, fraction, _ := strings.Cut(unsigned, ".")
	digits := strings.TrimRight(whole+fraction, "0")
	if digits == "" {
		return "0"
	}
	power += int64(len(whole) - len(digits))
	return sign + strings.TrimLeft(digits, "0") + "e" + strconv.FormatInt(power, 10)
}
