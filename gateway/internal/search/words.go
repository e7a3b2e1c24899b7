package search

import (
	"strings"
	"unicode"
)

// terms returns the stems of a text's words, but for those that say nothing.
func terms(text string) []string {
	var stems []string
	for _, word := range words(text[:min(len(text), maxText)]) {
		if !isFiller(word) {
			stems = append(stems, stem(word))
		}
	}
	return stems
}

// words splits prose, snake_case and camelCase into lower-case words. In scripts
// that are written without spaces, each character is one.
func words(text string) []string {
	var spaced strings.Builder
	var last rune
	for _, r := range text {
		if unicode.IsUpper(r) && unicode.IsLower(last) || isUnspaced(r) || isUnspaced(last) {
			spaced.WriteByte(' ')
		}
		last = r
		if unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r) {
			spaced.WriteRune(unicode.ToLower(r))
		} else {
			spaced.WriteByte(' ')
		}
	}
	return strings.Fields(spaced.String())
}

func isUnspaced(r rune) bool {
	return r > unicode.MaxLatin1 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai)
}

func isFiller(word string) bool {
	switch word {
	case "a", "about", "am", "an", "and", "are", "as", "at", "be", "by", "can", "do", "does", "for", "from",
		"have", "how", "i", "if", "in", "into", "is", "it", "its", "me", "my", "of", "on", "or", "our", "s",
		"some", "that", "the", "their", "this", "to", "was", "what", "when", "which", "whose", "will", "with", "you":
		return true
	}
	return false
}

// stem strips common English endings, so that "create", "creates" and "creating"
// meet. A stem need not be a word.
func stem(word string) string {
	strip := func(suffixes ...string) bool {
		for _, suffix := range suffixes {
			if rest, ok := strings.CutSuffix(word, suffix); ok && len(rest) >= 3 {
				word = rest
				return true
			}
		}
		return false
	}
	if !strings.HasSuffix(word, "ss") {
		strip("s")
	}
	if strip("ing", "ed", "ly") {
		// "running" and "stopped" doubled a letter, and "calling" and "added" did not.
		if n := len(word); n > 3 && word[n-1] == word[n-2] && strings.IndexByte("bgmnpt", word[n-1]) >= 0 {
			word = word[:n-1]
		}
	}
	strip("ie", "e", "y", "i")
	return word
}

// summary returns the first sentence of a description, on one line.
func summary(description string) string {
	const limit = 160
	text := strings.Join(strings.Fields(description[:min(len(description), maxText)]), " ")
	if end := strings.Index(text, ". "); end >= 0 {
		text = text[:end+1]
	}
	if len(text) > limit {
		return strings.ToValidUTF8(text[:limit], "") + "…"
	}
	return text
}

// thesaurus holds, a group a line, words that tools and people use for one thing.
const thesaurus = `
create make new add insert record register mkdir
delete remove erase drop forget unlink destroy discard rm
read get show fetch view open load print display retrieve cat
write save store put
edit modify change update replace patch fix
search find look lookup locate query grep
list enumerate browse ls
move rename relocate mv
copy duplicate clone
run execute trigger start launch
stop cancel kill abort
toggle enable disable switch
send post publish
directory folder dir mkdir
file document
image picture photo screenshot
relation relationship link unlink connection edge
entity node
info information metadata detail
sum add plus total
compress zip gzip archive
issue ticket bug
repository repo
environment env
configuration config setting
database db
email mail
url address
all entire whole everything
multiple several many batch
`

// synonyms returns the stems that may stand for each stem.
func synonyms() map[string][]string {
	table := map[string][]string{}
	for line := range strings.Lines(thesaurus) {
		group := terms(line)
		for _, term := range group {
			table[term] = append(table[term], group...)
		}
	}
	return table
}
