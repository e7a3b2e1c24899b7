package setup

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/configfile/document"
	"github.com/hermes-mcp/hermes-mcp/internal/configfile/dotenv"
	"github.com/hermes-mcp/hermes-mcp/internal/configfile/editors"
	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
)

// reference matches ${NAME} and ${NAME:-default}, and the escape that keeps text
// from being one. The groups are the name and the default.
var reference = lazy.Regexp(`\$\$\{|\$\{\s*(?:env:)?((?:[^{}:]|:[^{}-])*?)\s*(?::-((?:[^{}]|\{[^{}]*\})*))?\}`)

const escape = "$${"

// mapParts rewrites a value: each reference by onReference, and the text between
// them, without its escapes, by onText.
func mapParts(value string, onText func(string) string, onReference func(whole, name, fallback string) string) string {
	var out, text strings.Builder
	for {
		m := reference().FindStringSubmatch(value)
		if m == nil {
			return out.String() + onText(text.String()+value)
		}
		before, after, _ := strings.Cut(value, m[0])
		text.WriteString(before)
		value = after
		if m[0] == escape {
			text.WriteString("${")
			continue
		}
		out.WriteString(onText(text.String()))
		out.WriteString(onReference(m[0], m[1], m[2]))
		text.Reset()
	}
}

func same(text string) string { return text }

// variables returns those of .env.
func (h *Home) variables() map[string]string {
	vars, _ := dotenv.Parse(h.env.Text)
	values := make(map[string]string, len(vars))
	for _, v := range vars {
		values[v.Name] = v.Value
	}
	return values
}

// Defines reports whether .env gives a variable a value.
func (h *Home) Defines(name string) bool { return h.variables()[name] != "" }

// expand fills in the variables that have a value here, so that two spellings of
// an entry can be compared.
func (h *Home) expand(value string) string {
	return mapParts(value, same, func(_, name, fallback string) string {
		if name == "userHome" {
			return h.userHome
		}
		return cmp.Or(h.variables()[name], os.Getenv(name), fallback, "${"+name+"}")
	})
}

// storeSecret puts a secret in .env under name, or under a numbered one if that holds
// something else, and returns the name.
func (h *Home) storeSecret(name, secret string) string {
	values := h.variables()
	name, stored := freeName(name, secret, func(name string) (string, bool) {
		value, taken := values[name]
		return value, taken
	})
	if stored {
		return name
	}
	if h.env.Text != "" && !strings.HasSuffix(h.env.Text, "\n") {
		h.env.Text += "\n"
	}
	h.env.Text += dotenv.Line(name, secret)
	return name
}

// A Keychain takes the secrets of the entries that are put, in place of .env.
type Keychain struct {
	// Stored returns what the system's keychain has under a name, or "".
	Stored func(name string) string
	// Added are the secrets that the caller must store, by name.
	Added map[string]string
}

// keepSecret is storeSecret for a secret of an entry, which may go to the keychain.
func (h *Home) keepSecret(name, secret string) (variable string) {
	k := h.Keychain
	if k == nil {
		return h.storeSecret(name, secret)
	}
	name, _ = freeName(name, secret, func(name string) (string, bool) {
		value := cmp.Or(k.Added[name], k.Stored(name))
		return value, value != ""
	})
	k.Added[name] = secret
	return "keyring:" + name
}

// freeName numbers a name until it is not taken, or holds that secret already.
func freeName(stem, secret string, lookup func(name string) (value string, taken bool)) (name string, stored bool) {
	name = stem
	for n := 2; ; n++ {
		if value, taken := lookup(name); !taken || value == secret {
			return name, taken
		}
		name = fmt.Sprintf("%s_%d", stem, n)
	}
}

// StashToken keeps a server's bearer token, and returns its variable.
func (h *Home) StashToken(server, token string) string {
	return h.keepSecret(TokenVariable(server), token)
}

// TokenVariable is where Hermes keeps a server's bearer token.
func TokenVariable(server string) string { return editors.VariableName("MCP", server, "API_KEY") }

// launchOf returns what an entry launches, with each value passed through fill.
func launchOf(entry *document.Node, fill func(string) string) config.Server {
	entry = entry.MapText(func(_ []string, text string) string { return fill(text) })
	pairs := func(key string) map[string]string {
		m := map[string]string{}
		for _, pair := range entry.At(key).Members {
			m[pair.Key] = pair.Value.Text
		}
		return m
	}
	s := config.Server{
		Name: "outline", Command: entry.At("command").Text, Args: entry.At("args").Strings(), Env: pairs("env"),
		Dir: entry.At("cwd").Text, EnvFile: entry.At("env_file").Text, URL: entry.At("url").Text, Headers: pairs("headers"),
		OAuth: &config.OAuth{ClientID: entry.At("oauth", "client_id").Text, ClientSecret: entry.At("oauth", "client_secret").Text},
	}
	if args := entry.At("args"); args.Kind == document.Scalar {
		s.Args = strings.Fields(strings.NewReplacer(`"`, " ", "'", " ").Replace(args.Text))
	}
	if cert := entry.At("client_cert").Strings(); len(cert) == 3 {
		s.TLS.KeyPassword = cert[2]
	}
	return s
}

// resolve applies config's checks to the result of launchOf, and opens no file.
func resolve(s config.Server) config.Server {
	s.EnvFile = ""
	return new(config.Config).Resolve(s)
}

// hideSecrets moves the credentials that are written out in an entry to .env or the keychain.
func (h *Home) hideSecrets(server string, entry *document.Node) (*document.Node, []string) {
	// What a variable stands for is not in the entry, and so must match nothing in it.
	const placeholder = "\ufdd0"
	found := resolve(launchOf(entry, func(value string) string {
		return mapParts(value, same, func(_, _, _ string) string { return placeholder })
	})).Secrets
	// Of "Bearer abc" and "abc" the second is the secret. Otherwise the whole is.
	secrets := slices.DeleteFunc(slices.Clone(found), func(secret string) bool {
		_, token, _ := strings.Cut(secret, " ")
		return slices.Contains(found, token)
	})
	slices.SortStableFunc(secrets, func(a, b string) int { return len(b) - len(a) })

	names := map[string]string{}
	hidden := entry.MapText(func(path []string, value string) string {
		if !slices.Contains([]string{"command", "args", "env", "url", "headers", "oauth", "client_cert"}, path[0]) {
			return value
		}
		variable := func(secret string) string {
			if names[secret] == "" {
				names[secret] = h.keepSecret(variableFor(server, path), secret)
			}
			return names[secret]
		}
		return mapParts(value, func(text string) string { return replaceSecrets(text, secrets, variable) },
			func(whole, name, fallback string) string {
				own := resolve(config.Server{Env: map[string]string{name: fallback, path[len(path)-1]: fallback}}).Secrets
				if len(own) == 0 || strings.Contains(fallback, "$") {
					return whole
				}
				return "${" + name + ":-${" + variable(fallback) + "}}"
			})
	})
	return hidden, slices.Sorted(maps.Values(names))
}

// replaceSecrets returns text, escaped, with a reference in place of each secret.
func replaceSecrets(text string, secrets []string, variable func(secret string) string) string {
	for _, secret := range secrets {
		at := strings.Index(text, secret)
		if at < 0 {
			continue
		}
		// A password such as "postgres" is the scheme and the user's name too.
		if inURL := strings.Index(text, ":"+secret+"@"); inURL >= 0 {
			at = inURL + 1
			others := slices.DeleteFunc(slices.Clone(secrets), func(s string) bool { return s == secret })
			return replaceSecrets(text[:at], others, variable) + "${" + variable(secret) + "}" + replaceSecrets(text[at+len(secret):], secrets, variable)
		}
		// A dollar before the reference would read as an escape, so it is stored with the secret.
		before := strings.TrimRight(text[:at], "$")
		end := at + len(secret)
		return replaceSecrets(before, secrets, variable) + "${" + variable(text[len(before):end]) + "}" + replaceSecrets(text[end:], secrets, variable)
	}
	return editors.Escape(text)
}

func variableFor(server string, path []string) string {
	switch key := path[len(path)-1]; {
	case strings.EqualFold(key, "Authorization"):
		return TokenVariable(server)
	case len(path) == 1:
		return editors.VariableName("MCP", server, "SECRET")
	default:
		return editors.VariableName("MCP", server, key)
	}
}
