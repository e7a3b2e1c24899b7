package messages_test

import (
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/hermes-mcp/hermes-mcp/messages"
)

func TestToolResult(t *testing.T) {
	got, err := messages.Result{Raw: []byte(`{"content":[{"type":"text","text":"hi"},{"type":"image","mimeType":"image/png","data":"AQI="}],"isError":true}`)}.ToolResult()
	if err != nil || !got.IsError || got.Content[0].(*mcp.TextContent).Text != "hi" || string(got.Content[1].(*mcp.ImageContent).Data) != "\x01\x02" {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := (messages.Result{Server: "s", Raw: []byte(`{"content":[{"type":"hologram"}]}`)}).ToolResult(); err == nil || !strings.Contains(err.Error(), "hologram") {
		t.Errorf("an unknown block gave %v", err)
	}
}

func TestDecode(t *testing.T) {
	var row struct{ ID int64 }
	if err := (messages.Result{Raw: []byte(`{"structuredContent":{"id":9007199254740993}}`)}).Decode(&row); err != nil || row.ID != 9007199254740993 {
		t.Errorf("got %+v, %v", row, err)
	}
	for want, result := range map[string]messages.Result{
		"has no structured content":      {Raw: []byte(`{"content":[]}`)},
		"no structured content":          {Raw: []byte(`{"structuredContent":null}`)},
		"cannot unmarshal string":        {Raw: []byte(`{"structuredContent":{"id":"7"}}`)},
		`the tool failed: "no such row"`: {IsError: true, Raw: []byte(`{"content":[{"type":"text","text":"no such row"}],"structuredContent":{}}`)},
	} {
		if err := result.Decode(&row); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", result.Raw, err, want)
		}
	}
}
