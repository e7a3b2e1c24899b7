package actors

import (
	"context"
	"strings"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/auth/httpclient"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// loginPoll is how soon a parked server notices a login made by another process.
const loginPoll = time.Second

// Login gets OAuth tokens for a remote server, stores them, and waits for the
// server to reconnect. Nothing else starts a login: a running System parks a server
// that needs one, and revives it when any process has made it.
func (v *View) Login(ctx context.Context, server string, ui messages.Login) error {
	row, err := v.remote(server)
	if err != nil {
		return err
	}
	h := row.handle
	client, err := httpclient.New(row.server, v.tree.opts.HTTPClient)
	if err == nil {
		defer client.Close()
		err = h.account.Login(ctx, client.Plain(), ui)
	}
	if err != nil {
		return h.loginFailed(ctx, err)
	}
	h.sendAll(restart{})
	// The login stands even if the server now fails, which its status tells.
	_ = v.awaitListing(ctx, row, time.Now())
	return nil
}

// Logout deletes a remote server's tokens, and ends the session that used them.
func (v *View) Logout(ctx context.Context, server string) error {
	row, err := v.remote(server)
	if err != nil {
		return err
	}
	if err := row.handle.account.Logout(); err != nil {
		return row.handle.loginFailed(ctx, err)
	}
	row.handle.sendAll(restart{})
	return nil
}

func (v *View) remote(server string) (*row, error) {
	row, err := v.tree.snapshot.Load().usable(v.profile, server)
	if err == nil && row.server.Kind() == config.Stdio {
		return nil, refused(messages.InvalidRequest, server, "a stdio server has no login", "Give it its credentials in its env.")
	}
	return row, err
}

func (h *handle) loginFailed(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return failure.Cancelled(ctx, h.name, true)
	}
	return refused(messages.NeedsLogin, h.name, h.redact(err.Error()), failure.Of(err).Next)
}

// mayLogIn reports whether a remote entry could come to use a stored login, which
// belongs to one profile.
func mayLogIn(s *config.Server) bool {
	for name := range s.Headers {
		if strings.EqualFold(name, "Authorization") {
			return s.OAuth != nil
		}
	}
	return true
}

// watchForLogin starts or stops looking for a login to revive the server with.
func (s *server) watchForLogin(on bool) {
	if s.stopLoginWatch != nil {
		s.stopLoginWatch()
		s.stopLoginWatch = nil
	}
	if !on || s.account == nil || s.tree.opts.OneShot {
		return
	}
	var ctx context.Context
	ctx, s.stopLoginWatch = context.WithCancel(s.life)
	h := s.handle
	h.tree.tasks.run(func() {
		tried := h.loginTried.Load()
		poll := time.NewTicker(loginPoll)
		defer poll.Stop()
		for tried == nil || *tried == h.account.Stamp() {
			select {
			case <-poll.C:
			case <-ctx.Done():
				return
			}
		}
		h.send(restart{})
	})
}
