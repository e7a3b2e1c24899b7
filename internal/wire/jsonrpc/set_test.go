package jsonrpc_test

import (
	"bytes"
	"encoding/json"
	"reflect"
	"testing"
	"unicode/utf8"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

// FuzzSet holds Set to what assigning to, or deleting from, a decoded map does.
func FuzzSet(f *testing.F) {
	for _, seed := range seeds {
		f.Add([]byte(seed), "id", []byte(`{"a":[]}`))
	}
	f.Add([]byte(` {"":1 , "":2 ,"\"":3}`), "", []byte(nil))
	f.Add([]byte(`{"a\\":1,"\u00e9\n":2}`), "é\n", []byte(`"}"`))
	f.Fuzz(func(t *testing.T, object []byte, key string, value []byte) {
		var want, got map[string]json.RawMessage
		if json.Unmarshal(object, &want) != nil || want == nil || !utf8.ValidString(key) {
			return
		}
		want[key] = bytes.TrimSpace(value)
		if !json.Valid(value) {
			delete(want, key)
			value = nil
		}
		before := bytes.Clone(object)
		set := jsonrpc.Set(object, key, value)
		if err := json.Unmarshal(set, &got); err != nil || !reflect.DeepEqual(got, want) || !bytes.Equal(object, before) {
			t.Fatalf("Set(%q, %q, %q) = %q (%v)", before, key, value, set, err)
		}
		times := 0
		for k := range jsonrpc.Members(set) {
			if k == key {
				times++
			}
		}
		if times > 1 {
			t.Errorf("%q has %q %d times", set, key, times)
		}
	})
}
