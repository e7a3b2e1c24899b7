package gateway

import (
	"crypto/sha256"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
)

// A principal is the holder of one token.
type principal struct {
	profile, name string
	// secret is the token's digest, so that a changed token is a new principal.
	secret digest
}

// A keyring knows the tokens of every profile, as profiles come, change and go.
type keyring struct {
	sys   *actors.System
	first string         // the first profile
	given []config.Token // which these open too
	keys  atomic.Pointer[keys]
}

// keys are the tokens of some configs. They are looked up by digest, so the time
// that a lookup takes says nothing about any of them.
type keys struct {
	views   []*actors.View
	configs []*config.Config
	holders map[digest]holder
}

type holder struct {
	principal
	index int // of the profile, in views and configs
	// contested marks a token of two profiles, which opens neither.
	contested bool
}

func (k *keyring) find(token string) (principal, bool) {
	var buf [128]byte
	secret := sha256.Sum256(append(buf[:0], token...))
	known := k.keys.Load()
	if known != nil {
		if h, ok := known.holders[secret]; ok && !h.contested && known.views[h.index].Config() == known.configs[h.index] {
			return h.principal, true
		}
	}
	h, ok := k.load().holders[secret]
	return h.principal, ok && !h.contested
}

func (k *keyring) load() *keys {
	loaded := &keys{holders: map[digest]holder{}}
	for _, profile := range k.sys.Profiles() {
		view := k.sys.Profile(profile)
		cfg := view.Config()
		if cfg == nil {
			continue
		}
		tokens := cfg.Gateway.Tokens
		if profile == k.first {
			tokens = slices.Concat(k.given, tokens)
		}
		for _, t := range tokens {
			if t.Secret == "" {
				continue
			}
			secret := sha256.Sum256([]byte(t.Secret))
			other, taken := loaded.holders[secret]
			loaded.holders[secret] = holder{
				principal: principal{profile: profile, name: t.Name, secret: secret},
				index:     len(loaded.views),
				contested: taken && (other.contested || other.profile != profile),
			}
		}
		loaded.views, loaded.configs = append(loaded.views, view), append(loaded.configs, cfg)
	}
	k.keys.Store(loaded)
	return loaded
}

// authenticate returns who makes an HTTP request.
func (g *Gateway) authenticate(r *http.Request) (principal, bool) {
	if token := bearerToken(r); token != "" {
		if p, ok := g.keys.find(token); ok {
			return p, true
		}
	}
	return principal{profile: g.keys.first}, g.opts.NoAuth
}

func bearerToken(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

// foreign names the header that shows a request to come from some web page, by
// DNS rebinding or from another origin. It returns "" if none does.
func (g *Gateway) foreign(r *http.Request) string {
	if !g.allowed(r, r.Host) {
		return "Host"
	}
	for _, origin := range r.Header["Origin"] {
		if u, err := url.Parse(origin); err != nil || !g.allowed(r, u.Host) {
			return "Origin"
		}
	}
	return ""
}

func (g *Gateway) allowed(r *http.Request, authority string) bool {
	host := hostname(authority)
	if host == "127.0.0.1" || strings.EqualFold(host, "localhost") {
		return true
	}
	if addr, err := netip.ParseAddr(host); err == nil {
		local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
		if addr.IsLoopback() || local != nil && local.AddrPort().Addr().Unmap() == addr.Unmap() {
			return true
		}
	}
	return host != "" && slices.ContainsFunc(g.opts.AllowedHosts, func(name string) bool {
		return strings.EqualFold(hostname(name), host)
	})
}

// hostname drops the port, brackets and final dot of an authority.
func hostname(authority string) string {
	if strings.Contains(authority, ":") {
		if host, _, err := net.SplitHostPort(authority); err == nil {
			authority = host
		}
	}
	return strings.TrimSuffix(strings.Trim(authority, "[]"), ".")
}
