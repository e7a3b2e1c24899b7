package config

import (
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/hermes-mcp/hermes-mcp/internal/configfile/document"
)

// minKeepalive is the floor for a file. A Config built in code has none.
const minKeepalive = 5 * time.Second

// settings reads one file's settings, which override those of earlier files.
func (d *decoder) settings(root *document.Node) {
	var p Policy
	if m, ok := root.Get("timeouts", "mcp", "tool_call"); ok {
		d.read(key{"timeouts.mcp.tool_call", duration(&p.Timeout)}, m)
	}
	if m, ok := root.Get(settingsKey); ok {
		d.group(settingKeys(d.config, &p), settingsKey, m)
	}
	d.config.Policy = p.or(d.config.Policy)
}

func keepalive(field *time.Duration) setting[time.Duration] {
	return newSetting(field, func(v value) error {
		err := durationOrOff(field).read(v)
		if *field > 0 && *field < minKeepalive {
			*field = minKeepalive
			v.d.warnf(v.line, "%s is raised to its floor of %s", v.key, minKeepalive)
		}
		return err
	})
}

func (c *Config) readEnvironment(v value) error {
	return v.pairs(func(name, text string, at value) {
		if name == "" || strings.ContainsAny(name, "=\x00") || hasNUL(text) {
			v.d.fail(at.line, at.key, badValue("a variable's name with a text"))
			return
		}
		if c.Environment == nil {
			c.Environment = map[string]string{}
		}
		c.Environment[name] = text
	})
}

func (g *Gateway) readTokens(v value) error {
	// A name that is given again loses its old secret even if the new one is unusable.
	g.Tokens = slices.DeleteFunc(g.Tokens, func(t Token) bool {
		_, again := v.Get(t.Name)
		return again
	})
	return v.pairs(func(name, secret string, at value) {
		secret = strings.TrimSpace(secret)
		switch {
		case secret == "" || strings.ContainsFunc(secret, unicode.IsSpace):
			v.d.fail(at.line, at.key, badValue("a secret without spaces"))
		case slices.ContainsFunc(g.Tokens, func(t Token) bool { return t.Secret == secret }):
			v.d.fail(at.line, at.key, badValue("a secret that no other token has"))
		default:
			g.Tokens = append(g.Tokens, Token{Name: name, Secret: secret})
		}
	})
}
