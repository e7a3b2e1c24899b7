// Package printable makes untrusted text safe for a terminal or a log. What could
// move the cursor, start an escape sequence, reorder text or hide it is shown as
// a Go escape, so that nothing is lost.
package printable

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Line returns s as one line: line breaks and tabs become spaces.
func Line(s string) string { return clean(s, false) }

// Text returns s with its tabs and line breaks kept. CRLF becomes LF.
func Text(s string) string { return clean(s, true) }

func clean(s string, keepLayout bool) string {
	var b strings.Builder
	copied := 0
	for i, r := range s {
		_, size := utf8.DecodeRuneInString(s[i:])
		var shown string
		switch {
		case ' ' <= r && r <= '~':
			continue
		case r == '\n' || r == '\t':
			if keepLayout {
				continue
			}
			shown = " "
		case strings.HasPrefix(s[i:], "\r\n"):
		case r == utf8.RuneError && size == 1:
			shown = fmt.Sprintf(`\x%02x`, s[i])
		case isControlOrInvisible(r):
			shown = strings.Trim(strconv.QuoteRuneToASCII(r), "'")
		default:
			continue
		}
		b.WriteString(s[copied:i])
		b.WriteString(shown)
		copied = i + size
	}
	if copied == 0 {
		return s
	}
	b.WriteString(s[copied:])
	return b.String()
}

// isControlOrInvisible reports whether r is a control or is invisible. The two joiners are
// let through, since emoji and several scripts are spelt with them.
func isControlOrInvisible(r rune) bool {
	const nonJoiner, joiner = '\u200c', '\u200d'
	return r != nonJoiner && r != joiner && unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp)
}
