package gateway

import (
	"net/http"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/mcpheader"
)

// allowOrigin lets a web page read the response, once its origin has been checked. It
// reports whether the request was a preflight, which bears no token and is now answered.
func allowOrigin(w http.ResponseWriter, r *http.Request) (preflight bool) {
	origin := r.Header.Get("Origin")
	if origin == "" {
		return false
	}
	h := w.Header()
	h.Set("Access-Control-Allow-Origin", origin)
	h.Add("Vary", "Origin")
	if r.Method != http.MethodOptions || r.Header.Get("Access-Control-Request-Method") == "" {
		h.Set("Access-Control-Expose-Headers", mcpheader.SessionID+", WWW-Authenticate, Retry-After")
		return false
	}
	h.Set("Access-Control-Allow-Methods", "POST, GET, DELETE")
	// Tools name headers of their own, and a wildcard would not cover Authorization.
	h["Access-Control-Allow-Headers"] = r.Header["Access-Control-Request-Headers"]
	h.Set("Access-Control-Max-Age", "600")
	if r.Header.Get("Access-Control-Request-Private-Network") == "true" {
		h.Set("Access-Control-Allow-Private-Network", "true")
	}
	w.WriteHeader(http.StatusNoContent)
	return true
}
