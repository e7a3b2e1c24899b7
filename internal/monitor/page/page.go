// Package page serves the status page, and the JSON that it reads.
//
// The page itself holds no data. Its script asks for the admin token and sends it
// in a header, so there is no cookie for another site to ride on.
package page

import (
	"bytes"
	"embed"
	"net/http"
	"strings"
)

//go:embed assets
var assets embed.FS

// policy allows our own files and nothing inline. Trusted Types make it an error
// to put a string where it would be parsed as markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Options are what the page shows, and to whom.
type Options struct {
	Source Source
	// Admin reports whether a request bears the admin token.
	Admin func(*http.Request) bool
	// Redeem, if not nil, signs in by a link in place of the form. It returns the token if the
	// request bears the link's code.
	Redeem func(*http.Request) (token string, ok bool)
	// Metrics, if not nil, is served at /metrics, behind the same token.
	Metrics http.Handler
}

type page struct {
	Options
	recent calls
}

// New returns the handler. Host and Origin are for the caller to check.
func New(opts Options) http.Handler {
	p, sameOrigin := &page{Options: opts}, http.NewCrossOriginProtection().Handler
	tools := func(a Answer) Tools { return a.Tools }
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", p.index)
	mux.Handle("GET /assets/{file}", http.FileServerFS(assets))
	mux.Handle("GET /api/tree", p.guard(query(p, ForTree, func(a Answer) *Tree { return a.Tree })))
	mux.Handle("GET /api/server", p.guard(query(p, ForServer, func(a Answer) *Detail { return a.Detail })))
	mux.Handle("GET /api/tools", p.guard(query(p, ForTools, tools)))
	mux.Handle("GET /api/search", p.guard(query(p, ForSearch, tools)))
	mux.Handle("GET /api/calls", p.guard(p.calls))
	mux.Handle("POST /api/restart", sameOrigin(p.guard(p.restart)))
	if opts.Metrics != nil {
		mux.Handle("GET /metrics", p.guard(opts.Metrics.ServeHTTP))
	}
	if opts.Redeem != nil {
		mux.Handle("POST /api/sign-in", sameOrigin(http.HandlerFunc(p.signIn)))
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", policy)
		h.Set("Cross-Origin-Opener-Policy", "same-origin")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	})
}

// Serves reports whether a path is one of the handler's.
func Serves(path string) bool {
	return path == "/" || path == "/metrics" || strings.HasPrefix(path, "/api/") || strings.HasPrefix(path, "/assets/")
}

const challenge = `Bearer realm="hermes-mcp admin"`

// index is also the sign-in form, and so the body of its own 401.
func (p *page) index(w http.ResponseWriter, r *http.Request) {
	html, _ := assets.ReadFile("assets/index.html") // it is embedded
	if p.Redeem != nil {
		html = bytes.Replace(html, []byte(`data-sign-in="token"`), []byte(`data-sign-in="link"`), 1)
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	if !p.Admin(r) {
		w.Header().Set("WWW-Authenticate", challenge)
		w.WriteHeader(http.StatusUnauthorized)
	}
	_, _ = w.Write(html)
}

func (p *page) guard(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if p.Admin(r) {
			next(w, r)
			return
		}
		refuse(w, "the admin token is needed, as a bearer token; a client's token does not open this")
	}
}

func refuse(w http.ResponseWriter, why string) {
	w.Header().Set("WWW-Authenticate", challenge)
	http.Error(w, why, http.StatusUnauthorized)
}
