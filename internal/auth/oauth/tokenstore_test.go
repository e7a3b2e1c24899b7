package oauth_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/auth/oauth/oauthtest"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A vault is a host's token store.
type vault struct {
	values sync.Map
	login  sync.Mutex
	// fault, if set, comes before each Load.
	fault atomic.Pointer[func() error]
}

func (v *vault) Load(_ context.Context, key messages.TokenKey) ([]byte, error) {
	if fault := v.fault.Load(); fault != nil {
		return nil, (*fault)()
	}
	value, _ := v.values.Load(key)
	data, _ := value.([]byte)
	return data, nil
}

func (v *vault) Save(_ context.Context, key messages.TokenKey, value []byte) error {
	v.values.Store(key, value)
	return nil
}

func (v *vault) Delete(_ context.Context, key messages.TokenKey) error {
	v.values.Delete(key)
	return nil
}

func (v *vault) Lock(context.Context, string, string) (func(), error) {
	v.login.Lock()
	return v.login.Unlock, nil
}

func loggedInToVault(t *testing.T) (*world, *vault, *actors.System) {
	w, v := newWorld(t, oauthtest.Options{}), new(vault)
	w.entry = config.Server{Name: "docs", URL: w.Protect(mcpHandler())}
	sys := w.start(actors.Options{TokenStore: v}, w.entry)
	must(t, sys.Login(t.Context(), "docs", messages.Login{Browser: oauthtest.Approve}))
	return w, v, sys
}

func TestSystemsShareALoginThroughAHostsStore(t *testing.T) {
	t.Parallel()
	w, v, first := loggedInToVault(t)
	second := w.start(actors.Options{TokenStore: v}, w.entry)
	w.Expire()
	var calls sync.WaitGroup
	for _, sys := range []*actors.System{first, second} {
		calls.Go(func() {
			if err := search(t.Context(), sys, "docs"); err != nil {
				t.Error(err)
			}
		})
	}
	calls.Wait()
	if counts := w.Counts(); counts.Logins != 1 || counts.Refreshes != 1 {
		t.Errorf("counts = %+v, want one login and one refresh", counts)
	}
	if _, saved := v.values.Load(messages.TokenKey{Profile: "default", Server: "docs", Part: "tokens"}); !saved {
		t.Error("the store has no tokens")
	}
	if _, err := os.Stat(filepath.Join(w.home, "mcp-tokens")); err == nil {
		t.Error("there are token files")
	}

	must(t, first.Apply(t.Context(), &config.Config{Profile: "other", Servers: []config.Server{w.entry}}))
	_, err := first.Profile("other").Do(t.Context(), messages.Request{Server: "docs", Name: "search"})
	if failed, _ := errors.AsType[*messages.Error](err); failed == nil || failed.Kind != messages.NeedsLogin {
		t.Errorf("another profile got %v", err)
	}

	must(t, first.Logout(t.Context(), "docs"))
	if _, saved := v.values.Load(messages.TokenKey{Profile: "default", Server: "docs", Part: "tokens"}); saved {
		t.Error("the tokens outlived a logout")
	}
}

func TestAStoreThatFailsIsNotTakenForAnEmptyOne(t *testing.T) {
	t.Parallel()
	w, v, _ := loggedInToVault(t)
	for want, fault := range map[string]func() error{
		"file does not exist": func() error { return os.ErrNotExist },
		"it is sealed":        func() error { panic("it is sealed") },
	} {
		v.fault.Store(&fault)
		status := w.start(actors.Options{TokenStore: v}, w.entry).Status()[0]
		if status.Parked == messages.ParkedForLogin || !strings.Contains(status.Error, `"tokens" in the token store`) || !strings.Contains(status.Error, want) {
			t.Errorf("it is %s (%s): %s", status.State, status.Parked, status.Error)
		}
	}
}
