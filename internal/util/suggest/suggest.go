// Package suggest finds what a mistyped name may have meant.
package suggest

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/hbollon/go-edlib"
)

const (
	maxResults = 3
	// maxWord bounds the work that a caller's name can cause.
	maxWord = 256
	// minPart is the shortest text that counts as a part of a longer name.
	minPart = 3
)

// Nearest returns up to three candidates that resemble word, the closest first.
// Case is ignored, and so is the choice between '-', '.', ' ' and '_'. Names a
// few edits away come before those that contain the word or are contained in it.
func Nearest(word string, candidates []string) []string {
	if word == "" || len(word) > maxWord {
		return nil
	}
	type match struct {
		name string
		cost int
	}
	var matches []match
	folded := fold(word)
	for _, name := range candidates {
		if cost, ok := matchCost(folded, fold(name)); ok {
			matches = append(matches, match{name, cost})
		}
	}
	slices.SortFunc(matches, func(a, b match) int {
		return cmp.Or(cmp.Compare(a.cost, b.cost), cmp.Compare(a.name, b.name))
	})
	matches = slices.Compact(matches)
	var names []string
	for _, m := range matches[:min(len(matches), maxResults)] {
		names = append(names, m.name)
	}
	return names
}

// DidYouMean returns a sentence about the nearest candidates, with a space before
// it to follow another, or else nothing.
func DidYouMean(word string, candidates []string) string {
	near := Nearest(word, candidates)
	if len(near) == 0 {
		return ""
	}
	return " Did you mean " + strings.Join(near, " or ") + "?"
}

// IsSlip reports whether word is name but for one keystroke at most. It ignores
// what [Nearest] does.
func IsSlip(word, name string) bool {
	gap := utf8.RuneCountInString(word) - utf8.RuneCountInString(name)
	return max(gap, -gap) <= 1 && edlib.OSADamerauLevenshteinDistance(fold(word), fold(name)) <= 1
}

func fold(s string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || r == '.' || r == ' ' {
			return '_'
		}
		return r
	}, strings.ToLower(s))
}

// matchCost returns how far name is from word, and whether that is near enough.
func matchCost(word, name string) (cost int, ok bool) {
	a, b := utf8.RuneCountInString(word), utf8.RuneCountInString(name)
	maxEdits, gap := min(max(a/3, 1), 3), max(a-b, b-a)
	if gap <= maxEdits {
		// An edit is an insertion, a deletion, a substitution or a swap of neighbours.
		if d := edlib.OSADamerauLevenshteinDistance(word, name); d <= maxEdits && d < max(a, b) {
			return d, true
		}
	}
	if min(a, b) >= minPart && (strings.Contains(name, word) || strings.Contains(word, name)) {
		return maxEdits + gap, true
	}
	return 0, false
}
