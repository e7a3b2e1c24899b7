package textfile

import (
	"bytes"
	"strings"
)

// Encode returns text, which came from [Decode], in the encoding of original and
// with its byte-order mark and its commonest line end.
func Encode(text string, original []byte) []byte {
	wide := wideEncoding(original)
	if wide != nil {
		original, _ = wide.NewDecoder().Bytes(original) // Decode has accepted it.
	}
	crlf := bytes.Count(original, []byte("\r\n"))
	switch lf, cr := bytes.Count(original, []byte("\n"))-crlf, bytes.Count(original, []byte("\r"))-crlf; {
	case crlf > lf && crlf >= cr:
		text = strings.ReplaceAll(text, "\n", "\r\n")
	case cr > lf:
		text = strings.ReplaceAll(text, "\n", "\r")
	}
	if bytes.HasPrefix(original, []byte("\ufeff")) {
		text = "\ufeff" + text
	}
	data := []byte(text)
	if wide != nil {
		data, _ = wide.NewEncoder().Bytes(data) // Every character has a wide form.
	}
	return data
}
