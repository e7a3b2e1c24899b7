package oauth

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/auth/httpclient"
	"github.com/hermes-mcp/hermes-mcp/internal/auth/oauth/oauthtest"
	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

func isPanic(t *testing.T, what string, err error) {
	t.Helper()
	if panicked, ok := errors.AsType[*task.PanicError](err); !ok || panicked.Value != "oops" {
		t.Errorf("%s: got %v, want the panic", what, err)
	}
}

func panickingClient() *http.Client {
	return &http.Client{Transport: httpclient.Func(func(*http.Request) (*http.Response, error) { panic("oops") })}
}

func TestAPanicIsTheErrorOfItsLogin(t *testing.T) {
	u := newWorld(t, oauthtest.Options{}).user()
	for name, ui := range map[string]messages.Login{
		"Browser": {Browser: func(context.Context, string) error { panic("oops") }},
		"Paste": {
			Browser: func(context.Context, string) error { return nil },
			Paste:   func(context.Context) (string, error) { panic("oops") },
		},
		"Device": {Flow: "device", Device: func(context.Context, messages.DeviceCode) error { panic("oops") }},
	} {
		isPanic(t, name, u.logIn(t.Context(), ui))
	}
	isPanic(t, "transport", u.Login(t.Context(), panickingClient(), approving()))
	must(t, u.logIn(t.Context(), approving()))
}

func TestAPanicIsTheErrorOfItsRenewal(t *testing.T) {
	w := newWorld(t, oauthtest.Options{})
	u := w.loggedIn()
	w.expireIn(-time.Hour)
	_, err := u.token(t.Context(), panickingClient())
	isPanic(t, "renewal", err)

	// The lock is free again, and the refresh token still good.
	u.reset()
	must(t, u.call(t.Context()))
	equal(t, "refreshes", w.Counts().Refreshes, 1)
}
