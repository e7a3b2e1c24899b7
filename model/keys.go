package model

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

const maxKeyLen = 64

// A keyMap renames the properties that providers refuse. It covers a whole schema,
// so that a name means the same in each branch and behind each reference.
type keyMap struct {
	toShown, toOriginal map[string]string
}

func newKeyMap(schema json.RawMessage) keyMap {
	declared := map[string]bool{}
	collectKeys(schema, 4*maxSchemaDepth, declared)
	k := keyMap{map[string]string{}, map[string]string{}}
	for _, key := range slices.Sorted(maps.Keys(declared)) {
		base := acceptableKey(key)
		if base == key {
			continue
		}
		shown := base
		for attempt := 0; declared[shown]; attempt++ {
			sum := sha256.Sum256(fmt.Append(nil, key, "\x00", attempt))
			shown = fmt.Sprintf("%.*s_%x", maxKeyLen-len("_01234567"), base, sum[:4])
		}
		declared[shown] = true
		k.toShown[key], k.toOriginal[shown] = shown, key
	}
	return k
}

// collectKeys adds the keys of each object that stands under "properties". That
// may be too many, which does no harm.
func collectKeys(value json.RawMessage, depth int, keys map[string]bool) {
	if depth == 0 {
		return
	}
	for element := range jsonrpc.Elements(value) {
		collectKeys(element, depth-1, keys)
	}
	for key, child := range jsonrpc.Members(value) {
		if key == "properties" {
			for name := range jsonrpc.Members(child) {
				keys[name] = true
			}
		}
		collectKeys(child, depth-1, keys)
	}
}

func acceptableKey(key string) string {
	key = strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '.' || r == '-' {
			return r
		}
		return '_'
	}, key)
	return cmp.Or(key[:min(len(key), maxKeyLen)], "_")
}

func (k keyMap) shown(key string) string { return cmp.Or(k.toShown[key], key) }
