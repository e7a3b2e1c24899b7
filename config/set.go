package config

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/configfile/document"
)

// Set applies settings of the form KEY=VALUE, in order. A key is any of an entry, with
// dots for nesting: timeout=30s, breaker.threshold=5, env.DEBUG=1. A list or a map is
// written on one line, as in YAML or TOML: roots=["~/notes"]. A ${...} stays as typed,
// but for ${keyring:NAME} and ${secret:NAME}, which are fetched when the server starts.
//
// What would be a warning in a file, such as an unknown key, is an error here. After an
// error s is unchanged.
func (s *Server) Set(settings ...string) error {
	e := &entry{Server: s.clone()}
	// What s has already is not read again, so a ~ in it stays.
	e.Err, e.Command, e.Args, e.Env = nil, "", nil, nil
	if s.OAuth != nil {
		e.oauth = *s.OAuth
	}
	for _, setting := range settings {
		if err := e.set(setting); err != nil {
			return err
		}
	}
	e.applyOAuth()
	if err := e.applyCert(); err != nil {
		return fmt.Errorf("client_cert: %w", err)
	}
	if err := e.applyIdentity(DefaultProfile); err != nil {
		return fmt.Errorf("identity_header: %w", err)
	}
	userHome, _ := os.UserHomeDir()
	e.expandTildes(userHome)

	e.Err, e.Disabled = s.Err, e.Disabled || e.notEnabled
	if e.Command == "" {
		e.Command = s.Command
	}
	if e.Args == nil {
		e.Args = slices.Clone(s.Args)
	}
	e.Env = overlay(s.Env, e.Env)
	e.keepSecretRefs()
	*s = e.Server
	return nil
}

// set reads one setting. Like a file's messages, its errors never quote the value.
func (e *entry) set(setting string) error {
	name, text, ok := strings.Cut(setting, "=")
	name = strings.TrimSpace(name)
	if !ok || name == "" {
		return fmt.Errorf("%q is not of the form KEY=VALUE", keyText(setting))
	}
	node, err := document.ParseInline(text)
	if err != nil {
		return fmt.Errorf("%s: %w", keyText(name), err)
	}
	if group, member, ok := strings.Cut(name, "."); ok && (group == "env" || group == "headers" || group == secretCommandsKey) {
		name, node = group, new(document.Node).With(node, member)
	}

	userHome, _ := os.UserHomeDir()
	l := &loader{config: &Config{}, vars: &variables{verbatim: true, marking: true, builtin: map[string]string{"userHome": userHome}}}
	d := &decoder{loader: l, entry: e}
	env, headers := e.Env, e.Headers
	d.group(entryKeys(e), "", document.Member{Value: new(document.Node).With(node, name)})
	e.Env, e.Headers = overlay(env, e.Env), overlay(headers, e.Headers)

	if fault, ok := errors.AsType[*entryError](e.Err); ok {
		if fault.key == "" {
			return fault.err
		}
		return fmt.Errorf("%s: %w", fault.key, fault.err)
	}
	if len(l.config.Warnings) > 0 {
		return errors.New(strings.Replace(l.config.Warnings[0].Text, " is ignored", "", 1))
	}
	return nil
}

// overlay returns the pairs of both maps. Those of top win.
func overlay[V any](base, top map[string]V) map[string]V {
	if base == nil {
		return top
	}
	out := maps.Clone(base)
	maps.Copy(out, top)
	return out
}
