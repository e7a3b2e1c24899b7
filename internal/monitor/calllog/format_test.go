package calllog

import (
	"encoding/json"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/internal/testenv/jsontest"
)

// A line may gain fields, but keeps these, with their types.
func TestASavedLineKeepsItsFields(t *testing.T) {
	const saved = `{"time":"2026-12-25T05:10:59.124822447Z","profile":"default","token":"ada","client":"client-HGT7RZUN2VW2FIYX","clientName":"editor",
		"method":"tools/call","server":"echo","name":"echo__echo","durationMs":47.877,"outcome":"ok","arguments":{"a":1}}`
	var l Line
	if err := json.Unmarshal([]byte(saved), &l); err != nil {
		t.Fatal(err)
	}
	now, err := json.Marshal(l)
	if err != nil {
		t.Fatal(err)
	}
	for key, want := range jsontest.Parse(saved).Map() {
		if got := jsontest.Get(now, key); got.Raw != want.Raw {
			t.Errorf("%s is %s, and was %s", key, got.Raw, want.Raw)
		}
	}
}
