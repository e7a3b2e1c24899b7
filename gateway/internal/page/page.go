// Package page serves the status page, and the JSON that it reads.
//
// The page itself holds no data. Its script asks for the admin token and sends it
// in a header, so there is no cookie for another site to ride on.
package page

import (
	"context"
	"embed"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
)

//go:embed assets
var assets embed.FS

// policy allows our own files and nothing inline. Trusted Types make it an error
// to put a string where it would be parsed as markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Options are what the page shows, and to whom.
type Options struct {
	System   *actors.System
	Version  string
	Sessions func() int
	// Admin reports whether a request bears the admin token.
	Admin func(*http.Request) bool
	// Metrics is served at /metrics, behind the same token.
	Metrics http.Handler
	// Panicked is told of a panic in keeping the histories.
	Panicked func(*task.PanicError)
}

type page struct {
	Options
	launched time.Time
	history  *history
}

// New returns the handler. It keeps the servers' histories until ctx ends or the
// System is closed. Host and Origin are for the caller to check.
func New(ctx context.Context, opts Options) http.Handler {
	p := &page{Options: opts, launched: time.Now(), history: follow(ctx, opts.System, opts.Panicked)}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", p.index)
	mux.Handle("GET /assets/{file}", http.FileServerFS(assets))
	mux.Handle("GET /metrics", p.guard(opts.Metrics.ServeHTTP))
	mux.Handle("GET /api/tree", p.guard(p.tree))
	mux.Handle("GET /api/server", p.guard(p.server))
	mux.Handle("GET /api/tools", p.guard(p.tools))
	mux.Handle("POST /api/restart", http.NewCrossOriginProtection().Handler(p.guard(p.restart)))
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
		w.Header().Set("WWW-Authenticate", challenge)
		http.Error(w, "the admin token is needed, as a bearer token; a client's token does not open this", http.StatusUnauthorized)
	}
}

func reply[T any](w http.ResponseWriter, body T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body) // the reader has left
}
