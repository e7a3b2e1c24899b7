package catalog

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
)

// A Style is a way to name tools and prompts.
type Style int

const (
	// Host names are mcp__server__tool, within 64 characters.
	Host Style = iota
	// Gateway names are server__tool, within 48 characters, which leaves room for
	// the prefix that a client adds.
	Gateway
)

const (
	separator  = "__"
	suffixLen  = len("_01234567")
	maxNameLen = 64
)

func (s Style) limit() int {
	if s == Gateway {
		return 48
	}
	return maxNameLen
}

// Stem returns what all the names of one server start with.
func (s Style) Stem(prefix string) string {
	if s == Gateway {
		return prefix + separator
	}
	return "mcp" + separator + prefix + separator
}

// plainName is an item's name when no other item wants the same.
func (s Style) plainName(stem, original string) string {
	name := stem + sanitize(original)
	if len(name) > s.limit() {
		return s.withSuffix(name, name)
	}
	return name
}

// withSuffix appends a hash of seed to as much of name as leaves room for it.
func (s Style) withSuffix(name, seed string) string {
	return name[:min(len(name), s.limit()-suffixLen)] + suffix(seed)
}

// names returns a unique name for each of a server's distinct originals. The
// result does not depend on their order.
func (s Style) names(server, stem string, originals []string) []string {
	names := make([]string, len(originals))
	wanted := make(map[string]int, len(originals))
	for i, original := range originals {
		names[i] = s.plainName(stem, original)
		wanted[names[i]]++
	}
	var colliding []int
	for i, name := range names {
		if wanted[name] > 1 {
			colliding = append(colliding, i)
		}
	}
	slices.SortFunc(colliding, func(i, j int) int { return strings.Compare(originals[i], originals[j]) })
	for _, i := range colliding {
		for attempt := 0; wanted[names[i]] > 0; attempt++ {
			names[i] = s.withSuffix(stem+sanitize(originals[i]), salted(server+"\x00"+originals[i], attempt))
		}
		wanted[names[i]]++
	}
	return names
}

// sanitize replaces each character that a model provider might refuse.
func sanitize(s string) string {
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
			return r
		}
		return '_'
	}, s)
}

func suffix(seed string) string {
	sum := sha256.Sum256([]byte(seed))
	return "_" + hex.EncodeToString(sum[:4])
}

// salted varies a seed whose suffix turned out to be taken.
func salted(seed string, attempt int) string {
	if attempt == 0 {
		return seed
	}
	return fmt.Sprint(seed, "\x00", attempt)
}
