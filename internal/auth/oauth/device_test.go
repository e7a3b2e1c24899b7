package oauth

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"github.com/rs/zerolog"
	"golang.org/x/oauth2"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/auth/httpclient"
)

// TestPollingSlowsDown follows RFC 8628, section 3.5.
func TestPollingSlowsDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		answers := []func(http.ResponseWriter, *http.Request) bool{
			answering(400, `{"error":"slow_down"}`),
			answering(502, ""),
			answering(502, ""),
			answering(502, ""),
			answering(429, "", "Retry-After", "90"),
			answering(200, `{"error":"authorization_pending"}`),
			answering(200, `{"access_token":"granted"}`),
		}
		var waits []time.Duration
		last := time.Now()
		endpoint := httpclient.Func(func(r *http.Request) (*http.Response, error) {
			answer := httptest.NewRecorder()
			answers[len(waits)](answer, r)
			waits, last = append(waits, time.Since(last)), time.Now()
			return answer.Result(), nil
		})
		login := &loginAttempt{
			Account: New(&config.Server{}, "", zerolog.Nop()), http: &http.Client{Transport: endpoint},
			found: &discovery{}, client: &oauthex.ClientRegistrationResponse{},
		}
		token, err := login.poll(t.Context(), &oauth2.DeviceAuthResponse{})
		must(t, err)
		equal(t, "token", token.Access, "granted")
		equal(t, "waits", fmt.Sprint(waits), "[5s 10s 20s 40s 1m0s 1m30s 10s]")
	})
}
