package redact

import (
	"bytes"
	"encoding/json"
)

// JSON hides the secrets in the keys, strings and numbers of raw, however they
// are escaped, and keeps every other byte. A number that holds one becomes a
// string, and so does input that is not JSON. Empty input stays empty.
func (r *Redactor) JSON(raw json.RawMessage) json.RawMessage { return rewrite(raw, r.String) }

// ValuesInJSON is [Redactor.JSON] for the secret values alone. It keeps what only
// looks like a credential, so the author of raw cannot choose what is hidden.
func (r *Redactor) ValuesInJSON(raw json.RawMessage) json.RawMessage {
	return rewrite(raw, func(s string) string { return r.hide(s, nil) })
}

func rewrite(raw json.RawMessage, hide func(string) string) json.RawMessage {
	if len(raw) > 0 && !json.Valid(raw) {
		return quote(hide(string(raw)))
	}
	var out json.RawMessage
	copied := 0
	for i := 0; i < len(raw); {
		text, size := scalar(raw[i:])
		if hidden := hide(text); hidden != text {
			out = append(append(out, raw[copied:i]...), quote(hidden)...)
			copied = i + size
		}
		i += size
	}
	if out == nil {
		return raw
	}
	return append(out, raw[copied:]...)
}

// ContainsJSON is [Redactor.Contains] for the decoded text of raw.
func (r *Redactor) ContainsJSON(raw json.RawMessage) bool {
	if len(r.known()) == 0 {
		return false
	}
	if !json.Valid(raw) {
		return r.Contains(string(raw))
	}
	for len(raw) > 0 {
		text, size := scalar(raw)
		if len(text) >= minSecret && r.Contains(text) {
			return true
		}
		raw = raw[size:]
	}
	return false
}

// scalar returns the text and the size of the string or number that starts the
// rest of a valid document. Anything else is one byte with no text.
func scalar(rest []byte) (text string, size int) {
	switch c := rest[0]; {
	case c == '"':
		for size = 1; rest[size] != '"'; size++ {
			if rest[size] == '\\' {
				size++
			}
		}
		size++
		if bytes.IndexByte(rest[:size], '\\') < 0 {
			return unquoted(rest[:size]), size
		}
		_ = json.Unmarshal(rest[:size], &text) // valid, so it cannot fail
		return text, size
	case c == '-' || '0' <= c && c <= '9':
		size = len(rest) - len(bytes.TrimLeft(rest, "0123456789+-.eE"))
		return string(rest[:size]), size
	default:
		return "", 1
	}
}

// quote returns s as a JSON string, with no more escapes than it needs.
func quote(s string) []byte {
	var b bytes.Buffer
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	_ = enc.Encode(s) // a string always encodes
	return bytes.TrimSuffix(b.Bytes(), []byte("\n"))
}
