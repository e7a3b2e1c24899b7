package gateway

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/gateway/internal/uris"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// locate returns the server that a client's URI belongs to and its own form of
// the URI, or else a refusal.
func (r *request) locate(uri string) (server, own string, refusal reply) {
	e := r.client.endpoint
	if !e.merged() {
		return e.server, uri, reply{}
	}
	table := e.listing().uris()
	if !table.Claimed(uri) {
		table = r.settled().uris()
	}
	own, servers := table.Route(uri)
	switch len(servers) {
	case 0:
		return "", "", notFound(uri)
	case 1:
		return servers[0], own, reply{}
	}
	choices := make([]string, len(servers))
	for i, server := range servers {
		choices[i] = table.Qualify(server, own)
	}
	return "", "", invalidParams("several servers have this URI; ask for one of: %.2000s", strings.Join(choices, " "))
}

func notFound(uri string) reply {
	return failf(jsonrpc.CodeResourceNotFound, "no server has the resource %.200q", uri).
		withData(fmt.Appendf(nil, `{"uri":%s}`, jsonrpc.Quote(uri)))
}

func (r *request) read() reply {
	var req messages.Request
	refusal := r.split(&req, "uri")
	uri := req.Name
	if refusal.none() {
		req.Server, req.Name, refusal = r.locate(uri)
	}
	if !refusal.none() {
		return refusal
	}
	res, err := r.relay(&req)
	switch {
	case isKind(err, messages.Unsupported) && jsonrpc.Get(r.client.endpoint.listing().target(&req).Capabilities, "resources") == nil:
		return notFound(uri)
	case err != nil:
		return r.failed(err)
	case uri == req.Name:
		return reply{result: res.Raw}
	}
	return reply{result: mapElements(res.Raw, "contents", func(content json.RawMessage) json.RawMessage {
		return requalify(content, strings.TrimSuffix(uri, req.Name))
	})}
}

// requalify gives an object's URI the qualifier that the client asked with.
func requalify(object json.RawMessage, qualifier string) json.RawMessage {
	uri := jsonrpc.GetString(object, "uri")
	if uri == "" || qualifier == "" {
		return nil
	}
	return jsonrpc.Set(object, "uri", jsonrpc.Quote(qualifier+uri))
}

// relink makes the resource links of a tool's result or a prompt lead back to
// the server that sent them.
func relink(res messages.Result, table *uris.Table) json.RawMessage {
	block := func(block json.RawMessage) json.RawMessage {
		own := jsonrpc.GetString(block, "uri")
		if own == "" || jsonrpc.GetString(block, "type") != "resource_link" {
			return nil
		}
		if uri := table.Link(res.Server, own); uri != own {
			return jsonrpc.Set(block, "uri", jsonrpc.Quote(uri))
		}
		return nil
	}
	return mapElements(mapElements(res.Raw, "content", block), "messages", func(message json.RawMessage) json.RawMessage {
		if content := block(jsonrpc.Get(message, "content")); content != nil {
			return jsonrpc.Set(message, "content", content)
		}
		return nil
	})
}

// mapElements replaces those elements of an object's array for which change
// returns something. If there are none, it returns the object itself.
func mapElements(object json.RawMessage, key string, change func(json.RawMessage) json.RawMessage) json.RawMessage {
	var elements []json.RawMessage
	changed := false
	for element := range jsonrpc.Elements(jsonrpc.Get(object, key)) {
		if replacement := change(element); replacement != nil {
			element, changed = replacement, true
		}
		elements = append(elements, element)
	}
	if !changed {
		return object
	}
	array := []byte("[")
	for _, element := range elements {
		array = appendItem(array, element)
	}
	return jsonrpc.Set(object, key, append(array, ']'))
}
