package document

import (
	"errors"
	"strings"
	"unicode"
)

// ParseInline reads a value that was typed on a command line. Only a list, a map or a
// quoted text is parsed, so that a # or a colon in any other needs no quotes.
func ParseInline(text string) (*Node, error) {
	if strings.IndexAny(strings.TrimSpace(text), `[{"'`) != 0 {
		return Text(text), nil
	}
	root, err := parseTOML("value = " + text)
	if err != nil {
		root, err = parseYAML("value: " + text)
	}
	if err != nil || len(root.Members) != 1 {
		return nil, errors.New("a value that starts with a bracket or a quote must be one list, map or text, as in YAML or TOML")
	}
	return root.At("value"), nil
}

// SplitWords splits a line at white space, with quotes as in a shell, and keeps each
// ${...} whole. A backslash is an ordinary character, for the sake of Windows paths.
func SplitWords(line string) ([]string, error) {
	var (
		words    []string
		word     strings.Builder
		started  bool
		quote    rune
		previous rune
		braces   int
	)
	for _, r := range line + " " {
		switch {
		case r == '{' && (previous == '$' || braces > 0):
			braces++
			word.WriteRune(r)
		case braces > 0:
			if r == '}' {
				braces--
			}
			word.WriteRune(r)
		case quote != 0 && r == quote:
			quote = 0
		case quote == 0 && (r == '"' || r == '\''):
			quote, started = r, true
		case quote != 0 || !unicode.IsSpace(r):
			word.WriteRune(r)
			started = true
		case started:
			words = append(words, word.String())
			word.Reset()
			started = false
		}
		previous = r
	}
	if started {
		return nil, errors.New("a quote or a ${ is never closed")
	}
	return words, nil
}
