package textfile

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

func TestDecodeGivesTheSameText(t *testing.T) {
	const want = "a: größe 🔑 \ufffd\n\nb: 2\n"
	for _, enc := range []encoding.Encoding{
		unicode.UTF8,
		unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
		utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM), utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM),
	} {
		for _, mark := range []string{"", "\ufeff", "\ufeff\ufeff"} {
			for _, end := range []string{"\n", "\r\n", "\r", "\r\r\n"} {
				data, err := enc.NewEncoder().Bytes([]byte(mark + strings.ReplaceAll(want, "\n", end)))
				if err != nil {
					t.Fatal(err)
				}
				if got, err := Decode(data); got != want || err != nil {
					t.Errorf("%v, mark %q, end %q: got %q, %v", enc, mark, end, got, err)
				}
			}
		}
	}
}

func TestDecodeRefusesWhatItWouldMisread(t *testing.T) {
	for data, want := range map[string]string{
		"A=1\r\nB=p\xe4ss\n":         "line 2: the text is not UTF-8",
		"A=1\nB\x00=\x002\x00":       "line 2: the file holds a NUL",
		"\xff\xfeA\x00=":             "cut short",
		"\xff\xfeA\x00\x00\xd8=\x00": "cut short",
	} {
		if _, err := Decode([]byte(data)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Decode(%q): %v, want %q", data, err, want)
		}
	}
}

func TestReadStopsAtTheLimit(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	if err := os.WriteFile(path, []byte("12345"), 0o600); err != nil {
		t.Fatal(err)
	}
	if got, err := Read(path, 5); got != "12345" || err != nil {
		t.Errorf("at the limit: %q, %v", got, err)
	}
	if _, err := Read(path, 4); !errors.Is(err, ErrTooLarge) {
		t.Errorf("over the limit: %v", err)
	}
}

func FuzzDecode(f *testing.F) {
	for _, seed := range []string{"", "a\r\n\x1a", "\xff\xfea\x00", "\x00\x00\xfe\xff", "a\x00"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if text, err := Decode(data); err == nil && (!utf8.ValidString(text) || strings.ContainsAny(text, "\r\x00")) {
			t.Errorf("got %q", text)
		}
	})
}
