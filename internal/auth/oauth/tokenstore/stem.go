package tokenstore

import (
	"cmp"
	"os"
	"strings"
	"unicode"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

const maxStem = 128

// stem is Hermes's file name for a server. Several names may give the same one.
func stem(name string) string {
	safe := []rune(strings.Trim(strings.Map(func(r rune) rune {
		if r == '-' || unicode.IsLetter(r) || unicode.IsNumber(r) {
			return r
		}
		return '_'
	}, name), "_"))
	return cmp.Or(string(safe[:min(len(safe), maxStem)]), "default")
}

// locate finds the server's files. The first server to log in takes Hermes's stem,
// and any other gets the stem, a dot and a hash of its name. No stem holds a dot, so
// that cannot be another server's stem.
func (s *Store) locate() location {
	if s.stem == "" {
		return location{backend: s.backend}
	}
	if alternate := s.alternate(); hasTokens(alternate) || cmp.Or(ownerOf(s.stem), s.name) != s.name {
		return location{base: alternate}
	}
	return location{base: s.stem}
}

func (s *Store) alternate() string { return s.stem + "." + digest([]byte(s.name))[:8] }

// Deleted reports that no file can hold the server's tokens. It reads none, so it is cheap
// enough for every request.
func (s *Store) Deleted() bool {
	return s.stem != "" && !hasTokens(s.stem) && !hasTokens(s.alternate())
}

func hasTokens(base string) bool {
	_, err := os.Stat(base + string(tokenFile))
	return err == nil
}

// ownerOf returns the name of the server whose login is at base, if that is known.
func ownerOf(base string) string {
	tokens, err := os.ReadFile(base + string(tokenFile))
	if err != nil {
		return ""
	}
	if name := jsonrpc.GetString(jsonrpc.Get(tokens, "hermes_mcp"), "name"); name != "" {
		return name
	}
	binding, _ := os.ReadFile(base + string(bindingFile)) // A login of Hermes's has none.
	return jsonrpc.GetString(binding, "name")
}
