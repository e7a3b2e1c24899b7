package oauthtest

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/oauth2"
)

func (s *Server) metadata(w http.ResponseWriter, r *http.Request) {
	issuer := "http://" + r.Host
	metadata := map[string]any{
		"issuer":                           issuer,
		"authorization_endpoint":           issuer + "/authorize",
		"token_endpoint":                   issuer + "/token",
		"registration_endpoint":            issuer + "/register",
		"device_authorization_endpoint":    issuer + "/device",
		"response_types_supported":         []string{"code"},
		"code_challenge_methods_supported": []string{"S256"},

		"client_id_metadata_document_supported":          true,
		"authorization_response_iss_parameter_supported": true,
	}
	if s.opts.Metadata != nil {
		s.opts.Metadata(metadata)
	}
	reply(w, http.StatusOK, metadata)
}

func (s *Server) register(w http.ResponseWriter, r *http.Request) {
	var want struct {
		Redirects       []string `json:"redirect_uris"`
		Grants          []string `json:"grant_types"`
		ApplicationType string   `json:"application_type"`
	}
	if json.NewDecoder(r.Body).Decode(&want) != nil || want.ApplicationType == "" {
		fail(w, http.StatusBadRequest, "invalid_client_metadata", "")
		return
	}
	s.counts.Registrations++
	id := "client-" + rand.Text()
	s.clients[id] = client{redirects: want.Redirects}
	reply(w, http.StatusCreated, map[string]any{"client_id": id, "redirect_uris": want.Redirects, "grant_types": want.Grants})
}

// client takes any https ID for a metadata document, without fetching it.
func (s *Server) client(id string) (client, bool) {
	c, ok := s.clients[id]
	return c, ok || strings.HasPrefix(id, "https://")
}

func (s *Server) authorize(w http.ResponseWriter, r *http.Request) {
	q := r.URL.Query()
	g := &grant{
		client: q.Get("client_id"), resource: q.Get("resource"), scope: q.Get("scope"),
		redirect: q.Get("redirect_uri"), challenge: q.Get("code_challenge"),
	}
	c, known := s.client(g.client)
	switch {
	case !known || c.redirects != nil && !slices.Contains(c.redirects, g.redirect):
		http.Error(w, "unknown client or redirect URI", http.StatusBadRequest)
	case q.Get("code_challenge_method") != "S256" || g.resource == "" && !s.opts.NoResource:
		http.Error(w, "PKCE and a resource are required", http.StatusBadRequest)
	case s.opts.Consent && r.Method == http.MethodGet:
		fmt.Fprint(w, `<!doctype html><title>Consent</title><form method="post"><button id="approve">Approve</button></form>`)
	default:
		code := s.mint()
		s.codes[code] = g
		answer := url.Values{"code": {code}, "state": {q.Get("state")}, "iss": {"http://" + r.Host}}
		http.Redirect(w, r, g.redirect+"?"+answer.Encode(), http.StatusSeeOther)
	}
}

// authenticate returns the ID of the client that a request proves to be.
func (s *Server) authenticate(w http.ResponseWriter, r *http.Request) (id string, ok bool) {
	id, secret, basic := r.BasicAuth()
	if !basic {
		id, secret = r.FormValue("client_id"), r.FormValue("client_secret")
	}
	if c, known := s.client(id); !known || c.secret != secret || s.opts.BasicOnly && !basic {
		fail(w, http.StatusUnauthorized, "invalid_client", "wrong: "+secret)
		return "", false
	}
	return id, true
}

func (s *Server) device(w http.ResponseWriter, r *http.Request) {
	id, ok := s.authenticate(w, r)
	if !ok {
		return
	}
	code, user, page := s.mint(), rand.Text()[:8], "http://"+r.Host+"/activate"
	s.codes[code] = &grant{client: id, resource: r.FormValue("resource"), scope: r.FormValue("scope"), pending: user}
	reply(w, http.StatusOK, map[string]any{
		"device_code": code, "user_code": user, "expires_in": 600, "interval": 1,
		"verification_uri": page, "verification_uri_complete": page + "?user_code=" + user,
	})
}

func (s *Server) activate(_ http.ResponseWriter, r *http.Request) {
	for _, g := range s.codes {
		if g.pending == r.FormValue("user_code") {
			g.pending = ""
		}
	}
}

func (s *Server) token(w http.ResponseWriter, r *http.Request) {
	id, ok := s.authenticate(w, r)
	if !ok {
		return
	}
	kind := r.FormValue("grant_type")
	g := s.redeem(r, kind, id)
	switch {
	case g == nil || g.revoked || g.client != id:
		fail(w, http.StatusBadRequest, "invalid_grant", "unknown: "+r.FormValue("refresh_token")+r.FormValue("code"))
	case g.pending != "":
		fail(w, http.StatusBadRequest, "authorization_pending", "")
	case g.resource == "" && !s.opts.NoResource || g.resource != r.FormValue("resource"):
		fail(w, http.StatusBadRequest, "invalid_request", "wrong resource")
	default:
		s.issue(w, g, kind)
	}
}

// redeem returns the grant that a token request is for, or nil.
func (s *Server) redeem(r *http.Request, kind, id string) *grant {
	switch kind {
	case "authorization_code":
		g := s.codes[r.FormValue("code")]
		delete(s.codes, r.FormValue("code"))
		if g != nil && g.redirect == r.FormValue("redirect_uri") && g.challenge == oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) {
			return g
		}
	case "refresh_token":
		g := s.refresh[r.FormValue("refresh_token")]
		if g != nil && g.current != r.FormValue("refresh_token") {
			s.counts.Reuses++
			g.revoked = true
		}
		return g
	case "urn:ietf:params:oauth:grant-type:device_code":
		return s.codes[r.FormValue("device_code")]
	case "client_credentials":
		if s.clients[id].secret != "" {
			return &grant{client: id, resource: r.FormValue("resource"), scope: r.FormValue("scope")}
		}
	}
	return nil
}

func (s *Server) issue(w http.ResponseWriter, g *grant, kind string) {
	token := s.mint()
	s.access[token] = access{g, time.Now().Add(s.opts.Lifetime)}
	answer := map[string]any{"access_token": token, "token_type": "bearer", "expires_in": int(s.opts.Lifetime.Seconds())}
	if kind == "refresh_token" {
		s.counts.Refreshes++
	} else {
		s.counts.Logins++
		answer["scope"] = g.scope
	}
	if !s.opts.NoRefresh && kind != "client_credentials" && (g.current == "" || !s.opts.NoRotation) {
		g.current = s.mint()
		s.refresh[g.current] = g
		answer["refresh_token"] = g.current
	}
	reply(w, http.StatusOK, answer)
}
