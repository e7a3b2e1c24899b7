// Package jsonpointer resolves the references of a JSON Schema that point into the
// same document, such as "#/$defs/a". It never fetches another document.
package jsonpointer

import (
	"encoding/json"
	"net/url"
	"strconv"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

// maxTokens bounds a pointer, since each level reads all that is below it.
const maxTokens = 64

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

// Resolve returns what ref points to when n is the root, or nil.
func (n *Node) Resolve(ref string) *Node {
	tokens, ok := Split(ref)
	if !ok || len(tokens) > maxTokens {
		return nil
	}
	for _, token := range tokens {
		if n = n.Child(Unescape(token)); n == nil {
			return nil
		}
	}
	return n
}

// Split returns the tokens of ref, still escaped, and whether it is such a pointer.
func Split(ref string) (tokens []string, ok bool) {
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
