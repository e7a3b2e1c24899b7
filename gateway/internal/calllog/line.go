package calllog

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
	"github.com/hermes-mcp/hermes-mcp/internal/util/redact"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

// A line is a Call as it is written.
type line struct {
	Time          time.Time       `json:"time"`
	Profile       string          `json:"profile"`
	Token         string          `json:"token,omitempty"`
	Client        string          `json:"client"`
	ClientName    string          `json:"clientName,omitempty"`
	Method        string          `json:"method"`
	Server        string          `json:"server,omitempty"`
	Name          string          `json:"name,omitempty"`
	Millis        float64         `json:"durationMs"`
	Outcome       string          `json:"outcome"`
	Arguments     json.RawMessage `json:"arguments,omitempty"`
	ArgumentBytes int             `json:"argumentBytes,omitempty"`
	LostBefore    int64           `json:"lostBefore,omitempty"`
}

func (l *Log) encode(batch *bytes.Buffer, c *Call, lostBefore int64) {
	r := l.redactions.of(c.Profile, c.Config)
	clean := func(s string) string { return fmt.Sprintf("%.256s", printable.Line(r.String(s))) }
	err := json.NewEncoder(batch).Encode(line{
		Time: c.Began.UTC(), Profile: c.Profile, Token: c.Token, Client: c.Client, ClientName: clean(c.ClientName),
		Method: c.Method, Server: clean(c.Server), Name: clean(c.Name),
		Millis: float64(c.Duration.Microseconds()) / 1000, Outcome: c.Outcome,
		Arguments:     bytes.ToValidUTF8(r.JSON(appendMasked(nil, c.Arguments)), []byte("\uFFFD")),
		ArgumentBytes: c.argumentBytes, LostBefore: lostBefore,
	})
	if err != nil {
		l.lost.Add(1)
	}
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

// redactions keeps a Redactor for each profile, until its config changes.
type redactions struct {
	secrets   []string
	byProfile map[string]redaction
}

type redaction struct {
	config *config.Config
	*redact.Redactor
}

func (r *redactions) of(profile string, cfg *config.Config) *redact.Redactor {
	known, ok := r.byProfile[profile]
	if ok && (cfg == nil || cfg == known.config) {
		return known.Redactor
	}
	secrets := slices.Clone(r.secrets)
	if cfg != nil {
		for i := range cfg.Servers {
			secrets = append(secrets, cfg.Servers[i].Secrets...)
		}
		for _, t := range cfg.Gateway.Tokens {
			secrets = append(secrets, t.Secret)
		}
	}
	known = redaction{cfg, redact.New(secrets)}
	r.byProfile[profile] = known
	return known.Redactor
}
