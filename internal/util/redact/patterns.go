package redact

import (
	"regexp"
	"strings"
)

// urlPassword never takes in a quote or a backslash, so that JSON stays valid.
var urlPassword = regexp.MustCompile(`(://[^\s"\\/?#:@]*:)[^\s"\\/?#]+@`)

// URLPasswords masks the password of each URL in a text, or in JSON. It is for what is recorded of
// a call, whose resources and arguments are often connection strings.
func URLPasswords(s string) string {
	if !strings.Contains(s, "@") {
		return s
	}
	return urlPassword.ReplaceAllString(s, "${1}"+Mask+"@")
}

// patterns finds what looks like a credential: ghp_…, sk-…, the word after
// Bearer, and the value after token=, key=, password= or secret=, in any case.
// Each has a separator, so the scan looks behind only where it meets one.
func patterns(s string) []span {
	var spans []span
	for i := 0; i < len(s); i++ {
		var hide span
		switch s[i] {
		case '_':
			hide = prefixed(s, i, "ghp")
		case '-':
			hide = prefixed(s, i, "sk")
		case '=':
			hide = assigned(s, i)
		case ' ', '\t':
			hide = bearer(s, i)
		default:
			continue
		}
		if hide.start < hide.end {
			spans = append(spans, hide)
			i = hide.end - 1
		}
	}
	return spans
}

// prefixed matches a key whose prefix ends at the separator s[i].
func prefixed(s string, i int, prefix string) span {
	if !endsInWord(s[:i], prefix) {
		return span{}
	}
	end := i + 1
	for end < len(s) && (isAlnum(s[end]) || s[end] == '_' || s[end] == '-') {
		end++
	}
	if end == i+1 {
		return span{}
	}
	return span{i - len(prefix), end}
}

// assigned matches the value after the equals sign s[i].
func assigned(s string, i int) span {
	// Two signs are a comparison, or the padding of base64.
	if strings.HasPrefix(s[i:], "==") {
		return span{}
	}
	for _, name := range [...]string{"token", "key", "apikey", "password", "secret"} {
		if endsInWord(s[:i], name) || endsInCamelCase(s[:i], name) {
			return value(s, i+1)
		}
	}
	return span{}
}

// bearer matches the word after the blank s[i], unless it is the prose "bearer
// token".
func bearer(s string, i int) span {
	if !endsInWord(s[:i], "bearer") {
		return span{}
	}
	word := value(s, len(s)-len(strings.TrimLeft(s[i:], " \t")))
	if strings.EqualFold(strings.TrimRight(s[word.start:word.end], "s.:)"), "token") {
		return span{}
	}
	return word
}

// value returns the span from start to the next blank or delimiter.
func value(s string, start int) span {
	n := strings.IndexAny(s[start:], " \t\r\n\v\f&,;\"'")
	if n < 0 {
		return span{start, len(s)}
	}
	return span{start, start + n}
}

// endsInWord reports whether s ends in the lower-case word, in any case, with no
// letter or digit before it.
func endsInWord(s, word string) bool {
	at := len(s) - len(word)
	return at >= 0 && s[at]|0x20 == word[0] && strings.EqualFold(s[at:], word) && (at == 0 || !isAlnum(s[at-1]))
}

// endsInCamelCase reports whether the word is the last part of a name in camel case,
// as in accessToken.
func endsInCamelCase(s, word string) bool {
	at := len(s) - len(word)
	return at > 0 && s[at] == word[0]&^0x20 && s[at+1:] == word[1:]
}

func isAlnum(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' }
