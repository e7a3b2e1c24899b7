package model

import (
	"encoding/json"
	"fmt"

	"github.com/hermes-mcp/hermes-mcp/internal/catalog/render"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// Anthropic returns the "content" array of a tool_result block: what [Renderer.Render]
// gives as a text block, and then an image block for each of the result's images.
//
// Only PNG, JPEG, GIF and WebP are attached, up to 20 of them and 5 MiB of base64 each.
// Render's rules apply to the others.
func (r Renderer) Anthropic(c *messages.Catalog, result messages.Result, err error) json.RawMessage {
	var images render.Images
	text := r.render(c, result, err, &images)
	blocks := []json.RawMessage{fmt.Appendf(nil, `{"type":"text","text":%s}`, jsonrpc.Quote(text))}
	return jsonrpc.Array(appendImages(blocks, `{"type":"image","source":{"type":"base64","media_type":"%s","data":"%s"}}`, images)...)
}

// OpenAI returns the content of a Chat Completions tool message, and the images that
// [Renderer.Anthropic] would attach. A tool message takes only text, so images is the
// "content" array of a user message to follow the tool messages. It is nil if there are none.
func (r Renderer) OpenAI(c *messages.Catalog, result messages.Result, err error) (text string, images json.RawMessage) {
	var found render.Images
	text = r.render(c, result, err, &found)
	if len(found) == 0 {
		return text, nil
	}
	return text, jsonrpc.Array(appendImages(nil, `{"type":"image_url","image_url":{"url":"data:%s;base64,%s"}}`, found)...)
}

func appendImages(blocks []json.RawMessage, layout string, images render.Images) []json.RawMessage {
	for _, image := range images {
		blocks = append(blocks, fmt.Appendf(nil, layout, image.Type, image.Data))
	}
	return blocks
}
