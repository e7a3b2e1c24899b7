//go:build unix

package integration_test

import (
	"encoding/json"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/messages"
	"github.com/hermes-mcp/hermes-mcp/model"
)

func TestUtilityTools(t *testing.T) {
	t.Parallel()
	onEachWire(t, func(t *testing.T, on wire) {
		s, bare := on(faults.Script{}), on(faults.Script{Capabilities: `{"tools":{},"prompts":{}}`})
		s.Tools.Include = []string{}
		bare.Name, bare.Tools.NoPrompts = "bare", true
		h := startWith(t, actors.Options{StateDir: t.TempDir()}, s.Server, bare.Server)
		equal(t, "utilities", len(h.Catalog().Utilities), 4)

		contains(t, h.call("s", "list_resources", ""), `{"resources":[{"uri":"faults://note","name":"note"`)
		equal(t, "a text", h.call("s", "read_resource", `{"uri":"faults://note"}`), `{"result":"note of faults, version 1"}`)
		contains(t, h.call("s", "read_resource", `{"uri":"faults://bytes"}`), "saved to", "bytes: 4")
		contains(t, h.call("s", "list_prompts", ""), `{"prompts":[{"name":"greet"`)
		contains(t, h.call("s", "get_prompt", `{"name":"greet","arguments":{"name":"Ada"}}`), `"role":"user"`, "Hello, Ada")
		contains(t, h.fails(messages.InvalidRequest, "s", "read_resource", `{}`).text, "uri")
		h.fails(messages.UnknownName, "s", "echo", "")
		h.fails(messages.UnknownName, "bare", "list_prompts", "")
	})
}

func TestAModelsCallGoesThroughTheViewsAndBack(t *testing.T) {
	t.Parallel()
	const schema = `{"type":"object","properties":{"filter[name]":{"anyOf":[{"type":"string"},{"type":"null"}]}},"required":["gone"]}`
	s := child(t, "s", faults.Script{Tools: []string{"raw", "link", "fail"}, RawTools: []string{`{"name":"find","inputSchema":` + schema + `}`}})
	h := start(t, s.Server)
	find := h.Tools()[3]
	contains(t, string(model.Anthropic(h.Tools())), `"name":"mcp__s__find"`, `"input_schema"`, `"filter_name_"`, `"nullable":true`)
	equal(t, "the raw schema", string(find.InputSchema), schema)
	h.call("s", "find", string(model.Arguments(find, json.RawMessage(`{"filter_name_":"x"}`))))
	equal(t, "what the server got", s.ledger().Of(faults.Called)[0].Detail, `{"filter[name]":"x"}`)

	media := t.TempDir()
	render := func(tool, args string) string {
		res, err := h.try("s", tool, args)
		return model.Renderer{MediaDir: media}.Render(h.Catalog(), res, err)
	}
	image := encode(map[string]string{"result": `{"content":[{"type":"image","mimeType":"image/png","data":"cGl4ZWxz"},{"type":"hologram"}]}`})
	contains(t, render("raw", image), "MEDIA:"+media, "dropped")
	equal(t, "the saved image", readAll(t, media), "pixels")
	contains(t, render("link", ""), "faults://note", "mcp__s__read_resource")
	equal(t, "a tool's error", render("fail", `{"text":"no such row"}`), `{"error":"no such row"}`)
	contains(t, render("fnd", ""), `{"error":`, "mcp__s__find")
}
