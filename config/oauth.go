package config

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"
)

// A Flow is a way to get an OAuth token.
type Flow string

// The OAuth flows.
const (
	BrowserFlow           Flow = ""
	DeviceFlow            Flow = "device"
	ClientCredentialsFlow Flow = "client_credentials"
)

// OAuth says how to log in. The zero value discovers everything.
type OAuth struct {
	Flow                   Flow
	ClientID, ClientSecret string
	// Scope is a list separated by spaces. Empty means what the server asks for.
	Scope string
	// ClientName is shown on the consent page. Empty means "hermes-mcp".
	ClientName string
	// ClientMetadataURL is our client ID where metadata documents are supported,
	// unless NoMetadataDocument is set.
	ClientMetadataURL  string
	NoMetadataDocument bool
	// RedirectURI replaces http://RedirectHost:RedirectPort/callback. An empty
	// host means 127.0.0.1, or localhost where that is refused, and a zero port
	// the registered one, or any.
	RedirectURI  string
	RedirectHost string
	RedirectPort int
	// TokenEndpointAuthMethod is chosen from the server's metadata when empty.
	TokenEndpointAuthMethod string
	// ApplicationType is sent when registering. Empty means "native".
	ApplicationType string
	// UserAgent is sent with token requests.
	UserAgent string
	// Timeout is how long a person has to log in. Zero means 300s.
	Timeout time.Duration

	// The other fields are for providers that depart from the specification. The
	// well-known ones need none of them.

	// Issuer is accepted in the issuer's metadata and in the redirect, whichever
	// issuer the server names, and the redirect may leave it out. In its path,
	// {tenantid} stands for any one segment.
	Issuer string `json:",omitzero"`
	// MetadataURL is where the issuer's metadata is, in place of the well-known URLs.
	MetadataURL string `json:",omitzero"`
	// AuthorizationURL and TokenURL replace the endpoints in the metadata. With
	// both and a ClientID, no metadata is needed.
	AuthorizationURL, TokenURL string `json:",omitzero"`
	// RegistrationURL replaces the endpoint that registers clients. With those two, it
	// also makes metadata needless.
	RegistrationURL string `json:",omitzero"`
	// AuthorizeParams are added to the authorization request. They are encoded
	// as a URL's query is: "access_type=offline&prompt=consent".
	AuthorizeParams string `json:",omitzero"`
	// Resource is what tokens are asked for. Empty means the server's URL, or the
	// parent of it that its metadata names.
	Resource string `json:",omitzero"`
	// SendResource is No for an issuer that refuses the resource parameter.
	SendResource Switch `json:",omitzero"`
	// AssumePKCE is Yes for an issuer that does S256 and does not say so.
	AssumePKCE Switch `json:",omitzero"`
	// TrustResourceMetadata accepts metadata that describes another resource.
	// Tokens are still asked for this server, and not for that resource.
	TrustResourceMetadata bool `json:",omitzero"`
}

func (o *OAuth) readAuthorizeParams(v value) error {
	params := url.Values{}
	err := v.pairs(func(name, text string, _ value) { params.Set(name, text) })
	o.AuthorizeParams = params.Encode()
	return err
}

func (o *OAuth) readResource(v value) error {
	var given string
	if err := text(&given).read(v); err != nil {
		return err
	}
	if on, ok := parseBool(given); ok {
		o.SendResource = switchOf(on)
	} else {
		o.Resource = given
	}
	return nil
}

func (o *OAuth) validate() error {
	switch {
	case !slices.Contains([]Flow{BrowserFlow, DeviceFlow, ClientCredentialsFlow}, o.Flow):
		return fmt.Errorf("unknown oauth.flow %q", o.Flow)
	case o.Flow == ClientCredentialsFlow && o.ClientID == "":
		return errors.New("the client_credentials flow needs oauth.client_id")
	case o.RedirectPort < 0 || o.RedirectPort > maxPort:
		return fmt.Errorf("oauth.redirect_port is outside 0 to %d", maxPort)
	case !slices.Contains([]string{"", "none", "client_secret_post", "client_secret_basic"}, o.TokenEndpointAuthMethod):
		return errors.New("oauth.token_endpoint_auth_method must be none, client_secret_post or client_secret_basic")
	case o.ClientMetadataURL != "" && !o.NoMetadataDocument && !isDocumentURL(o.ClientMetadataURL):
		return errors.New("oauth.client_metadata_url must be an https URL with a path")
	case o.RedirectURI != "" && !isRedirectURI(o.RedirectURI):
		return errors.New("oauth.redirect_uri must be a whole URI with no fragment, such as http://127.0.0.1:8080/callback")
	case o.RedirectHost != "" && !isHost(o.RedirectHost):
		return errors.New("oauth.redirect_host must be a name or an address, with no scheme or port")
	case strings.ContainsFunc(o.UserAgent, unicode.IsControl):
		return errors.New("oauth.user_agent holds a line break or a control character")
	case o.Resource != "" && !isResource(o.Resource):
		return errors.New("oauth.resource must be false, or a whole URI with no fragment")
	}
	for _, u := range [][2]string{
		{"issuer", o.Issuer}, {"metadata_url", o.MetadataURL}, {"authorization_url", o.AuthorizationURL}, {"token_url", o.TokenURL},
		{"registration_url", o.RegistrationURL},
	} {
		if err := checkURL(u[1]); u[1] != "" && err != nil {
			return fmt.Errorf("oauth.%s: %w", u[0], err)
		}
	}
	return checkAuthorizeParams(o.AuthorizeParams)
}

// checkAuthorizeParams refuses the parameters on which a login's safety rests, and
// those that must be the same in its other requests.
func checkAuthorizeParams(query string) error {
	params, err := url.ParseQuery(query)
	if err != nil {
		return errors.New("oauth.authorize_params is not encoded as a URL's query")
	}
	for _, name := range []string{"client_id", "redirect_uri", "resource", "scope"} {
		if params.Has(name) {
			return fmt.Errorf("oauth.authorize_params cannot set %s; use oauth.%[1]s", name)
		}
	}
	for _, name := range []string{"state", "response_type", "code_challenge", "code_challenge_method"} {
		if params.Has(name) {
			return fmt.Errorf("oauth.authorize_params cannot set %s, which the login chooses", name)
		}
	}
	return nil
}

func isResource(raw string) bool {
	u, err := url.Parse(raw)
	return err == nil && u.IsAbs() && !strings.Contains(raw, "#")
}

func isDocumentURL(raw string) bool {
	u, err := url.Parse(raw)
	return err == nil && u.Scheme == "https" && u.Host != "" && strings.Trim(u.Path, "/") != ""
}

// isRedirectURI takes any scheme, since the redirect can be pasted.
func isRedirectURI(raw string) bool {
	u, err := url.Parse(raw)
	return err == nil && u.IsAbs() && u.Opaque == "" && !strings.Contains(raw, "#")
}

func isHost(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil || !strings.ContainsAny(host, ":/?#@[] ")
}
