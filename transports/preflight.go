package transports

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/sse"
)

const preflightWait = 5 * time.Second

// diagnose makes the failure of a first handshake permanent if the URL is a web
// page. The check comes after the handshake, so a real server never pays for it.
func diagnose(ctx context.Context, client *http.Client, target *url.URL, opts Options, err error) error {
	s := opts.Server
	if opts.Memory.connected || s.SkipPreflight || s.OAuth != nil || s.Transport == config.SSE || !unlikeMCP(err) {
		return err
	}
	kind := pageType(ctx, client, target)
	if kind == "" || kind == sse.ContentType || strings.HasSuffix(kind, "json") {
		return err
	}
	return permanent("Point the url at the MCP endpoint, which often ends in /mcp, or set skip_preflight.",
		fmt.Errorf("%s is not an MCP endpoint: it serves %.64s (%w)", show(target), printable.Line(kind), err))
}

// unlikeMCP reports whether a handshake was answered, and not as an MCP server
// would that is only unwell.
func unlikeMCP(err error) bool {
	if failure.Of(err).Class == failure.BadReply {
		return true
	}
	status, ok := errors.AsType[*statusError](err)
	return ok && status.rpc == nil && !status.passing()
}

// pageType returns the media type that a browser would get, or "" if it would fail.
func pageType(ctx context.Context, client *http.Client, target *url.URL) string {
	ctx, cancel := context.WithTimeout(ctx, preflightWait)
	defer cancel()
	for _, method := range []string{http.MethodHead, http.MethodGet} {
		resp, err := client.Do(newRequest(ctx, method, target, http.Header{}))
		if err != nil {
			break
		}
		resp.Body.Close()
		if succeeded(resp) {
			return mediaType(resp)
		}
		if resp.StatusCode != http.StatusMethodNotAllowed && resp.StatusCode != http.StatusNotImplemented {
			break
		}
	}
	return ""
}
