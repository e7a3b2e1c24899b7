package render

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

// Content renders the blocks of one result. A block that cannot be used becomes
// a note, never an error. Its input is valid JSON.
type Content struct {
	Media Media
	// ReadTool is the name of the tool that reads the server's resources, if any.
	ReadTool string
	// Images, if not nil, gets the images that a model can be shown. They are not saved.
	Images *Images
}

// Blocks renders an array of content blocks, a line or more each. A lone block is
// taken too, as a prompt's message has.
func (c *Content) Blocks(blocks json.RawMessage) string {
	switch {
	case jsonrpc.IsNull(blocks):
		return ""
	case jsonrpc.IsArray(blocks):
		return lines(blocks, c.block)
	}
	return c.block(blocks)
}

// Resources renders the contents of a resources/read result.
func (c *Content) Resources(contents json.RawMessage) string { return lines(contents, c.resource) }

func lines(array json.RawMessage, render func(json.RawMessage) string) string {
	var parts []string
	for element := range jsonrpc.Elements(array) {
		if text := render(element); text != "" {
			parts = append(parts, text)
		}
	}
	return strings.Join(parts, "\n")
}

func (c *Content) block(block json.RawMessage) string {
	if text, ok := jsonrpc.String(block); ok {
		return Visible(text)
	}
	kind := jsonrpc.GetString(block, "type")
	switch kind {
	case "text", "":
		if text, ok := jsonrpc.String(jsonrpc.Get(block, "text")); ok {
			return Visible(text)
		}
	case "image":
		if text, ok := c.Images.attach(jsonrpc.GetString(block, "data")); ok {
			return text
		}
		return c.media(block, kind, ".png")
	case "audio":
		return c.media(block, kind, ".ogg")
	case "resource":
		return c.resource(jsonrpc.Get(block, "resource"))
	case "resource_link":
		return c.link(block)
	}
	return note("MCP content dropped: unsupported or malformed block", "type", kind)
}

func (c *Content) media(block json.RawMessage, kind, fallbackExtension string) string {
	mimeType := jsonrpc.GetString(block, "mimeType")
	path, _, err := c.Media.save(jsonrpc.GetString(block, "data"), cmp.Or(extension(mimeType), fallbackExtension))
	if err != nil {
		return note("MCP "+kind+" not saved", "mimeType", mimeType, "reason", err.Error())
	}
	return "MEDIA:" + path
}

func (c *Content) resource(resource json.RawMessage) string {
	text, hasText := jsonrpc.String(jsonrpc.Get(resource, "text"))
	blob, hasBlob := jsonrpc.String(jsonrpc.Get(resource, "blob"))
	if text != "" || hasText && !hasBlob {
		return Visible(text)
	}
	uri, mimeType := jsonrpc.GetString(resource, "uri"), jsonrpc.GetString(resource, "mimeType")
	if !hasBlob {
		return note("MCP content dropped: resource has no text or blob", "uri", uri)
	}
	if strings.HasPrefix(mimeType, "image/") {
		if text, ok := c.Images.attach(blob); ok {
			return text
		}
	}
	path, size, err := c.Media.save(blob, "_"+fileName(uri, mimeType))
	if err != nil {
		return note("MCP resource not saved", "uri", uri, "mimeType", mimeType, "reason", err.Error())
	}
	return note("MCP resource saved to "+path, "mimeType", mimeType, "bytes", fmt.Sprint(size))
}

func (c *Content) link(block json.RawMessage) string {
	return note("MCP resource link",
		"uri", jsonrpc.GetString(block, "uri"), "name", jsonrpc.GetString(block, "name"), "mimeType", jsonrpc.GetString(block, "mimeType"), "read it with", c.ReadTool)
}

// note says on one line what stands in place of a block. Details are pairs of a
// label and a value, and those with no value are left out.
func note(what string, details ...string) string {
	var b strings.Builder
	b.WriteString("[" + what)
	for i := 0; i < len(details); i += 2 {
		if value := details[i+1]; value != "" {
			fmt.Fprintf(&b, "; %s: %s", details[i], printable.Line(Visible(value)))
		}
	}
	return b.String() + "]"
}
