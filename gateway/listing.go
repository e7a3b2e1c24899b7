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

	lists       [listKinds]func() *list
	legacyTools func() *list
	tools       func() map[string]*messages.Tool // by the name that clients use
	prompts     func() map[string]*messages.Prompt
	index       func() *search.Index
	uris        func() *uris.Table
	perClient   func() map[string]bool // the servers with "share: client"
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
		toolList:     sync.OnceValue(func() *list { return l.encodeTools(false) }),
		promptList:   sync.OnceValue(l.encodePrompts),
		resourceList: sync.OnceValue(func() *list { return l.encodeResources("resources", "uri", c.Resources, l.uris().Resource) }),
		templateList: sync.OnceValue(func() *list {
			return l.encodeResources("resourceTemplates", "uriTemplate", c.Templates, l.uris().Template)
		}),
	}
	l.legacyTools = l.lists[toolList]
	if slices.ContainsFunc(l.offers, isModern) {
		l.legacyTools = sync.OnceValue(func() *list { return l.encodeTools(true) })
	}
	l.tools = sync.OnceValue(l.indexTools)
	l.index = sync.OnceValue(l.indexForSearch)
	l.prompts = sync.OnceValue(l.indexPrompts)
	l.uris = sync.OnceValue(func() *uris.Table { return uris.NewTable(c, &e.links) })
	l.perClient = sync.OnceValue(func() map[string]bool { return perClientServers(e.view.Config()) })
	return l
}

func isModern(o messages.Offer) bool { return revision.IsModern(o.Revision) }

func (l *listing) holds(server string) bool {
	return l.endpoint.merged() || l.endpoint.server == server
}

// list returns a list in the form that an era needs.
func (l *listing) list(kind listKind, modern bool) *list {
	if kind == toolList && !modern {
		return l.legacyTools()
	}
	return l.lists[kind]()
}

// digest differs between listings only where the list does.
func (l *listing) digest(kind listKind) digest { return l.list(kind, false).digest }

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

func (l *listing) encodeTools(legacy bool) *list {
	if l.endpoint.search {
		return &list{result: json.RawMessage(search.List), digest: sha256.Sum256([]byte(search.List))}
	}
	modern := map[string]bool{}
	for _, o := range l.offers {
		modern[o.Server] = isModern(o)
	}
	return encodeList("tools", l.offeredTools(), func(t *messages.Tool) json.RawMessage {
		if !l.holds(t.Server) {
			return nil
		}
		raw := t.Raw
		if legacy && modern[t.Server] {
			raw = legacyDefinition(raw)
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
	for i := range l.catalog.Tools {
		switch t := &l.catalog.Tools[i]; {
		case l.endpoint.merged():
			index[t.Name] = t
		case l.holds(t.Server):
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

func perClientServers(cfg *config.Config) map[string]bool {
	if cfg == nil {
		return nil
	}
	perClient := map[string]bool{}
	for i := range cfg.Servers {
		if s := &cfg.Servers[i]; s.Share == config.ShareClient {
			perClient[s.Name] = true
		}
	}
	return perClient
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
		if server == "" && len(o.Prefix) > len(found.Prefix) && strings.HasPrefix(req.Name, o.Prefix+"__") {
			found = o
		}
	}
	return found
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
