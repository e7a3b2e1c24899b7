package oauth

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/auth/httpclient"
	"github.com/hermes-mcp/hermes-mcp/internal/auth/oauth/tokenstore"
)

// maxScopeBytes keeps a server that asks for ever more from filling a file.
const maxScopeBytes = 8 << 10

// challengeOf reports whether resp asks for a token, or for one with more scope.
func challengeOf(resp *http.Response) (tokenstore.Challenge, bool) {
	if resp.StatusCode != http.StatusUnauthorized && resp.StatusCode != http.StatusForbidden {
		return tokenstore.Challenge{}, false
	}
	var c tokenstore.Challenge
	var lacksScope bool
	for _, header := range resp.Header.Values("WWW-Authenticate") {
		// A header that cannot be parsed leaves the well-known URLs to go by.
		challenges, _ := oauthex.ParseWWWAuthenticate([]string{header})
		for _, challenge := range challenges {
			if challenge.Scheme == "bearer" {
				c.Metadata = cmp.Or(c.Metadata, challenge.Params["resource_metadata"])
				c.Scope = union(c.Scope, challenge.Params["scope"])
				lacksScope = lacksScope || challenge.Params["error"] == "insufficient_scope"
			}
		}
	}
	if lacksScope {
		c.StepUp, c.Scope = c.Scope, ""
	}
	return c, lacksScope || resp.StatusCode == http.StatusUnauthorized
}

// mergeChallenges returns what is known once c has followed old.
func mergeChallenges(old, c tokenstore.Challenge) tokenstore.Challenge {
	return tokenstore.Challenge{
		Metadata: cmp.Or(c.Metadata, old.Metadata),
		Scope:    cmp.Or(c.Scope, old.Scope),
		StepUp:   union(old.StepUp, c.StepUp),
	}
}

// saveChallenge keeps a challenge for the next login, whose own probe may not
// get it: some servers challenge only certain methods.
func (a *Account) saveChallenge(c tokenstore.Challenge) {
	if a.redactor().Contains(c.Metadata + " " + c.Scope + " " + c.StepUp) {
		return
	}
	a.challengeMu.Lock()
	defer a.challengeMu.Unlock()
	old := a.store.Challenge()
	c = mergeChallenges(old, c)
	if c != old {
		if err := a.store.Remember(c); err != nil {
			a.log.Debug().Err(err).Msg("cannot remember the scope that the server asks for")
		}
	}
}

// union joins lists of scopes, in order and without repeats.
func union(lists ...string) string {
	var scopes []string
	size := 0
	for _, list := range lists {
		for scope := range strings.FieldsSeq(list) {
			if size+len(scope) < maxScopeBytes && !slices.Contains(scopes, scope) {
				scopes = append(scopes, scope)
				size += len(scope) + 1
			}
		}
	}
	return strings.Join(scopes, " ")
}

// probe asks the server for its challenge, with a request that has no effect and
// opens no session.
func (a *Account) probe(ctx context.Context, client *http.Client) (c tokenstore.Challenge, challenged bool, err error) {
	methods := []string{http.MethodPost, http.MethodGet}
	if a.server.Kind() == config.SSE {
		slices.Reverse(methods)
	}
	target := *a.url
	target.User = nil
	for _, method := range methods {
		body := ""
		if method == http.MethodPost {
			body = `{"jsonrpc":"2.0","id":0,"method":"tools/list"}`
		}
		req, err := http.NewRequestWithContext(ctx, method, target.String(), strings.NewReader(body))
		if err != nil {
			return c, false, httpclient.WithoutURL(err)
		}
		req.Header.Set("Accept", "application/json, text/event-stream")
		req.Header.Set("Content-Type", "application/json")
		resp, err := client.Do(req)
		if err != nil {
			return c, false, fmt.Errorf("reaching the server: %w", httpclient.WithRequest(err))
		}
		resp.Body.Close()
		if c, ok := challengeOf(resp); ok {
			return c, true, nil
		}
		if resp.StatusCode != http.StatusNotFound && resp.StatusCode != http.StatusMethodNotAllowed {
			break
		}
	}
	return c, false, nil
}
