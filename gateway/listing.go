package gateway

import (
	"crypto/sha256"
	"encoding/json"
	"slices"
	"strings"
	"sync"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/gateway/internal/search"
	"github.com/hermes-mcp/hermes-mcp/gateway/internal/uris"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/extension"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/revision"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A listKind is one of the four lists.
type listKind int

const (
	toolList listKind = iota
	promptList
	resourceList
	templateList
	listKinds
)

// A listing is one catalog as an endpoint presents it. Each part is made when
// it is first needed, and then shared by every client.
type listing struct {
	endpoint *endpoint
	// catalog is whole, less the servers in elsewhere: those of other projects.
	whole, catalog *messages.Catalog
	elsewhere      []messages.Offer
	offers         []messages.Offer // those in the endpoint's scope
	partial        bool             // a server is starting, and not listed from its cache

	lists        [listKinds]func() *list
	toolLists    map[audience]func() *list
	appNames     func() map[string][]*messages.Tool
	tools        func() map[string]*messages.Tool // by the name that clients use
	prompts      func() map[string]*messages.Prompt
	index        func() *search.Index
	uris         func() *uris.Table
	entries      func() map[string]*config.Server
	hasPerClient bool // set by entries
}

// A list is the encoded result of a list request.
type list struct {
	result json.RawMessage
	digest digest
}

type digest = [sha256.Size]byte

func newListing(e *endpoint, whole *messages.Catalog) *listing {
	c, elsewhere := filterByDir(e.dir, e.view.Config(), whole)
	l := &listing{endpoint: e, whole: whole, catalog: c, elsewhere: elsewhere}
	for _, o := range c.Servers {
		if l.holds(o.Server) {
			l.offers = append(l.offers, o)
			l.partial = l.partial || o.Starting && !o.Listed
		}
	}
	l.lists = [listKinds]func() *list{
		promptList:   sync.OnceValue(l.encodePrompts),
		resourceList: sync.OnceValue(func() *list { return l.encodeResources("resources", "uri", c.Resources, l.uris().Resource) }),
		templateList: sync.OnceValue(func() *list {
			return l.encodeResources("resourceTemplates", "uriTemplate", c.Templates, l.uris().Template)
		}),
	}
	l.toolLists = map[audience]func() *list{}
	for _, a := range []audience{{false, false}, {false, true}, {true, false}, {true, true}} {
		l.toolLists[a] = sync.OnceValue(func() *list { return l.encodeTools(a) })
		if a.apps && len(c.AppTools) == 0 {
			l.toolLists[a] = l.toolLists[audience{modern: a.modern}]
		}
	}
	l.appNames = sync.OnceValue(l.indexAppNames)
	l.tools = sync.OnceValue(l.indexTools)
	l.index = sync.OnceValue(l.indexForSearch)
	l.prompts = sync.OnceValue(l.indexPrompts)
	l.uris = sync.OnceValue(func() *uris.Table { return uris.NewTable(c, &e.links) })
	l.entries = sync.OnceValue(l.indexEntries)
	return l
}

func isModern(o messages.Offer) bool { return revision.IsModern(o.Revision) }

func (l *listing) holds(server string) bool {
	return l.endpoint.merged() || l.endpoint.server == server
}

// An audience is what decides a client's list of tools.
type audience struct{ modern, apps bool }

func (l *listing) list(kind listKind, to audience) *list {
	if kind == toolList {
		return l.toolLists[to]()
	}
	return l.lists[kind]()
}

// digest differs between listings only where the list does.
func (l *listing) digest(kind listKind) digest { return l.list(kind, audience{apps: true}).digest }

// allTools yields those of models and those of views.
func (l *listing) allTools(yield func(*messages.Tool) bool) {
	for _, tools := range [][]messages.Tool{l.catalog.Tools, l.catalog.AppTools} {
		for i := range tools {
			if l.holds(tools[i].Server) && !yield(&tools[i]) {
				return
			}
		}
	}
}

// takesTasks reports whether a legacy client can have a tool's call as a task.
func (l *listing) takesTasks(t *messages.Tool) bool {
	if entry := l.entries()[t.Server]; t.TaskSupport != "" || entry != nil && entry.Policy.TaskAfter > 0 {
		return true
	}
	offer := l.target(&messages.Request{Server: t.Server})
	return isModern(offer) && extension.Declares(offer.Capabilities, extension.Tasks)
}

func (l *listing) offeredTools() []messages.Tool {
	tools := l.catalog.Tools
	if l.endpoint.inlinesRefs() {
		tools = catalog.InlineRefs(tools)
	}
	if l.endpoint.utilities && l.endpoint.merged() {
		return slices.Concat(tools, l.catalog.Utilities)
	}
	return tools
}

func (l *listing) encodeTools(to audience) *list {
	if l.endpoint.search {
		return &list{result: json.RawMessage(search.List), digest: sha256.Sum256([]byte(search.List))}
	}
	modern, hasTasks := map[string]bool{}, map[string]bool{}
	for _, o := range l.offers {
		modern[o.Server], hasTasks[o.Server] = isModern(o), l.takesTasks(&messages.Tool{Server: o.Server})
	}
	tools := l.offeredTools()
	if to.apps {
		tools = slices.Concat(tools, l.catalog.AppTools)
	}
	return encodeList("tools", tools, func(t *messages.Tool) json.RawMessage {
		if !l.holds(t.Server) {
			return nil
		}
		raw := t.Raw
		if !to.modern && modern[t.Server] {
			raw = legacyDefinition(raw)
		}
		// No tool needs its caller to know of tasks.
		if t.TaskSupport == "required" || !to.modern && hasTasks[t.Server] && t.TaskSupport == "" && (!l.endpoint.merged() || l.tools()[t.Name] != nil) {
			raw = jsonrpc.Set(raw, "execution", jsonrpc.Set(jsonrpc.Get(raw, "execution"), "taskSupport", []byte(`"optional"`)))
		}
		if t.View != "" && l.endpoint.merged() {
			raw = extension.RenameView(raw, func(uri string) string { return l.uris().Resource(t.Server, uri) })
		}
		if t.AppOnly {
			return l.renamed(raw, "name", t.Original, l.listedName(t))
		}
		return l.renamed(raw, "name", t.Original, t.Name)
	})
}

func (l *listing) encodePrompts() *list {
	return encodeList("prompts", l.catalog.Prompts, func(p *messages.Prompt) json.RawMessage {
		if !l.holds(p.Server) {
			return nil
		}
		return l.renamed(p.Raw, "name", p.Original, p.Name)
	})
}

func (l *listing) encodeResources(member, key string, items []messages.Resource, public func(server, uri string) string) *list {
	return encodeList(member, items, func(r *messages.Resource) json.RawMessage {
		if !l.holds(r.Server) {
			return nil
		}
		return l.renamed(r.Raw, key, r.URI, public(r.Server, r.URI))
	})
}

// renamed returns a definition under its merged name, if the endpoint uses those.
func (l *listing) renamed(raw json.RawMessage, key, own, merged string) json.RawMessage {
	if !l.endpoint.merged() || own == merged {
		return raw
	}
	return jsonrpc.Set(raw, key, jsonrpc.Quote(merged))
}

// encodeList makes a result of the items for which define returns something.
func encodeList[T any](member string, items []T, define func(*T) json.RawMessage) *list {
	result := append(jsonrpc.AppendQuote([]byte("{"), member), ":["...)
	for i := range items {
		if raw := define(&items[i]); raw != nil {
			result = appendItem(result, raw)
		}
	}
	result = append(result, "]}"...)
	jsonrpc.Flatten(result)
	return &list{result: result, digest: sha256.Sum256(result)}
}

func (l *listing) indexTools() map[string]*messages.Tool {
	index := map[string]*messages.Tool{}
	for t := range l.allTools {
		if l.endpoint.merged() {
			index[t.Name] = t
		} else {
			index[t.Original] = t
		}
	}
	return index
}

// indexForSearch indexes the tools that the endpoint would otherwise list.
func (l *listing) indexForSearch() *search.Index {
	tools := slices.DeleteFunc(slices.Clone(l.offeredTools()), func(t messages.Tool) bool { return !l.holds(t.Server) })
	for i := range tools {
		t := &tools[i]
		t.Raw = l.renamed(t.Raw, "name", t.Original, t.Name)
		if !l.endpoint.merged() {
			t.Name = t.Original
		}
	}
	return search.New(tools)
}

func (l *listing) indexPrompts() map[string]*messages.Prompt {
	index := make(map[string]*messages.Prompt, len(l.catalog.Prompts))
	for i := range l.catalog.Prompts {
		index[l.catalog.Prompts[i].Name] = &l.catalog.Prompts[i]
	}
	return index
}

func (l *listing) indexEntries() map[string]*config.Server {
	entries := map[string]*config.Server{}
	if cfg := l.endpoint.view.Config(); cfg != nil {
		for i := range slices.Backward(cfg.Servers) {
			entries[cfg.Servers[i].Name] = &cfg.Servers[i]
			l.hasPerClient = l.hasPerClient || cfg.Servers[i].Share == config.ShareClient
		}
	}
	return entries
}

// entryOf returns the entry of the server that a request will reach, or nil.
func (l *listing) entryOf(req *messages.Request) *config.Server {
	return l.entries()[l.target(req).Server]
}

// isPerClient reports whether a request's server has an instance for each client.
func (l *listing) isPerClient(req *messages.Request) bool {
	l.entries()
	if !l.hasPerClient {
		return false
	}
	entry := l.entryOf(req)
	return entry != nil && entry.Share == config.ShareClient
}

// target returns the offer of the server that a request will reach, or a zero one.
func (l *listing) target(req *messages.Request) messages.Offer {
	server := req.Server
	if server == "" && req.Method == messages.CallTool {
		if t := l.tools()[req.Name]; t != nil {
			server = t.Server
		}
	} else if server == "" {
		if p := l.prompts()[req.Name]; p != nil {
			server = p.Server
		}
	}
	var found messages.Offer
	for _, o := range l.offers {
		if o.Server == server {
			return o
		}
		// What is not listed, such as a parked server's tool, goes by its prefix.
		if server == "" && len(o.Prefix) > len(found.Prefix) && l.hasPrefix(req.Name, o) {
			found = o
		}
	}
	return found
}

// hasPrefix reports whether a name starts as those of a server do.
func (l *listing) hasPrefix(name string, server messages.Offer) bool {
	return strings.HasPrefix(name, backend.TreeOf(l.endpoint.view).Style().Stem(server.Prefix))
}

// instructions returns what the servers tell a model about themselves.
func (l *listing) instructions() string {
	var parts []string
	for _, o := range l.offers {
		switch {
		case !l.endpoint.merged():
			return o.Instructions
		case o.Instructions != "":
			parts = append(parts, "# "+o.Server+"\nIts tools and prompts are named "+o.Prefix+"__*.\n\n"+o.Instructions)
		}
	}
	return strings.Join(parts, "\n\n")
}
