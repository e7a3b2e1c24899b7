package tokenstore

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/util/store"
)

// Why [Store.Read] has no login to return.
var (
	ErrNone      = errors.New("no login is stored")
	ErrElsewhere = errors.New("the login stored under this name is for another URL")
)

const (
	bindingVersion = 1
	// reserveBytes is room for a token file with several large JWTs.
	reserveBytes = 64 << 10
)

// A Login is a token, and all that it takes to refresh it.
type Login struct {
	Token
	Binding
	// Unbound marks a login made by Hermes, which may be for any URL. Its Binding
	// holds what Hermes recorded.
	Unbound bool
}

// A Token is what a token endpoint gave us.
type Token struct {
	Access, Refresh, Scope string
	// Expiry and Lifetime are zero when the server did not say.
	Expiry   time.Time
	Lifetime time.Duration
}

// A Binding says whom a token is from, and what it is for.
type Binding struct {
	Issuer        string `json:"issuer"`
	TokenEndpoint string `json:"token_endpoint"`
	Resource      string `json:"resource"`
	Client        Client `json:"client"`
}

// A Client is who we are to an authorization server.
type Client struct {
	ID         string `json:"client_id"`
	Secret     string `json:"client_secret,omitempty"`
	AuthMethod string `json:"token_endpoint_auth_method,omitempty"`
}

type bindingRecord struct {
	Version int    `json:"version"`
	Name    string `json:"name"`
	Server  string `json:"server"`
	Binding
}

type tokenRecord struct {
	Access    string         `json:"access_token"`
	Type      string         `json:"token_type"`
	Refresh   string         `json:"refresh_token,omitempty"`
	Scope     string         `json:"scope,omitempty"`
	ExpiresIn json.Number    `json:"expires_in,omitempty"`
	ExpiresAt *float64       `json:"expires_at,omitempty"`
	Issuer    string         `json:"hermes_issuer,omitempty"`
	Binding   *bindingRecord `json:"hermes_mcp,omitempty"`
}

// Read returns the stored login. Besides the errors above and the file system's,
// it fails with a [*store.DamagedError] or a [*store.VersionError].
func (s *Store) Read() (*Login, error) {
	files := s.locate()
	var record tokenRecord
	if err := files.decode(tokenFile, &record); errors.Is(err, fs.ErrNotExist) {
		return nil, ErrNone
	} else if err != nil {
		return nil, err
	}
	if record.Access == "" {
		return nil, ErrNone
	}
	login := &Login{Token: files.token(&record)}

	binding, from := record.Binding, tokenFile
	if binding == nil {
		login.Binding = files.hermesBinding(&record)
		binding, from = &bindingRecord{}, bindingFile
		// Another issuer or client means that Hermes has logged in anew since, and
		// has not merely refreshed.
		if files.decode(bindingFile, binding) != nil ||
			login.Issuer != "" && !SameIssuer(login.Issuer, binding.Issuer) ||
			login.Client.ID != "" && login.Client.ID != binding.Client.ID {
			login.Unbound = true
			return login, nil
		}
	}
	if binding.Version > bindingVersion {
		return nil, &store.VersionError{Path: files.path(from), Found: binding.Version, Known: bindingVersion}
	}
	if binding.Server != s.server {
		return nil, ErrElsewhere
	}
	login.Binding = binding.Binding
	return login, nil
}

// SameIssuer compares issuers exactly but for a final slash, which Hermes adds
// to a bare origin and which servers are careless about.
func SameIssuer(a, b string) bool {
	return strings.TrimSuffix(a, "/") == strings.TrimSuffix(b, "/")
}

func (p location) token(r *tokenRecord) Token {
	t := Token{Access: r.Access, Refresh: r.Refresh, Scope: r.Scope}
	seconds, err := r.ExpiresIn.Float64()
	if err == nil {
		t.Lifetime = time.Duration(max(0, min(seconds, 1e9)) * float64(time.Second))
	}
	if r.ExpiresAt != nil {
		t.Expiry = time.UnixMilli(int64(max(0, min(*r.ExpiresAt, 1e12)) * 1000))
	} else if err == nil && p.base != "" {
		// An early Hermes saved only the lifetime.
		if info, err := os.Stat(p.path(tokenFile)); err == nil {
			t.Expiry = info.ModTime().Add(t.Lifetime)
		}
	}
	return t
}

// hermesBinding returns what Hermes's own files say of a token.
func (p location) hermesBinding(r *tokenRecord) Binding {
	var meta struct {
		Issuer string `json:"issuer"`
	}
	var b Binding
	// What a missing or damaged file would have said stays unknown.
	_ = p.decode(metadataFile, &meta)
	_ = p.decode(clientFile, &b.Client)
	b.Issuer = cmp.Or(r.Issuer, meta.Issuer)
	return b
}

// Save replaces the login in one atomic write, and keeps the fields of the file
// that we do not know.
func (s *Store) Save(l *Login) error {
	record := tokenRecord{
		Access: l.Access, Type: "Bearer", Refresh: l.Refresh, Scope: l.Scope,
		Issuer: l.Issuer, Binding: s.bindingRecord(l.Binding),
	}
	if !l.Expiry.IsZero() {
		record.ExpiresAt = new(float64(l.Expiry.UnixMilli()) / 1000)
		record.ExpiresIn = json.Number(strconv.Itoa(int(l.Lifetime.Seconds())))
	}
	files := s.locate()
	if err := files.remove(reserveFile); err != nil {
		return err
	}
	return files.merge(tokenFile, record, "refresh_token", "scope", "expires_in", "expires_at", "hermes_issuer")
}

// Bind records whom the login belongs to, without touching its tokens.
func (s *Store) Bind(b Binding) error {
	files := s.locate()
	if err := files.checkVersion(bindingFile); err != nil {
		return err
	}
	return files.encode(bindingFile, s.bindingRecord(b))
}

// checkVersion fails if a file of our own is in a later format, and must be left alone.
func (p location) checkVersion(f file) error {
	var record struct {
		Version int `json:"version"`
	}
	if p.decode(f, &record) == nil && record.Version > bindingVersion {
		return &store.VersionError{Path: p.path(f), Found: record.Version, Known: bindingVersion}
	}
	return nil
}

func (s *Store) bindingRecord(b Binding) *bindingRecord {
	return &bindingRecord{Version: bindingVersion, Name: s.name, Server: s.server, Binding: b}
}

// Reserve takes the disk space for the next Save, so that a refresh token is not
// spent when its successor could not be kept. Save gives the space back, and so
// does release.
func (s *Store) Reserve() (release func(), err error) {
	if s.stem == "" {
		return func() {}, nil
	}
	files := s.locate()
	// One that is left behind is only overwritten by the next.
	release = func() { _ = files.remove(reserveFile) }
	return release, store.WriteCache(files.path(reserveFile), make([]byte, reserveBytes))
}
