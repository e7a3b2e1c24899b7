package gateway

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/gateway/internal/uris"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/extension"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// locate returns the server that a client's URI belongs to and its own form of
// the URI, or else a refusal.
func locate(r *request, uri string) (server, own string, refusal reply) {
	e := r.client.endpoint
	if !e.merged() {
		return e.server, uri, reply{}
	}
	table := r.client.listing().uris()
	if !table.Claimed(uri) {
		table = r.awaitListing().uris()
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

func serveRead(r *request) reply {
	var req messages.Request
	refusal := r.parseParams(&req, "uri")
	uri := req.Name
	if refusal.none() {
		req.Server, req.Name, refusal = locate(r, uri)
	}
	if !refusal.none() {
		return refusal
	}
	res, err := r.relay(&req)
	switch {
	case isKind(err, messages.Unsupported) && jsonrpc.Get(r.client.listing().target(&req).Capabilities, "resources") == nil:
		return notFound(uri)
	case err != nil:
		return r.failed(err)
	case uri == req.Name:
		return reply{result: res.Raw}
	}
	return reply{result: mapElements(res.Raw, "contents", func(content json.RawMessage) json.RawMessage {
		return requalify(content, r.client.listing().uris(), req.Server)
	})}
}

// requalify gives an object's URI the form that names its server, as the client asked with.
func requalify(object json.RawMessage, table *uris.Table, server string) json.RawMessage {
	uri := jsonrpc.GetString(object, "uri")
	if uri == "" {
		return nil
	}
	return jsonrpc.Set(object, "uri", jsonrpc.Quote(table.Qualify(server, uri)))
}

// rewriteLinks makes the links and views of a tool's result or a prompt lead back to
// the server that sent them.
func rewriteLinks(res messages.Result, table *uris.Table) json.RawMessage {
	link := func(object json.RawMessage) json.RawMessage {
		if own := jsonrpc.GetString(object, "uri"); own != "" && table.Link(res.Server, own) != own {
			return jsonrpc.Set(object, "uri", jsonrpc.Quote(table.Link(res.Server, own)))
		}
		return nil
	}
	block := func(block json.RawMessage) json.RawMessage {
		switch inner := jsonrpc.Get(block, "resource"); {
		case jsonrpc.GetString(block, "type") == "resource_link":
			return link(block)
		case strings.HasPrefix(jsonrpc.GetString(inner, "uri"), extension.ViewScheme) && link(inner) != nil:
			return jsonrpc.Set(block, "resource", link(inner))
		default:
			return nil
		}
	}
	res.Raw = extension.RenameView(res.Raw, func(uri string) string { return table.Link(res.Server, uri) })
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
	return jsonrpc.Set(object, key, jsonrpc.Array(elements...))
}

// watch queues a resource's updates on a notifier until ctx ends. It returns a
// refusal, or nothing.
func watch(ctx context.Context, r *request, uri string, n *notifier) reply {
	server, own, refusal := locate(r, uri)
	if !refusal.none() {
		return refusal
	}
	req := &messages.Request{Server: server}
	if err := checkProject(r.client.listing(), req); err != nil {
		return r.failed(err)
	}
	req.Caller = messages.Caller{ID: r.callerID(req), Dir: r.client.dir, Capabilities: r.state.capabilities}
	req.Name = own
	table := r.client.listing().uris()
	err := backend.TreeOf(r.client.endpoint.view).Watch(ctx, r.newCall(req), func(params json.RawMessage) {
		if qualified := requalify(params, table, server); qualified != nil && uri != own {
			params = qualified
		}
		n.queueUpdate(uri, params)
	})
	if err != nil {
		return r.failed(err)
	}
	return reply{}
}

func serveSubscribe(r *request) reply {
	c, uri := r.client, jsonrpc.GetString(r.params, "uri")
	if uri == "" {
		return invalidParams(`%s needs a string "uri"`, r.method)
	}
	ctx, refusal := c.addWatch(uri)
	if ctx == nil {
		return refusal
	}
	c.notifier.countIn(c.ctx, c.account)
	r.out.yield()
	// The subscription outlives the request, but only once it has succeeded.
	keep := context.AfterFunc(r.ctx, func() { c.dropWatch(uri) })
	if refusal := watch(ctx, r, uri, &c.notifier); !refusal.none() {
		if keep() {
			c.dropWatch(uri)
		}
		return refusal
	}
	keep()
	return success("{}")
}

func serveUnsubscribe(r *request) reply {
	r.client.dropWatch(jsonrpc.GetString(r.params, "uri"))
	return success("{}")
}
