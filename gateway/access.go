package gateway

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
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
	// id tells tokens apart where a secret may not go.
	id string
}

// access decides whose HTTP requests are served. It knows the tokens of every profile,
// as profiles come, change and go.
type access struct {
	sys          *actors.System
	opts         *Options
	firstProfile string // which opts.Tokens and opts.NoAuth open
	tokens       atomic.Pointer[tokenTable]
}

// A tokenTable has the tokens of some configs. They are looked up by digest, so the
// time that a lookup takes says nothing about any of them.
type tokenTable struct {
	views   []*actors.View
	configs []*config.Config
	entries map[digest]tokenEntry
}

type tokenEntry struct {
	principal
	index int // of the profile, in views and configs
	// ambiguous marks a token of two profiles, which opens neither.
	ambiguous bool
}

func (a *access) find(token string) (principal, bool) {
	var buf [128]byte
	secret := sha256.Sum256(append(buf[:0], token...))
	known := a.tokens.Load()
	if known != nil {
		if h, ok := known.entries[secret]; ok && !h.ambiguous && known.views[h.index].Config() == known.configs[h.index] {
			return h.principal, true
		}
	}
	h, ok := a.load().entries[secret]
	return h.principal, ok && !h.ambiguous
}

func (a *access) load() *tokenTable {
	loaded := &tokenTable{entries: map[digest]tokenEntry{}}
	for _, profile := range a.sys.Profiles() {
		view := a.sys.Profile(profile)
		cfg := view.Config()
		if cfg == nil {
			continue
		}
		tokens := cfg.Gateway.Tokens
		if profile == a.firstProfile {
			tokens = slices.Concat(a.opts.Tokens, tokens)
		}
		for _, t := range tokens {
			if t.Secret == "" {
				continue
			}
			secret := sha256.Sum256([]byte(t.Secret))
			id := sha256.Sum256(secret[:])
			other, taken := loaded.entries[secret]
			loaded.entries[secret] = tokenEntry{
				principal: principal{profile: profile, name: t.Name, secret: secret, id: "token-" + hex.EncodeToString(id[:8])},
				index:     len(loaded.views),
				ambiguous: taken && (other.ambiguous || other.profile != profile),
			}
		}
		loaded.views, loaded.configs = append(loaded.views, view), append(loaded.configs, cfg)
	}
	a.tokens.Store(loaded)
	return loaded
}

// authenticate returns who makes an HTTP request.
func (a *access) authenticate(r *http.Request) (principal, bool) {
	if token := bearerToken(r); token != "" {
		if p, ok := a.find(token); ok {
			return p, true
		}
	}
	return principal{profile: a.firstProfile}, a.opts.NoAuth
}

func bearerToken(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

// forbiddenHeader names the header that shows a request to come from some web page, by
// DNS rebinding or from another origin. It returns "" if none does.
func (a *access) forbiddenHeader(r *http.Request) string {
	if !a.allowed(r, r.Host) {
		return "Host"
	}
	for _, origin := range r.Header["Origin"] {
		if u, err := url.Parse(origin); err != nil || !a.allowed(r, u.Host) {
			return "Origin"
		}
	}
	return ""
}

func (a *access) allowed(r *http.Request, authority string) bool {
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
	return host != "" && slices.ContainsFunc(a.opts.AllowedHosts, func(name string) bool {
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

// isAdmin reports whether a request bears the admin token. One that a client also
// holds is no admin token.
func (a *access) isAdmin(r *http.Request) bool {
	token := bearerToken(r)
	got, want := sha256.Sum256([]byte(token)), sha256.Sum256([]byte(a.opts.AdminToken))
	if subtle.ConstantTimeCompare(got[:], want[:]) == 0 {
		return false
	}
	_, shared := a.find(token)
	return !shared
}
