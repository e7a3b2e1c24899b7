// Package uris decides which of several merged servers a resource's URI belongs
// to. A URI stays as its server wrote it wherever that leads back to the server,
// and is otherwise qualified: hermes-mcp://PREFIX/URI. A view must keep its scheme, and
// becomes ui://hermes-mcp+PREFIX/REST.
package uris

import (
	"crypto/sha256"
	"slices"
	"strings"
	"sync"

	"github.com/yosida95/uritemplate/v3"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/extension"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

const (
	scheme     = "hermes-mcp://"
	viewScheme = extension.ViewScheme + "hermes-mcp+"
)

// maxLinks bounds a Links. Past it, new links are qualified instead.
const maxLinks = 10000

// Links remembers which server first linked to a URI that nobody lists. It
// outlives tables and forgets nothing, so that a link never comes to lead to
// another server. The zero value is empty.
type Links struct {
	mu     sync.Mutex
	owners map[[sha256.Size]byte]string
}

func (l *Links) owner(uri string) (string, bool) {
	key := sha256.Sum256([]byte(uri))
	l.mu.Lock()
	defer l.mu.Unlock()
	server, ok := l.owners[key]
	return server, ok
}

// claim reports whether uri is, or has now become, the server's.
func (l *Links) claim(server, uri string) bool {
	key := sha256.Sum256([]byte(uri))
	l.mu.Lock()
	defer l.mu.Unlock()
	if owner, ok := l.owners[key]; ok || len(l.owners) >= maxLinks {
		return owner == server
	}
	if l.owners == nil {
		l.owners = make(map[[sha256.Size]byte]string)
	}
	l.owners[key] = server
	return true
}

// A Table routes the URIs of one catalog. It is safe for concurrent use.
type Table struct {
	links     *Links
	prefixes  map[string]string   // by server
	servers   map[string]string   // by prefix
	listed    map[string][]string // servers, by URI
	shapes    map[string][]string // servers, by the shape of a template
	templates []messages.Resource
	readers   []string // the servers that have resources at all
	viewers   []string // those that have tools with views
}

// NewTable indexes a catalog.
func NewTable(c *messages.Catalog, links *Links) *Table {
	t := &Table{
		links:     links,
		prefixes:  make(map[string]string, len(c.Servers)),
		servers:   make(map[string]string, len(c.Servers)),
		listed:    make(map[string][]string, len(c.Resources)),
		shapes:    make(map[string][]string, len(c.Templates)),
		templates: c.Templates,
	}
	for _, o := range c.Servers {
		t.prefixes[o.Server], t.servers[o.Prefix] = o.Prefix, o.Server
		if !jsonrpc.IsNull(jsonrpc.Get(o.Capabilities, "resources")) {
			t.readers = append(t.readers, o.Server)
		}
	}
	for _, r := range c.Resources {
		t.listed[r.URI] = include(t.listed[r.URI], r.Server)
	}
	for _, tool := range slices.Concat(c.Tools, c.AppTools) {
		if tool.View != "" { // A server need not list it.
			t.listed[tool.View], t.viewers = include(t.listed[tool.View], tool.Server), include(t.viewers, tool.Server)
		}
	}
	for _, r := range c.Templates {
		key := shape(r.URI)
		t.shapes[key] = include(t.shapes[key], r.Server)
	}
	return t
}

// Qualify returns the form of a server's URI or template that names the server.
func (t *Table) Qualify(server, uri string) string {
	if rest, ok := strings.CutPrefix(uri, extension.ViewScheme); ok {
		return viewScheme + t.prefixes[server] + "/" + rest
	}
	return scheme + t.prefixes[server] + "/" + uri
}

// Resource returns the URI under which a server's resource is listed.
func (t *Table) Resource(server, uri string) string {
	if own, servers := t.claimants(uri); own == uri && len(servers) == 1 && servers[0] == server {
		return uri
	}
	return t.Qualify(server, uri)
}

// Template returns the template under which a server's own is listed.
func (t *Table) Template(server, template string) string {
	if len(t.shapes[shape(template)]) > 1 || strings.HasPrefix(template, scheme) || strings.HasPrefix(template, viewScheme) {
		return t.Qualify(server, template)
	}
	return template
}

// Link returns the URI by which a client can follow a server's link.
func (t *Table) Link(server, uri string) string {
	if !t.Claimed(uri) && t.links.claim(server, uri) {
		return uri
	}
	return t.Resource(server, uri)
}

// Claimed reports whether any server is known to have uri.
func (t *Table) Claimed(uri string) bool {
	_, servers := t.claimants(uri)
	return len(servers) > 0
}

// Route returns the servers that a client's URI or template may belong to, and
// their own form of it. Unless there is exactly one, it cannot be followed.
func (t *Table) Route(uri string) (own string, servers []string) {
	own, servers = t.claimants(uri)
	switch {
	case len(servers) > 0:
		return own, servers
	case len(t.viewers) > 0 && strings.HasPrefix(uri, extension.ViewScheme):
		return uri, t.viewers
	case len(t.readers) == 1:
		return uri, t.readers
	default:
		return own, nil
	}
}

func (t *Table) claimants(uri string) (own string, servers []string) {
	for _, form := range [...]struct{ qualified, own string }{{scheme, ""}, {viewScheme, extension.ViewScheme}} {
		if rest, ok := strings.CutPrefix(uri, form.qualified); ok {
			prefix, own, _ := strings.Cut(rest, "/")
			if server, ok := t.servers[prefix]; ok {
				return form.own + own, []string{server}
			}
		}
	}
	servers = t.listed[uri]
	if owner, ok := t.links.owner(uri); ok {
		if _, configured := t.prefixes[owner]; configured {
			servers = include(slices.Clip(servers), owner)
		}
	}
	if len(servers) == 0 {
		servers = t.shapes[shape(uri)]
	}
	if len(servers) == 0 {
		servers = t.expanders(uri)
	}
	return uri, servers
}

// expanders returns the servers with a template that uri may come from. Clients
// expand templates loosely, so RFC 6570 only decides between rivals.
func (t *Table) expanders(uri string) []string {
	var loose, exact []string
	var candidates []messages.Resource
	for _, r := range t.templates {
		if literal, _, _ := strings.Cut(r.URI, "{"); strings.HasPrefix(uri, literal) {
			loose, candidates = include(loose, r.Server), append(candidates, r)
		}
	}
	if len(loose) < 2 {
		return loose
	}
	for _, r := range candidates {
		if expands(r.URI, uri) {
			exact = include(exact, r.Server)
		}
	}
	if len(exact) == 0 {
		return loose
	}
	return exact
}

func expands(template, uri string) (ok bool) {
	// Regexp panics on a template with more variables than a regexp can repeat.
	defer func() { _ = recover() }()
	parsed, err := uritemplate.New(template)
	return err == nil && parsed.Regexp().MatchString(uri)
}

// shape returns a template with its expressions emptied.
func shape(template string) string {
	var b strings.Builder
	for {
		literal, rest, found := strings.Cut(template, "{")
		b.WriteString(literal)
		if !found {
			return b.String()
		}
		b.WriteString("{}")
		_, template, _ = strings.Cut(rest, "}")
	}
}

func include(servers []string, server string) []string {
	if slices.Contains(servers, server) {
		return servers
	}
	return append(servers, server)
}
