// Package catalog turns what servers list into named, filtered and routable
// items. It does no I/O.
//
// There are three steps, each redone only when its input changes: [Parse] reads
// one server's lists, [NewSection] names and filters them for one profile, and
// [Merge] joins a profile's sections. What they return is immutable.
package catalog

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// Raw is what a server said in its handshake and its lists.
type Raw struct {
	Revision     string
	Info         json.RawMessage
	Capabilities json.RawMessage
	Instructions string

	Tools     []json.RawMessage
	Prompts   []json.RawMessage
	Resources []json.RawMessage
	Templates []json.RawMessage

	// TTL and Private are the server's cache hints.
	TTL     time.Duration
	Private bool
}

// A Listing is what one server offers. To store one, store its [Listing.Raw].
type Listing struct {
	Revision           string
	Info, Capabilities json.RawMessage
	Instructions       string

	// Tools and Prompts have no Name; a [Section] gives them one.
	Tools                []messages.Tool
	Prompts              []messages.Prompt
	Resources, Templates []messages.Resource

	// Warnings say what was dropped, repaired or looks suspicious.
	Warnings []string
	// Advice says, for each warning, how the server's author can fix it.
	Advice map[string]string

	TTL     time.Duration
	Private bool

	raw Raw
}

// Raw returns what l was parsed from, before any repair.
func (l *Listing) Raw() Raw { return l.raw }

// Equal reports whether both were parsed from the same bytes. The TTL does not
// count, since a server may send the time that is left. Either may be nil.
func (l *Listing) Equal(o *Listing) bool {
	if l == nil || o == nil {
		return l == o
	}
	a, b := &l.raw, &o.raw
	return a.Revision == b.Revision && a.Instructions == b.Instructions && a.Private == b.Private &&
		same(a.Info, b.Info) && same(a.Capabilities, b.Capabilities) &&
		slices.EqualFunc(a.Tools, b.Tools, same) && slices.EqualFunc(a.Prompts, b.Prompts, same) &&
		slices.EqualFunc(a.Resources, b.Resources, same) && slices.EqualFunc(a.Templates, b.Templates, same)
}

func same(a, b json.RawMessage) bool { return bytes.Equal(a, b) }

// Can reports whether the server advertises a capability, such as "tools" or
// "resources.subscribe". A nil Listing has none.
func (l *Listing) Can(path string) bool {
	if l == nil {
		return false
	}
	value := jsonrpc.Lookup(l.Capabilities, strings.Split(path, ".")...)
	return jsonrpc.IsObject(value) || isTrue(value)
}
