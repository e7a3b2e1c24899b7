package transports

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/sse"
)

// endpointWait is how long a server that is only suspected of speaking legacy
// SSE has to name its endpoint.
const endpointWait = 5 * time.Second

// open opens the stream of the legacy SSE transport, and waits for the
// endpoint. The Conn then lasts as long as the stream does.
func (l *httpLink) open(ctx context.Context) error {
	if l.conn.Info().Transport != config.SSE {
		return nil
	}
	if l.guessed {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, endpointWait, dialectError{context.DeadlineExceeded})
		defer cancel()
	}
	opened := make(chan error, 1)
	l.conn.tasks.Go(func() {
		ctx, cancel := context.WithCancel(l.conn.ctx)
		defer cancel()
		resp, err := l.fetch(ctx, http.MethodGet, l.header(sse.ContentType))
		if err != nil {
			opened <- err
			return
		}
		defer resp.Body.Close()
		if !opensStream(resp) {
			opened <- notEventSource(l.readStatus(resp, cancel))
			return
		}
		events := sse.NewReader(resp.Body, l.conn.maxBytes)
		l.endpoint, err = l.readEndpoint(events, resp)
		if opened <- err; err == nil {
			err = (&decoder{conn: l.conn}).events(events)
			l.conn.fail(fmt.Errorf("the event stream of %s ended: %w", l.shown, err))
		}
	})
	select {
	case err := <-opened:
		return err
	case <-l.conn.ctx.Done():
		return l.conn.Err()
	case <-ctx.Done():
		return fmt.Errorf("%s named no SSE endpoint: %w", l.shown, context.Cause(ctx))
	}
}

func notEventSource(status *statusError) error {
	if status.code == http.StatusUnauthorized {
		return status.failure()
	}
	return dialectError{status.failure()}
}

func (l *httpLink) readEndpoint(events *sse.Reader, resp *http.Response) (*url.URL, error) {
	for {
		event, err := events.Next()
		if err != nil {
			return nil, dialectError{fmt.Errorf("the stream of %s ended without an SSE endpoint: %w", l.shown, err)}
		}
		if event.Name != "endpoint" {
			continue
		}
		base := l.url
		if resp.Request != nil && sameOrigin(base, resp.Request.URL) {
			base = resp.Request.URL // after a redirect
		}
		endpoint, err := base.Parse(strings.TrimSpace(string(event.Data)))
		if err != nil {
			return nil, permanent("Report this to the server's maker.", fmt.Errorf("%s named an SSE endpoint that is not a URL", l.shown))
		}
		if !sameOrigin(endpoint, l.url) {
			return nil, permanent("If you trust that origin, put it in the entry's url.",
				fmt.Errorf("%s named an SSE endpoint on another origin: %s", l.shown, l.conn.quote([]byte(show(endpoint)))))
		}
		endpoint.User = l.url.User
		return endpoint, nil
	}
}

func sameOrigin(a, b *url.URL) bool {
	return a.Scheme == b.Scheme && strings.EqualFold(a.Hostname(), b.Hostname()) && port(a) == port(b)
}

func port(u *url.URL) string {
	switch {
	case u.Port() != "":
		return u.Port()
	case u.Scheme == "https":
		return "443"
	default:
		return "80"
	}
}
