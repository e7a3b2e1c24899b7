package main

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/util/store"
)

const tokenVariable = "HERMES_MCP_TOKEN"

// A bearer is a token, and where it is kept.
type bearer struct {
	secret string
	file   string // empty if it came from the environment
}

// keptToken returns the token in a variable, or else the one kept in a file in a
// profile's directory. An empty home means that of the global flags.
func (a *app) keptToken(home, variable, file string) (bearer, error) {
	token := bearer{secret: strings.TrimSpace(os.Getenv(variable))}
	if token.secret == "" {
		if home == "" {
			cfg, err := config.Load(a.configOptions()...)
			if err != nil || cfg.Home == "" {
				return bearer{}, usagef("there is nowhere to keep a token (%w): set %s", cmp.Or(err, errors.New("no home directory")), variable)
			}
			home = cfg.Home
		}
		token.file = filepath.Join(home, "hermes-mcp", file)
		var err error
		if token.secret, err = keptSecret(token.file); err != nil {
			return bearer{}, usagef("cannot keep a token (%w): set %s", err, variable)
		}
	}
	if strings.ContainsFunc(token.secret, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return bearer{}, usagef("%s must hold printable ASCII without spaces", cmp.Or(token.file, variable))
	}
	return token, nil
}

// keptSecret returns the secret in a private file, which the first caller makes.
func keptSecret(path string) (string, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return "", fmt.Errorf("locking %s: %w", lock.Path(), err)
	}
	defer lock.Close()
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	if secret := strings.TrimSpace(string(data)); secret != "" {
		return secret, os.Chmod(path, 0o600)
	}
	secret := rand.Text() + rand.Text()
	return secret, store.WriteFile(path, []byte(secret+"\n"))
}

// distinctTokens refuses a secret that would open two profiles.
func distinctTokens(first bearer, profiles []*config.Config) error {
	opens := map[string]*config.Config{first.secret: profiles[0]}
	for _, cfg := range profiles {
		for _, t := range cfg.Gateway.Tokens {
			if other := opens[t.Secret]; other != nil && other != cfg {
				return usagef("the token %q of profile %q also opens profile %q: give it a secret of its own",
					t.Name, cfg.Profile, cmp.Or(other.Profile, config.DefaultProfile))
			}
			opens[t.Secret] = cfg
		}
	}
	return nil
}
