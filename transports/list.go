package transports

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/mcpheader"
)

const (
	// maxListBytes bounds the pages of one list together, unless a single message
	// may be larger.
	maxListBytes = 64 << 20
	maxTTL       = 365 * 24 * time.Hour
	emptyCursor  = `""`
	// listAgainWait is given to a server that refuses to list its tools. One that is
	// still warming up would be no readier after a restart.
	listAgainWait = 500 * time.Millisecond
)

// A ListKind is one of the things that a server lists.
type ListKind uint8

// The kinds of list.
const (
	Tools ListKind = iota
	Prompts
	Resources
	Templates
)

func (k ListKind) capability() string {
	return [...]string{"tools", "prompts", "resources", "resources"}[k]
}

// key is the member of a result that holds the items.
func (k ListKind) key() string {
	return [...]string{"tools", "prompts", "resources", "resourceTemplates"}[k]
}

func (k ListKind) method() string {
	return [...]string{"tools/list", "prompts/list", "resources/list", "resources/templates/list"}[k]
}

// changed is the notification that says that the list has changed.
func (k ListKind) changed() string { return "notifications/" + k.capability() + "/list_changed" }

// A List is every page of one list.
type List struct {
	// Items are valid JSON, as the server wrote them.
	Items []json.RawMessage
	// TTL is the lowest that a page allows, or zero if none says.
	TTL time.Duration
	// Private reports that the list holds only for our credentials.
	Private bool
}

// A pager gathers the pages of one list.
type pager struct {
	conn *Conn
	kind ListKind
	list List

	cursor       json.RawMessage // of the next page
	cursors      map[string]bool
	earlier      map[string]bool // the items of the pages before
	pages, bytes int
	hasTTL       bool
}

// read asks for every page. See [Conn.List].
func (p *pager) read(ctx context.Context) (List, error) {
	c, kind := p.conn, p.kind
	for more := true; more; {
		var params json.RawMessage
		if p.cursor != nil {
			params = jsonrpc.Set(nil, "cursor", p.cursor)
		}
		page, err := c.roundTrip(ctx, kind.method(), params)
		code, rejected := rpcCode(err)
		if rejected && (code == jsonrpc.CodeMethodNotFound || string(p.cursor) == emptyCursor) {
			break // an empty cursor is a real one by the rules, but mostly means the end
		}
		if rejected && kind == Tools && wait.Sleep(ctx, listAgainWait) {
			page, err = c.roundTrip(ctx, kind.method(), params)
		}
		if code, _ := rpcCode(err); code == jsonrpc.CodeInvalidParams && p.cursor != nil {
			c.warnings.report(faultCursor, kind.method()+" was cut off at a cursor that the server refused", p.cursor)
			break
		}
		if err == nil {
			more, err = p.add(page)
		}
		if err != nil {
			return p.list, fmt.Errorf("%s: %w", kind.method(), err)
		}
	}
	return p.list, nil
}

// add takes one page, and reports whether to ask for another.
func (p *pager) add(page json.RawMessage) (more bool, err error) {
	var items json.RawMessage
	asked := p.cursor
	p.cursor = nil
	for key, value := range jsonrpc.Members(page) {
		switch key {
		case p.kind.key():
			items = value
		case "nextCursor":
			if !jsonrpc.IsNull(value) && string(value) != "false" {
				p.cursor = value
			}
		case "ttlMs":
			p.limitTTL(value)
		case "cacheScope":
			p.list.Private = p.list.Private || string(value) == `"private"`
		}
	}
	if !jsonrpc.IsNull(items) && !jsonrpc.IsArray(items) {
		return false, badReply(fmt.Errorf("%q is not an array: %s", p.kind.key(), p.conn.quote(items)))
	}
	p.pages, p.bytes = p.pages+1, p.bytes+len(page)
	had := len(p.list.Items)
	if !p.keep(items) || p.cursor == nil {
		return false, nil
	}
	if string(asked) == emptyCursor && p.cursors[string(p.cursor)] {
		return false, nil // it stood for the end, and the server has started again
	}
	return p.advance(p.list.Items[had:]), nil
}

// keep adds the new items of a page, and reports whether all had room.
func (p *pager) keep(items json.RawMessage) bool {
	c := p.conn
	mirrored := p.kind == Tools && c.modern && c.Info().Transport == config.HTTP
	for item := range jsonrpc.Elements(items) {
		if p.earlier[string(item)] {
			continue
		}
		if mirrored {
			if _, err := mcpheader.Bindings(jsonrpc.Get(item, "inputSchema")); err != nil {
				c.warnings.report(faultHeaders, "left out tools with invalid header annotations, the first being",
					fmt.Appendf(nil, "%s: %v", jsonrpc.Get(item, "name"), err))
				continue
			}
		}
		if most := limit(c.server.Policy.MaxTools); len(p.list.Items) == most {
			c.warnings.report(faultLongList, fmt.Sprintf("%s was cut off at the limit of %d items", p.kind.method(), most), nil)
			return false
		}
		p.list.Items = append(p.list.Items, item)
	}
	return true
}

// advance reports whether the cursor may be followed.
func (p *pager) advance(added []json.RawMessage) bool {
	c := p.conn
	switch {
	case p.cursors[string(p.cursor)]:
		c.warnings.report(faultCursor, p.kind.method()+" was cut off at a repeated cursor", p.cursor)
		return false
	case p.pages >= limit(c.server.Policy.MaxPages), p.bytes > max(maxListBytes, c.maxBytes):
		c.warnings.report(faultLongList, fmt.Sprintf("%s was cut off at the limit, after %d pages", p.kind.method(), p.pages), nil)
		return false
	}
	p.cursors[string(p.cursor)] = true
	if p.earlier == nil {
		p.earlier = make(map[string]bool)
	}
	for _, item := range added {
		p.earlier[string(item)] = true
	}
	return true
}

func (p *pager) limitTTL(raw json.RawMessage) {
	ms, err := strconv.ParseFloat(string(raw), 64)
	if err != nil {
		return
	}
	ttl := time.Duration(min(max(ms, 0)*float64(time.Millisecond), float64(maxTTL)))
	if !p.hasTTL || ttl < p.list.TTL {
		p.list.TTL, p.hasTTL = ttl, true
	}
}

// withoutDeepItems takes the items that are nested too deeply out of the reply to
// a list, so that the others can be read. It leaves any other message as it is.
func withoutDeepItems(c *Conn, message []byte, answers *call) []byte {
	const above = 3 // the levels that hold an item: the message, its result and the array
	for _, kind := range []ListKind{Tools, Prompts, Resources, Templates} {
		if answers == nil || answers.method != kind.method() {
			continue
		}
		result := jsonrpc.Get(message, "result")
		items := jsonrpc.Get(result, kind.key())
		if !jsonrpc.IsArray(items) {
			break
		}
		var kept [][]byte
		for item := range jsonrpc.Elements(items) {
			if errors.Is(jsonrpc.Validate(item, c.server.Policy.MaxDepth-above), jsonrpc.ErrTooDeep) {
				c.warnings.report(faultDeep, "left out items of "+kind.method()+" that are nested past max_depth, the first being", jsonrpc.Get(item, "name"))
			} else {
				kept = append(kept, item)
			}
		}
		items = jsonrpc.Array(kept...)
		return jsonrpc.Set(message, "result", jsonrpc.Set(result, kind.key(), items))
	}
	return message
}
