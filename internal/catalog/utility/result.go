package utility

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/catalog"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog/render"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

type resource struct {
	URI         string `json:"uri"`
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	MIMEType    string `json:"mimeType,omitempty"`
}

type prompt struct {
	Name        string     `json:"name"`
	Description string     `json:"description,omitempty"`
	Arguments   []argument `json:"arguments,omitempty"`
}

type argument struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	Required    bool   `json:"required"`
}

type message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

// List returns the tool result of ListResources or ListPrompts. A nil Listing has
// no items.
func List(u catalog.Utility, l *catalog.Listing) json.RawMessage {
	if l == nil {
		l = new(catalog.Listing)
	}
	if u == catalog.ListPrompts {
		prompts := make([]prompt, len(l.Prompts))
		for i, p := range l.Prompts {
			prompts[i] = prompt{p.Original, p.Description, arguments(p.Raw)}
		}
		return toolResult(struct {
			Prompts []prompt `json:"prompts"`
		}{prompts})
	}
	resources := make([]resource, len(l.Resources))
	for i, r := range l.Resources {
		resources[i] = resource{r.URI, r.Name, r.Description, r.MIMEType}
	}
	return toolResult(struct {
		Resources []resource `json:"resources"`
	}{resources})
}

func arguments(definition json.RawMessage) []argument {
	var list []argument
	for a := range jsonrpc.Elements(jsonrpc.Get(definition, "arguments")) {
		required := string(jsonrpc.Get(a, "required")) == "true"
		list = append(list, argument{jsonrpc.GetString(a, "name"), jsonrpc.GetString(a, "description"), required})
	}
	return list
}

// Result turns the server's answer to a [Request], which is valid JSON, into the
// tool's result. Binary content is saved in mediaDir, unless that is empty.
func Result(u catalog.Utility, raw json.RawMessage, mediaDir string) json.RawMessage {
	content := render.Content{Media: render.Media{Dir: mediaDir}}
	defer content.Media.Trim()
	if u == catalog.ReadResource {
		return toolResult(struct {
			Result string `json:"result"`
		}{render.Truncate(content.Resources(jsonrpc.Get(raw, "contents")), render.MaxChars)})
	}
	list := []message{}
	for m := range jsonrpc.Elements(jsonrpc.Get(raw, "messages")) {
		text := content.Blocks(jsonrpc.Get(m, "content"))
		list = append(list, message{jsonrpc.GetString(m, "role"), render.Truncate(text, render.MaxChars)})
	}
	return toolResult(struct {
		Messages    []message `json:"messages"`
		Description string    `json:"description,omitempty"`
	}{list, jsonrpc.GetString(raw, "description")})
}

// toolResult returns a result whose one text block is v as JSON.
func toolResult[T any](v T) json.RawMessage {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false) // a model reads this
	_ = encoder.Encode(v)        // strings and booleans cannot fail
	visible := render.Visible(strings.TrimSuffix(text.String(), "\n"))
	return fmt.Appendf(nil, `{"content":[{"type":"text","text":%s}]}`, jsonrpc.Quote(visible))
}
