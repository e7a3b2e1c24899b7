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

func newKeyMap(root json.RawMessage) keyMap {
	declared := map[string]bool{}
	// A reference can point anywhere, so any "properties" counts. Too many do no harm.
	jsonrpc.VisitMembers(root, 4*maxSchemaDepth, func(key string, value json.RawMessage) {
		if key == "properties" {
			maps.Copy(declared, jsonrpc.ParseObject(value).Keys())
		}
	})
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
