package redact

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
)

const (
	// minSecret is the length below which a value is not taken for a secret.
	minSecret = 6
	// minLine is the same for one line of a value that has several.
	minLine = 16
)

// encodings returns the forms in which a secret may come back to us.
func encodings(secret string) []string {
	trimmed := strings.TrimSpace(secret)
	if len(trimmed) < minSecret {
		return nil
	}
	escaped, _ := json.Marshal(trimmed)
	inJSON := unquoted(quote(trimmed))
	forms := []string{
		trimmed,
		url.QueryEscape(trimmed),
		strings.ReplaceAll(url.QueryEscape(trimmed), "+", "%20"),
		url.PathEscape(trimmed),
		url.User(trimmed).String(),
		inJSON,
		strings.ReplaceAll(inJSON, "/", `\/`),
		unquoted(escaped),
	}
	for _, enc := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		whole := enc.EncodeToString([]byte(secret))
		forms = append(forms, whole, strings.TrimRight(whole, "="))
		// Inside longer data, such as "user:password", the secret starts at one
		// of three offsets. These are the digits that depend on it alone.
		for offset := range 3 {
			digits := enc.EncodeToString(append(make([]byte, offset), trimmed...))
			forms = append(forms, digits[(offset*8+5)/6:(offset+len(trimmed))*8/6])
		}
	}
	// A log is redacted a line at a time, and a private key has many.
	for line := range strings.Lines(trimmed) {
		line = strings.TrimSpace(line)
		if len(line) >= minLine {
			forms = append(forms, line)
		}
	}
	return slices.Compact(forms)
}

func unquoted(literal []byte) string { return string(literal[1 : len(literal)-1]) }
