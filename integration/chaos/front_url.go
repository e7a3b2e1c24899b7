package chaos

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/rs/zerolog"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/internal/auth/httpclient"
	"github.com/hermes-mcp/hermes-mcp/internal/auth/oauth"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/util/redact"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

// frontURL points the entry at a proxy on loopback. A login is bound to the real
// URL, so it is the proxy that holds the credentials, and it serves only the tree.
func (st *stage) frontURL(ctx context.Context, s *server, actual *config.Server) error {
	target, err := url.Parse(actual.URL)
	if err != nil {
		return err
	}
	client, err := httpclient.New(actual, nil)
	if err != nil {
		return err
	}
	account := oauth.New(actual, st.home, zerolog.Nop())
	s.upstream = &upstream{
		client: client.HTTP(account.Transport(client.Plain())), account: account,
		secrets: redact.New(actual.Secrets), refused: map[string]int{},
	}
	ctx, cancel := context.WithCancel(ctx)
	st.undo = append(st.undo, client.Close, cancel)
	proxy, err := faults.Proxy(ctx, s.plan, target, s.upstream)
	if err != nil {
		return err
	}
	bearer := "Bearer " + rand.Text()
	e := &s.entry
	e.Transport, e.SkipPreflight, e.NoSSE = actual.Transport, actual.SkipPreflight, actual.NoSSE
	e.Headers = map[string]string{"Authorization": bearer}
	e.URL, err = st.serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte(bearer)) != 1 {
			http.Error(w, "this port belongs to a chaos run", http.StatusForbidden)
			return
		}
		r.Header.Del("Authorization")
		proxy.ServeHTTP(w, r)
	}))
	return err
}

// An upstream is the way from a proxy to its real server, with the entry's TLS,
// headers, login and redirect rules.
type upstream struct {
	client  *http.Client
	account *oauth.Account
	secrets *redact.Redactor

	mu sync.Mutex
	// refused counts, by tag, the calls that the real server turned away unrun.
	refused map[string]int
}

func (u *upstream) RoundTrip(r *http.Request) (*http.Response, error) {
	var body []byte
	if r.Body != nil {
		defer r.Body.Close()
		var err error
		if body, err = io.ReadAll(r.Body); err != nil {
			return nil, err
		}
	}
	out, err := http.NewRequestWithContext(r.Context(), r.Method, r.URL.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	out.Header = r.Header
	resp, err := u.client.Do(out)
	if err != nil {
		text := u.secrets.With(u.account.Secrets()...).String(err.Error())
		if failure.Of(err).Class != failure.Auth {
			return nil, errors.New(text)
		}
		resp = &http.Response{StatusCode: http.StatusUnauthorized, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(text))}
	}
	if resp.StatusCode/100 == 4 {
		u.mu.Lock()
		defer u.mu.Unlock()
		u.refused[jsonrpc.GetString(jsonrpc.Lookup(body, "params", "_meta"), faults.TagKey)]++
	}
	return resp, nil
}

func (u *upstream) refusals() map[string]int {
	u.mu.Lock()
	defer u.mu.Unlock()
	return maps.Clone(u.refused)
}
