package model_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/messages"
	"github.com/hermes-mcp/hermes-mcp/model"
)

const pngHeader = "\x89PNG\r\n\x1a\n"

func imageBlock(mimeType, data string) string {
	return fmt.Sprintf(`{"type":"image","mimeType":%q,"data":%q}`, mimeType, base64.RawURLEncoding.EncodeToString([]byte(data)))
}

func resultOfBlocks(blocks ...string) messages.Result {
	return messages.Result{Raw: []byte(`{"content":[` + strings.Join(blocks, ",") + `]}`)}
}

func TestImagesBecomeEachProvidersBlocks(t *testing.T) {
	// The server has the type wrong, and writes base64 as providers do not take it.
	result := resultOfBlocks(`{"type":"text","text":"a chart"}`, imageBlock("image/jpeg", pngHeader))
	want := `[{"type":"text","text":"{\"result\":\"a chart\\n[MCP image 1 is attached]\"}"},` +
		`{"type":"image","source":{"type":"base64","media_type":"image/png","data":"iVBORw0KGgo="}}]`
	if got := (model.Renderer{}).Anthropic(nil, result, nil); string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	text, images := model.Renderer{}.OpenAI(nil, result, nil)
	if text != `{"result":"a chart\n[MCP image 1 is attached]"}` || string(images) != `[{"type":"image_url","image_url":{"url":"data:image/png;base64,iVBORw0KGgo="}}]` {
		t.Errorf("got %s and %s", text, images)
	}
}

func TestOnlyImagesThatProvidersTakeAreAttached(t *testing.T) {
	for name, test := range map[string]struct {
		blocks string
		want   int
	}{
		"embedded":  {`{"type":"resource","resource":{"uri":"a:b","mimeType":"image/png","blob":"iVBORw0KGgo="}}`, 1},
		"SVG":       {imageBlock("image/svg+xml", "<svg/>"), 0},
		"too large": {imageBlock("image/png", pngHeader+strings.Repeat("x", 4<<20)), 0},
		"no base64": {`{"type":"image","mimeType":"image/png","data":"\"!"}`, 0},
		"too many":  {strings.Repeat(imageBlock("image/png", pngHeader)+",", 20) + imageBlock("image/png", pngHeader), 20},
	} {
		text, images := model.Renderer{}.OpenAI(nil, resultOfBlocks(test.blocks), nil)
		if got := strings.Count(string(images), "data:image/png"); got != test.want || (images == nil) != (got == 0) || strings.Contains(text, "not saved") == (name == "embedded") {
			t.Errorf("%s: %d images, and the text %.200s", name, got, text)
		}
	}
}

func TestAModelIsNotShownAddresses(t *testing.T) {
	for cause, want := range map[string]string{
		"POST http://10.0.0.7:8080/t/acme/mcp: dial tcp 10.0.0.7:8080: connect: connection refused": "POST [address]: dial tcp [address]: connect: connection refused",
		"POST https://crm.corp/mcp: dial tcp: lookup crm.corp on [fd00::1]:53: no such host":        "POST [address]: dial tcp: lookup [address] on [address]: no such host",
		"POST https://crm/mcp: x509: certificate is valid for a.corp, b.corp, not crm":              "POST [address]: x509: certificate is valid for [address]. ",
	} {
		got := model.Renderer{}.Render(nil, messages.Result{}, &messages.Error{Kind: messages.Unavailable, Server: "crm", Cause: cause})
		if !strings.Contains(got, `server \"crm\": unavailable: `+want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	own := &messages.Error{Kind: messages.Rejected, Cause: "see https://docs.example/limits"}
	if got := (model.Renderer{}).Render(nil, messages.Result{}, own); !strings.Contains(got, own.Cause) {
		t.Errorf("a server's own answer became %s", got)
	}
}
