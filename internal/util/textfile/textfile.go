// Package textfile reads text as editors and shells save it, and returns it as
// UTF-8 with LF line ends.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

// ErrTooLarge reports a file that is over the limit given to Read.
var ErrTooLarge = errors.New("the file is too large")

// An Error is a fault in a text. It never quotes the text, which may hold secrets.
type Error struct {
	// Line counts from 1, and is zero when unknown.
	Line   int
	Reason string
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return e.Reason
	}
	return fmt.Sprintf("line %d: %s", e.Line, e.Reason)
}

// Read returns the decoded text of a file of at most limit bytes. The file may be a pipe.
func Read(path string, limit int) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, min(int64(limit), math.MaxInt64-1)+1))
	if err != nil {
		return "", err
	}
	if len(data) > limit {
		return "", ErrTooLarge
	}
	return Decode(data)
}

// Decode takes UTF-8, UTF-16 or UTF-32, with or without a byte-order mark, and
// any line ends. Anything else is an *Error: guessing a code page could change a
// password unnoticed.
func Decode(data []byte) (string, error) {
	if wide := wideEncoding(data); wide != nil {
		decoded, err := wide.NewDecoder().Bytes(data)
		if err != nil {
			return "", &Error{Reason: err.Error()}
		}
		// The decoders replace what they cannot read, which only a round trip shows.
		if again, err := wide.NewEncoder().Bytes(decoded); err != nil || !bytes.Equal(again, data) {
			return "", &Error{Reason: "the file looks like UTF-16 or UTF-32, but is cut short or mixes encodings; save it as UTF-8"}
		}
		data = decoded
	}
	// Joining files leaves a mark at the start of a line, and DOS tools end with Ctrl-Z.
	text := strings.TrimRight(strings.TrimLeft(string(data), "\ufeff"), "\x1a")
	text = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n").Replace(text)
	text = strings.ReplaceAll(text, "\n\ufeff", "\n")

	number := 0
	for line := range strings.Lines(text) {
		number++
		if strings.ContainsRune(line, 0) {
			return "", &Error{number, "the file holds a NUL byte, so it is not text or mixes encodings; save it as UTF-8"}
		}
		if !utf8.ValidString(line) {
			return "", &Error{number, "the text is not UTF-8 or UTF-16; save the file as UTF-8"}
		}
	}
	return text, nil
}

// wideEncoding goes by the byte-order mark, or else by the zero bytes of the
// first character, which is ASCII in every format that we read.
func wideEncoding(data []byte) encoding.Encoding {
	if len(data) < 2 {
		return nil
	}
	head := string(data[:min(len(data), 4)])
	switch {
	case strings.HasPrefix(head, "\x00\x00"):
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)
	case head == "\xff\xfe\x00\x00" || head[1:] == "\x00\x00\x00":
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)
	case strings.HasPrefix(head, "\xfe\xff") || head[0] == 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	case strings.HasPrefix(head, "\xff\xfe") || head[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	default:
		return nil
	}
}
