package serve

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/exit"
	"github.com/hermes-mcp/hermes-mcp/internal/util/store"
)

// The variables that take the place of the generated tokens.
const (
	TokenVariable      = "HERMES_MCP_TOKEN"
	AdminTokenVariable = "HERMES_MCP_ADMIN_TOKEN"
)

// A Token is a bearer token, and where it is stored.
type Token struct {
	Secret string
	File   string // empty if it came from the environment
}

// loadTokens returns the token of the first profile's clients, which is zero with
// noAuth, and that of the status page and the metrics.
func loadTokens(source []config.Option, profiles []*config.Config, noAuth bool) (client, admin Token, err error) {
	if !noAuth {
		client, err = loadToken(source, TokenVariable, "token")
	}
	if err == nil {
		err = checkDistinct(client, profiles)
	}
	if err == nil {
		admin, err = loadToken(source, AdminTokenVariable, "admin-token")
	}
	shared := admin.Secret == client.Secret
	for _, cfg := range profiles {
		shared = shared || slices.ContainsFunc(cfg.Gateway.Tokens, func(t config.Token) bool { return t.Secret == admin.Secret })
	}
	if err == nil && shared {
		err = exit.Usagef("the admin token is also a client's token: give $%s a secret of its own", AdminTokenVariable)
	}
	return client, admin, err
}

// loadToken returns the token in a variable, or else the one in a file of the profile.
func loadToken(source []config.Option, variable, file string) (Token, error) {
	token := Token{Secret: strings.TrimSpace(os.Getenv(variable))}
	if token.Secret == "" {
		at, err := config.Locate(source...)
		if err != nil {
			return Token{}, exit.Usagef("there is nowhere to keep a token (%w): set %s", err, variable)
		}
		token.File = filepath.Join(at.Home, "hermes-mcp", file)
		if token.Secret, err = loadOrCreateSecret(token.File); err != nil {
			return Token{}, exit.Usagef("cannot keep a token (%w): set %s", err, variable)
		}
	}
	if strings.ContainsFunc(token.Secret, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return Token{}, exit.Usagef("%s must hold printable ASCII without spaces", cmp.Or(token.File, variable))
	}
	return token, nil
}

// loadOrCreateSecret returns the secret in a private file, which the first caller makes.
func loadOrCreateSecret(path string) (string, error) {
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

// checkDistinct refuses a secret that would open two profiles.
func checkDistinct(first Token, profiles []*config.Config) error {
	opens := map[string]*config.Config{first.Secret: profiles[0]}
	for _, cfg := range profiles {
		for _, t := range cfg.Gateway.Tokens {
			if other := opens[t.Secret]; other != nil && other != cfg {
				return exit.Usagef("the token %q of profile %q also opens profile %q: give it a secret of its own",
					t.Name, cfg.Profile, cmp.Or(other.Profile, config.DefaultProfile))
			}
			opens[t.Secret] = cfg
		}
	}
	return nil
}
