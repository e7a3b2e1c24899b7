package content_test

import (
	"encoding/json"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/internal/cli/content"
	"github.com/hermes-mcp/hermes-mcp/messages"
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

func TestSloppyContentIsNotLost(t *testing.T) {
	for _, sloppy := range []string{`"hi"`, `["hi"]`, `{"type":"text","text":"hi"}`, `[{"type":"text","text":"hi"}]`} {
		for _, blocks := range [][]content.Block{
			content.OfTool(json.RawMessage(`{"content":` + sloppy + `}`)),
			content.OfPrompt(json.RawMessage(`{"messages":[{"content":` + sloppy + `}]}`)),
		} {
			if len(blocks) != 1 || blocks[0].String() != "hi" {
				t.Errorf("%s gives %q", sloppy, blocks)
			}
		}
		if text := (messages.Result{Raw: json.RawMessage(`{"content":` + sloppy + `}`)}).Text(); text != "hi" {
			t.Errorf("%s has the text %q", sloppy, text)
		}
	}
}
