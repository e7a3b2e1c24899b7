package httpclient

import (
	"fmt"
	"net/http"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
)

const maxRedirects = 10

// checkRedirect follows a redirect only if the request survives it, and stays
// as confidential as it was.
func checkRedirect(req *http.Request, via []*http.Request) error {
	// The previous URL may hold a key in its path or query.
	req.Header.Del("Referer")

	last := via[len(via)-1]
	switch {
	case !isWeb(req.URL):
		return refuseRedirect(req, "is not a web address")
	case last.URL.Scheme == "https" && req.URL.Scheme != "https":
		return refuseRedirect(req, "leaves HTTPS for plain HTTP")
	case req.Method != last.Method:
		return refuseRedirect(req, fmt.Sprintf("would turn a %s into a %s", last.Method, req.Method))
	case len(via) > maxRedirects:
		return refuseRedirect(req, fmt.Sprintf("comes after %d others", maxRedirects))
	}
	return nil
}

// checkPlainRedirect also keeps a POST at its origin, since the body of one to
// an OAuth endpoint is itself a credential.
func checkPlainRedirect(req *http.Request, via []*http.Request) error {
	if req.Method == http.MethodPost && OriginOf(req.URL) != OriginOf(via[0].URL) {
		return refuseRedirect(req, "would take a POST to another origin")
	}
	return checkRedirect(req, via)
}

func refuseRedirect(req *http.Request, why string) error {
	return &failure.Error{
		Class: failure.Permanent,
		Err:   fmt.Errorf("the HTTP %d redirect to %s %s", req.Response.StatusCode, Display(req.URL), why),
		Next:  "If the server has moved, set the entry's url to its new address.",
	}
}
