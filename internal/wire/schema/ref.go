package schema

import (
	"encoding/json"
	"iter"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

const (
	// maxTokens bounds a pointer, since each level reads all that is below it.
	maxTokens = 64
	// maxExpansion bounds a chain of references and branches.
	maxExpansion = 32
)

// A Node is a valid JSON value. Its children are indexed on first use, so that many
// references cost one reading of a level. It is not safe for concurrent use.
type Node struct {
	Raw      json.RawMessage
	children map[string]*Node
}

// Child returns a member or an element, always as the same Node, or nil.
func (n *Node) Child(key string) *Node {
	if n.children == nil {
		n.children = map[string]*Node{}
		for key, value := range jsonrpc.Members(n.Raw) {
			n.children[key] = &Node{Raw: value}
		}
		for value := range jsonrpc.Elements(n.Raw) {
			n.children[strconv.Itoa(len(n.children))] = &Node{Raw: value}
		}
	}
	return n.children[key]
}

// Resolve returns what a reference such as "#/$defs/a" points to when n is the root, or nil.
func (n *Node) Resolve(ref string) *Node {
	tokens, ok := SplitRef(ref)
	if !ok || len(tokens) > maxTokens {
		return nil
	}
	for _, token := range tokens {
		n = n.Child(Unescape(token))
		if n == nil {
			return nil
		}
	}
	return n
}

// Expand yields each of the schemas that is an object, followed by those that it
// includes through $ref, when n is the root, and through the given combinators, such
// as "anyOf". The target of a reference comes only once, so recursion ends.
func (n *Node) Expand(schemas []json.RawMessage, combinators ...string) iter.Seq[jsonrpc.Object] {
	return func(yield func(jsonrpc.Object) bool) {
		followed := map[*Node]bool{}
		var visit func(schemas []json.RawMessage, depth int) bool
		visit = func(schemas []json.RawMessage, depth int) bool {
			for _, raw := range schemas {
				if depth == maxExpansion || !jsonrpc.IsObject(raw) {
					continue
				}
				schema := jsonrpc.ParseObject(raw)
				var included []json.RawMessage
				if target := n.Resolve(schema.GetString("$ref")); target != nil && !followed[target] {
					followed[target], included = true, append(included, target.Raw)
				}
				for _, keyword := range combinators {
					included = slices.AppendSeq(included, jsonrpc.Elements(schema.Get(keyword)))
				}
				if !yield(schema) || !visit(included, depth+1) {
					return false
				}
			}
			return true
		}
		visit(schemas, 0)
	}
}

// SplitRef returns the tokens of a reference, still escaped, and whether it is a JSON
// pointer into the same document.
func SplitRef(ref string) (tokens []string, ok bool) {
	tokens = strings.Split(ref, "/")
	return tokens[1:], tokens[0] == "#"
}

// Unescape returns the key that a token stands for.
func Unescape(token string) string {
	if unescaped, err := url.PathUnescape(token); err == nil {
		token = unescaped
	}
	return strings.ReplaceAll(strings.ReplaceAll(token, "~1", "/"), "~0", "~")
}
