package model

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/hermes-mcp/hermes-mcp/internal/catalog"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog/render"
	"github.com/hermes-mcp/hermes-mcp/internal/util/redact"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A Renderer turns the outcome of a call into text for a model. The zero value
// touches no disk. It is safe for concurrent use.
type Renderer struct {
	// MediaDir is where images, audio and other binary content are saved. When it
	// is empty, a note stands in their place.
	MediaDir string
	// MaxMediaBytes bounds what is kept in MediaDir. The oldest files go first, and
	// only files that a Renderer wrote. Zero means 256 MiB.
	MaxMediaBytes int64
	// MaxChars bounds a text, whose middle is cut out. Zero means 2,000,000.
	MaxChars int
}

// Render returns a JSON object for what a call returned: {"error": text} if err is
// set or the tool says that it failed, else {"result": text}, with the result's
// "structuredContent" and "_meta" where they add something. An error loses the
// addresses of servers.
//
// The catalog, which may be nil, supplies the name of the tool with which the model
// can follow a link to one of the server's resources.
func (r Renderer) Render(c *messages.Catalog, result messages.Result, err error) string {
	return r.render(c, result, err, nil)
}

func (r Renderer) render(c *messages.Catalog, result messages.Result, err error, images *render.Images) string {
	if err != nil {
		return r.failure(render.Error(err))
	}
	raw := jsonrpc.ValidObject(result.Raw)
	if raw == nil {
		return r.failure("The server's result is not a JSON object.")
	}
	if result.InputRequired {
		return r.failure("The server needs more input before it can answer.")
	}
	fields := jsonrpc.ParseObject(raw)
	structured := fields.Get("structuredContent")
	if jsonrpc.IsNull(structured) {
		structured = nil
	}
	if result.IsError {
		// With no directory, a failure saves nothing.
		text := resultText(new(render.Content), fields)
		return r.failure(cmp.Or(strings.TrimSpace(text), string(render.VisibleJSON(structured)), "The tool failed and gave no reason."))
	}

	content := render.Content{
		Media:    render.Media{Dir: r.MediaDir, MaxBytes: r.MaxMediaBytes},
		ReadTool: readTool(c, result.Server),
		Images:   images,
	}
	defer content.Media.Trim()
	text := resultText(&content, fields)
	out := jsonrpc.Object{{Key: "result", Value: r.quote(text)}}
	switch shown := render.VisibleJSON(structured); {
	case shown == nil:
	case strings.TrimSpace(text) == "" && r.fits(shown):
		out.Set("result", shown)
	case strings.TrimSpace(text) == "":
		out.Set("result", r.quote(string(shown)))
	case r.fits(shown) && !repeatsText(structured, fields.Get("content")):
		out.Set("structuredContent", shown)
	}
	if meta := customMeta(fields.Get("_meta")); meta != nil && r.fits(meta) {
		out.Set("_meta", meta)
	}
	return string(out.Encode())
}

func (r Renderer) failure(text string) string {
	text = redact.New(nil).String(render.Visible(text))
	return string(jsonrpc.Set(nil, "error", r.quote(text)))
}

func (r Renderer) maxChars() int { return cmp.Or(max(r.MaxChars, 0), render.MaxChars) }

func (r Renderer) fits(value json.RawMessage) bool { return utf8.RuneCount(value) <= r.maxChars() }

func (r Renderer) quote(text string) json.RawMessage {
	return jsonrpc.Quote(render.Truncate(text, r.maxChars()))
}

// resultText renders a tool's content, a resource's contents or a prompt's messages.
func resultText(content *render.Content, result jsonrpc.Object) string {
	switch {
	case result.Has("content"):
		return content.Blocks(result.Get("content"))
	case result.Has("contents"):
		return content.Resources(result.Get("contents"))
	}
	var lines []string
	for message := range jsonrpc.Elements(result.Get("messages")) {
		role := render.Visible(jsonrpc.GetString(message, "role"))
		lines = append(lines, role+": "+content.Blocks(jsonrpc.Get(message, "content")))
	}
	return strings.Join(lines, "\n")
}

func readTool(c *messages.Catalog, server string) string {
	if c == nil {
		return ""
	}
	for i := range c.Utilities {
		if tool := &c.Utilities[i]; tool.Server == server && tool.Original == catalog.ReadResource.String() {
			return tool.Name
		}
	}
	return ""
}

// customMeta returns _meta without the protocol's own keys, or nil if none is left.
func customMeta(raw json.RawMessage) json.RawMessage {
	meta := slices.DeleteFunc(jsonrpc.ParseObject(raw), func(m jsonrpc.Member) bool { return isReserved(m.Key) })
	if len(meta) == 0 {
		return nil
	}
	return render.VisibleJSON(meta.Encode())
}

// isReserved follows both rules that the protocol has had: its label is any but the
// last ("mcp.dev/"), or the second ("io.modelcontextprotocol/").
func isReserved(key string) bool {
	prefix, _, ok := strings.Cut(key, "/")
	labels := strings.Split(prefix, ".")
	for i, label := range labels {
		if ok && (label == "mcp" || label == "modelcontextprotocol") && (i < len(labels)-1 || i == 1) {
			return true
		}
	}
	return false
}
