package printable

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

var cases = []struct{ in, line, text string }{
	{`plain \ 'é' 日本語`, `plain \ 'é' 日本語`, `plain \ 'é' 日本語`},
	{"👩\u200d💻\ufffd", "👩\u200d💻\ufffd", "👩\u200d💻\ufffd"},
	{"a\nb\tc\r\nd", "a b c d", "a\nb\tc\nd"},
	{"ok\rfailed", `ok\rfailed`, `ok\rfailed`},
	{"\x1b]0;title\a", `\x1b]0;title\a`, `\x1b]0;title\a`},
	{"\u009b2J\x9b\x7f", `\u009b2J\x9b\x7f`, `\u009b2J\x9b\x7f`},
	{"a\u202eb\u2028", `a\u202eb\u2028`, `a\u202eb\u2028`},
	{"hi\U000e0041\u200b", `hi\U000e0041\u200b`, `hi\U000e0041\u200b`},
}

func TestLineAndText(t *testing.T) {
	for _, c := range cases {
		if line, text := Line(c.in), Text(c.in); line != c.line || text != c.text {
			t.Errorf("%q gave %q and %q, want %q and %q", c.in, line, text, c.line, c.text)
		}
	}
}

func FuzzLine(f *testing.F) {
	for _, c := range cases {
		f.Add(c.in)
	}
	f.Fuzz(func(t *testing.T, s string) {
		got := Line(s)
		if !utf8.ValidString(got) || strings.ContainsFunc(got, unicode.IsControl) || Line(got) != got {
			t.Errorf("Line(%q) = %q", s, got)
		}
	})
}
