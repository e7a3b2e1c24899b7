package catalog

import (
	"regexp"
	"slices"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
)

// Filter returns a function that reports whether tools allows an original name, or nil if it allows all.
func Filter(tools config.Tools) func(string) bool {
	if tools.Include == nil && len(tools.Exclude) == 0 {
		return nil
	}
	return newFilter(tools)
}

// newFilter returns a function that reports whether tools allows an original name.
func newFilter(tools config.Tools) func(string) bool {
	if tools.Include != nil {
		return Matcher(tools.Include)
	}
	excluded := Matcher(tools.Exclude)
	return func(name string) bool { return !excluded(name) }
}

// Matcher returns a function that reports whether a name is one of the patterns, or matches one as a glob.
func Matcher(patterns []string) func(string) bool {
	exact := make(map[string]bool, len(patterns))
	var globs []*regexp.Regexp
	for _, pattern := range patterns {
		exact[pattern] = true
		if !strings.ContainsAny(pattern, "*?[") {
			continue
		}
		// A glob that makes no sense, such as [z-a], only matches exactly.
		if glob, err := regexp.Compile(translateGlob(pattern)); err == nil {
			globs = append(globs, glob)
		}
	}
	return func(name string) bool {
		return exact[name] || slices.ContainsFunc(globs, func(glob *regexp.Regexp) bool { return glob.MatchString(name) })
	}
}

// globToken is a negated set, a set, or any one character. A "]" that comes first
// in a set is a member of it.
var globToken = lazy.Regexp(`(?s)\[!.[^\]]*\]|\[[^!][^\]]*\]|.`)

// translateGlob follows Python's fnmatch, not path.Match: "/" and "\" are
// ordinary, "[!a]" negates, and a "[" that is never closed stands for itself.
func translateGlob(pattern string) string {
	return `(?s)^` + globToken().ReplaceAllStringFunc(pattern, func(token string) string {
		switch {
		case token == "*":
			return ".*"
		case token == "?":
			return "."
		case strings.HasPrefix(token, "[!"):
			return "[^" + regexp.QuoteMeta(token[2:len(token)-1]) + "]"
		case token[0] == '[' && len(token) > 1:
			return "[" + regexp.QuoteMeta(token[1:len(token)-1]) + "]"
		}
		return regexp.QuoteMeta(token)
	}) + `$`
}
