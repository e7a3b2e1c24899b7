package gateway

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/extension"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/revision"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// ownCapabilities are the same whatever the servers have now, because a client asks
// once, and a server can come up or be added later.
const ownCapabilities = `{"tools":{"listChanged":true},"prompts":{"listChanged":true},` +
	`"resources":{"listChanged":true,"subscribe":true},"completions":{},"logging":{}}`

// capabilities returns what a client of that revision is told. The endpoint of one server adds
// what that declares and we know nothing of, since such methods pass.
func (l *listing) capabilities(version string) json.RawMessage {
	all := extension.With(json.RawMessage(ownCapabilities), extension.Apps, "{}")
	switch {
	case revision.IsModern(version):
		all = extension.With(all, extension.Tasks, "{}")
	case version == revision.LatestLegacy:
		all = jsonrpc.Set(all, "tasks", []byte(`{"list":{},"cancel":{},"requests":{"tools":{"call":{}}}}`))
	}
	if l.endpoint.merged() || len(l.offers) == 0 {
		return all
	}
	entry := l.entries()[l.endpoint.server]
	open := entry != nil && !isRestricted(entry)
	for key, value := range jsonrpc.Members(l.offers[0].Capabilities) {
		if open && key != "tasks" && jsonrpc.Get(all, key) == nil {
			all = jsonrpc.Set(all, key, value)
		}
	}
	for id, settings := range jsonrpc.Members(jsonrpc.Get(l.offers[0].Capabilities, "extensions")) {
		if id != extension.Tasks && id != extension.Files && (open || id == extension.Apps || id == extension.Skills || id == extension.Events) {
			all = extension.With(all, id, string(settings))
		}
	}
	return all
}

// passesExtensions reports whether a request's server may use extensions that we know nothing
// of: when it is the endpoint's only one, or the client's own.
func (r *request) passesExtensions(req *messages.Request) bool {
	return !r.client.endpoint.merged() || jsonrpc.Get(r.state.capabilities, "extensions") != nil && r.client.listing().isPerClient(req)
}

// isRestricted reports whether an entry limits its server's tools, which an unknown method could get round.
func isRestricted(entry *config.Server) bool {
	return entry.Untrusted || catalog.Filter(entry.Tools) != nil
}

// mayPass reports whether an unknown method can go to a server. One in a family that we know
// could get round what we do for that family: filters, approval, or telling clients apart.
func mayPass(method string, entry *config.Server) bool {
	family, _, _ := strings.Cut(strings.ToLower(strings.TrimSpace(method)), "/")
	switch {
	case slices.Contains([]string{"skills/list", "skills/get", "resources/directory/read", "events/list", "events/poll", "events/stream"}, method):
		return true
	case isRestricted(entry):
		return false
	default:
		return !slices.Contains([]string{
			"", "initialize", "ping", "server", "tools", "prompts", "resources", "completion", "logging", "subscriptions", "tasks", "notifications",
		}, family)
	}
}

// serveUnknown passes a request to the endpoint's one server as it is.
func serveUnknown(r *request) reply {
	req := &messages.Request{Method: messages.Method(r.method), Server: r.client.endpoint.server, Meta: r.meta.raw, Extra: r.params}
	if entry := r.client.listing().entryOf(req); req.Server == "" || entry == nil || !mayPass(r.method, entry) {
		return noSuchMethod(r.method)
	}
	if extension.IsStream(r.method) {
		defer r.cancelOnDisconnect()()
	}
	res, err := r.relay(req)
	if err != nil {
		return r.failed(err)
	}
	return reply{result: r.tagged(res.Raw)}
}

func (r *request) notifyOfUnknown(method string, params json.RawMessage) {
	r.notifyIfRoom(method, r.tagged(params))
}

func noSuchMethod(method string) reply {
	return failf(jsonrpc.CodeMethodNotFound, "there is no method %.200q", method)
}

// tagged gives an object that bears the id of our request to the server that of the client's.
func (r *request) tagged(object json.RawMessage) json.RawMessage {
	if jsonrpc.Get(jsonrpc.Get(object, "_meta"), revision.MetaSubscriptionID) == nil {
		return object
	}
	return r.tag(object)
}

// tag makes an object one of the request's stream.
func (r *request) tag(object json.RawMessage) json.RawMessage {
	return jsonrpc.Set(object, "_meta", jsonrpc.Set(jsonrpc.Get(object, "_meta"), revision.MetaSubscriptionID, r.id))
}

// cancelOnDisconnect ends a request that has no end of its own when its client or the gateway goes.
func (r *request) cancelOnDisconnect() (stop func()) {
	go func() {
		select {
		case <-r.out.disconnected():
		case <-r.g.serving.Done():
		case <-r.ctx.Done():
		}
		r.cancel()
	}()
	return r.cancel
}

// listenUpstream opens a listen at the endpoint's one server, for the keys of a filter that we
// know nothing of. It returns what that has granted, and passes on nothing until acknowledged is closed.
func listenUpstream(r *request, filter json.RawMessage, acknowledged <-chan struct{}) (granted json.RawMessage) {
	unknown := jsonrpc.Set(jsonrpc.Set(filter, "resourceSubscriptions", nil), "taskIds", nil)
	for _, t := range topics() {
		unknown = jsonrpc.Set(unknown, t.key, nil)
	}
	req := &messages.Request{Method: messages.Method(r.method), Server: r.client.endpoint.server, Extra: jsonrpc.Set(nil, "notifications", unknown)}
	if req.Server == "" || jsonrpc.IsEmpty(unknown) || !isModern(r.awaitListing().target(req)) {
		return nil
	}
	grants, agreed := make(chan json.RawMessage, 2), false
	r.notified = func(method string, params json.RawMessage) {
		if method != "notifications/subscriptions/acknowledged" {
			if wait.All(r.ctx, acknowledged) {
				r.notifyIfRoom(method, r.tag(params))
			}
		} else if !agreed {
			agreed = true
			grants <- jsonrpc.Get(params, "notifications")
		}
	}
	req.Caller = r.caller(req)
	r.g.work.Go(func() {
		_, _ = backend.TreeOf(r.client.endpoint.view).Do(r.ctx, r.newCall(req))
		grants <- nil
		if agreed {
			r.cancel() // The client listens again, to the next process.
		}
	})
	select {
	case granted = <-grants:
	case <-time.After(r.g.policy.ProbeTimeout):
	}
	return granted
}
