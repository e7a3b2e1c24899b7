package calllog

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	fastjson "github.com/segmentio/encoding/json"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
	"github.com/hermes-mcp/hermes-mcp/internal/util/redact"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

// These bound the texts of a line: a name in characters, and a cause in bytes.
const (
	maxName  = 256
	maxCause = 2000
)

// An encoder makes lines of records, and hides their secrets.
type encoder struct {
	stamp   Stamp
	secrets []string
	// redactions has a Redactor for each profile, until its config changes.
	redactions map[string]redaction
}

type redaction struct {
	config *config.Config
	*redact.Redactor
}

// append adds a record's line to dst. It adds nothing if the record cannot be encoded.
func (e *encoder) append(dst []byte, r *record) []byte {
	var with []byte
	var err error
	if ev := r.event; ev != nil {
		hide := e.redactor(ev.Profile, r.config)
		ev.Stamp, ev.Time, ev.Tool, ev.Cause = e.stamp, ev.Time.UTC(), cleanName(hide, ev.Tool), cleanCause(hide, ev.Cause)
		with, err = fastjson.Append(dst, ev, 0)
	} else {
		e.clean(&r.line, e.redactor(r.line.Profile, r.config))
		with, err = fastjson.Append(dst, &r.line, 0)
	}
	if err != nil {
		return dst
	}
	return append(with, '\n')
}

func (e *encoder) clean(l *Line, hide *redact.Redactor) {
	l.Stamp, l.Time, l.Cause = e.stamp, l.Time.UTC(), cleanCause(hide, l.Cause)
	for _, name := range []*string{&l.Client, &l.ClientName, &l.Server, &l.Name, &l.Tool} {
		*name = cleanName(hide, *name)
	}
	// A host can pass any bytes, and has its call refused for that.
	if len(l.Arguments) == 0 || !json.Valid(l.Arguments) {
		l.Arguments = nil
		return
	}
	masked := redact.URLPasswords(string(hide.JSON(appendMasked(nil, l.Arguments))))
	l.Arguments = []byte(strings.ToValidUTF8(masked, "\uFFFD"))
}

func cleanName(hide *redact.Redactor, name string) string {
	return shorten(printable.Line(redact.URLPasswords(hide.String(name))), maxName)
}

func cleanCause(hide *redact.Redactor, cause string) string {
	return keepEnds(printable.Text(redact.URLPasswords(hide.String(cause))), maxCause)
}

// keepEnds leaves out the middle of a long cause. Its start says what happened, and its end is
// that of the server's stderr, where a traceback names the error.
func keepEnds(cause string, size int) string {
	if len(cause) <= size {
		return cause
	}
	const gap = " […] "
	head, tail := size/4, size-size/4-len(gap)
	return strings.ToValidUTF8(cause[:head]+gap+cause[len(cause)-tail:], "")
}

func shorten(text string, characters int) string {
	if len(text) <= characters {
		return text
	}
	return fmt.Sprintf("%.*s", characters, text)
}

// appendMasked appends valid JSON, less the values of keys that name a credential.
func appendMasked(dst []byte, raw json.RawMessage) []byte {
	switch {
	case jsonrpc.IsObject(raw):
		dst = append(dst, '{')
		for key, value := range jsonrpc.Members(raw) {
			if namesCredential(key) {
				value = jsonrpc.Quote(redact.Mask)
			}
			dst = append(appendMasked(append(jsonrpc.AppendQuote(dst, key), ':'), value), ',')
		}
		return append(bytes.TrimSuffix(dst, []byte(",")), '}')
	case jsonrpc.IsArray(raw):
		dst = append(dst, '[')
		for value := range jsonrpc.Elements(raw) {
			dst = append(appendMasked(dst, value), ',')
		}
		return append(bytes.TrimSuffix(dst, []byte(",")), ']')
	}
	return append(dst, raw...)
}

func namesCredential(key string) bool {
	key = strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || r == ' ' {
			return -1
		}
		return r
	}, strings.ToLower(key))
	return slices.ContainsFunc([]string{
		"password", "passwd", "passphrase", "secret", "token", "apikey", "accesskey", "privatekey", "secretkey",
		"authorization", "cookie", "credential", "credentials",
	}, func(ending string) bool { return strings.HasSuffix(key, ending) })
}

func (e *encoder) redactor(profile string, cfg *config.Config) *redact.Redactor {
	known, ok := e.redactions[profile]
	if ok && (cfg == nil || cfg == known.config) {
		return known.Redactor
	}
	secrets := slices.Clone(e.secrets)
	var fetched *redact.Redactor
	if cfg != nil {
		for i := range cfg.Servers {
			secrets, fetched = append(secrets, cfg.Servers[i].Secrets...), fetched.Following(cfg.Servers[i].Fetched)
		}
		for _, t := range cfg.Gateway.Tokens {
			secrets = append(secrets, t.Secret)
		}
	}
	known = redaction{cfg, fetched.With(secrets...)}
	e.redactions[profile] = known
	return known.Redactor
}
