package catalog

import (
	"cmp"
	"iter"
	"slices"
	"strings"
)

// hashedBaseLen is how much of a server's name stays in a prefix with a suffix.
const hashedBaseLen = 16

// Prefixes returns the prefix that stands for each server in names. No server's
// names can start like another's, so a name is unique once it is unique in its
// own [Section], and says by itself which section that is.
//
// A prefix is the server's sanitised name. It gets a hashed suffix if that is too
// long, or clashes. Servers in previous, an earlier result, keep their prefix. The
// order of servers does not matter.
func Prefixes(style Style, servers []string, previous map[string]string) map[string]string {
	prefixes := make(map[string]string, len(servers))
	taken := prefixSet{stems: map[string]bool{}, starts: map[string]bool{}}
	wanted := map[string]int{}
	var unassigned []string
	for _, server := range slices.Compact(slices.Sorted(slices.Values(servers))) {
		if prefix, ok := previous[server]; ok && taken.add(prefix) {
			prefixes[server] = prefix
			continue
		}
		unassigned = append(unassigned, server)
		wanted[sanitize(server)]++
	}

	// Shortest first, so that of "a" and "a__b" it is "a" that stays plain.
	slices.SortStableFunc(unassigned, func(a, b string) int { return cmp.Compare(len(sanitize(a)), len(sanitize(b))) })
	var clashing []string
	for _, server := range unassigned {
		prefix := sanitize(server)
		fits := prefix != "" && len(style.Stem(prefix))+suffixLen <= style.limit()
		if fits && wanted[prefix] == 1 && taken.add(prefix) {
			prefixes[server] = prefix
		} else {
			clashing = append(clashing, server)
		}
	}
	for _, server := range clashing {
		for attempt := 0; prefixes[server] == ""; attempt++ {
			if prefix := hashedPrefix(server, attempt); taken.add(prefix) {
				prefixes[server] = prefix
			}
		}
	}
	return prefixes
}

// hashedPrefix has no separator in it, so no shorter prefix can shadow it.
func hashedPrefix(server string, attempt int) string {
	words := strings.FieldsFunc(sanitize(server), func(r rune) bool { return r == '_' })
	base := cmp.Or(strings.Join(words, "_"), "server")
	base = strings.TrimSuffix(base[:min(len(base), hashedBaseLen)], "_")
	return base + suffix(salted(server, attempt))
}

// prefixSet is a set of prefixes of which none, with its separator, starts another.
type prefixSet struct {
	stems  map[string]bool
	starts map[string]bool // the possibleStems of each of the stems
}

// add adds prefix, and reports whether it could.
func (c prefixSet) add(prefix string) bool {
	stem := prefix + separator
	if c.starts[stem] {
		return false
	}
	for start := range possibleStems(stem) {
		if c.stems[start] {
			return false
		}
	}
	c.stems[stem] = true
	for start := range possibleStems(stem) {
		c.starts[start] = true
	}
	return true
}

// possibleStems yields each start of name that ends in the separator.
func possibleStems(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for end := len(separator); end <= min(len(name), maxNameLen); end++ {
			if strings.HasSuffix(name[:end], separator) && !yield(name[:end]) {
				return
			}
		}
	}
}
