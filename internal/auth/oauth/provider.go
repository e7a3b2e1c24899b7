package oauth

import (
	"net/url"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
)

// A provider is the ways in which an issuer is known to depart from the
// specification. Each field is the default of a key in the entry.
type provider struct {
	// issuer is another name that its metadata may give it.
	issuer string
	// omitsIss is set if it promises iss in the redirect, and leaves it out.
	omitsIss bool
	// omitsPKCE is set if it does S256, and does not list it.
	omitsPKCE       bool
	refusesResource bool
	// needsOfflineScope is set if it gives a refresh token only for offline_access.
	needsOfflineScope bool
	authorizeParams   url.Values
	redirectHost      string
}

// cognitoHost takes a region and nothing else: anyone can name a bucket under amazonaws.com.
var cognitoHost = lazy.Regexp(`^cognito-idp\.[a-z]{2}(-[a-z]+)+-\d\.amazonaws\.com$`)

// providerAt returns what is known of the issuer at a URL. That must be where its
// metadata was found, and not a name that the metadata claims.
func providerAt(location string) provider {
	u, err := url.Parse(location)
	if err != nil {
		return provider{}
	}
	switch host := strings.ToLower(u.Hostname()); {
	case host == "accounts.google.com":
		return provider{authorizeParams: url.Values{"access_type": {"offline"}, "prompt": {"consent"}}}
	case host == "auth.atlassian.com", host == "www.strava.com":
		return provider{issuer: "https://" + host}
	case host == "mcp.atlassian.com":
		return provider{issuer: "https://cf.mcp.atlassian.com"}
	case host == "api.figma.com":
		return provider{omitsIss: true}
	case host == "login.microsoftonline.com":
		return provider{issuer: "https://" + host + "/" + anyTenant + "/v2.0", omitsPKCE: true, refusesResource: true, needsOfflineScope: true}
	case cognitoHost().MatchString(host):
		return provider{omitsPKCE: true}
	case host == "mcp.slack.com", host == "slack.com":
		return provider{issuer: "https://slack.com", redirectHost: "localhost"}
	}
	return provider{}
}
