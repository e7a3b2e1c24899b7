package content_test

import (
	"encoding/json"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/internal/content"
)

func TestBlocks(t *testing.T) {
	for _, c := range []struct{ block, text, bytes string }{
		{`{"type":"text","text":"a\r\n"}`, "a\r\n", "a\r\n"},
		{`{"type":"text","text":""}`, "", ""},
		{`{"type":"resource","resource":{"uri":"x:1","text":"in"}}`, "in", "in"},
		{`{"type":"resource","resource":{"uri":"x:1","blob":"/w=="}}`, "[resource: x:1, 1 bytes]", "\xff"},
		{`{"type":"audio","mimeType":"audio/wav","data":"_\n_8"}`, "[audio: audio/wav, 2 bytes]", "\xff\xff"},
		{`{"type":"image","data":"!"}`, "[image: not base64]", ""},
		{`{"type":"resource_link","uri":"x:1"}`, "[resource_link: x:1]", ""},
		{`{"type":"hologram"}`, "[hologram]", ""},
	} {
		b := content.OfTool(json.RawMessage(`{"content":[` + c.block + `]}`))[0]
		if data, _ := b.Bytes(); b.String() != c.text || string(data) != c.bytes {
			t.Errorf("%s: got %q and %q, want %q and %q", c.block, b, data, c.text, c.bytes)
		}
	}
}
