package actors

import (
	"context"

	"github.com/hermes-mcp/hermes-mcp/actors/internal/registry"
	"github.com/hermes-mcp/hermes-mcp/actors/internal/worker"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/auth/httpclient"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// This file has the methods by which a person lets a server be used: logins and pins.

// Login gets OAuth tokens for a remote server, stores them, and waits for the
// server to reconnect. Nothing else starts a login: a running System parks a server
// that needs one, and revives it when any process has made it.
func (v *View) Login(ctx context.Context, server string, ui messages.Login) error {
	err := v.changeLogin(ctx, server, func(spec *worker.Spec) error {
		entry, err := spec.Fetch(ctx)
		if err != nil {
			return err
		}
		client, err := httpclient.New(entry, v.tree.opts.HTTPClient)
		if err != nil {
			return err
		}
		defer client.Close()
		return spec.Account.Login(ctx, client.Plain(), ui)
	})
	if err == nil {
		// The login stands even if the server now fails, which its status tells.
		_ = v.tree.Wake(ctx, v.newCall(messages.Request{Server: server}))
	}
	return err
}

// Logout deletes a remote server's tokens, and ends the session that used them.
func (v *View) Logout(ctx context.Context, server string) error {
	return v.changeLogin(ctx, server, func(spec *worker.Spec) error { return spec.Account.Logout() })
}

// changeLogin restarts a remote server after a change to its stored login.
func (v *View) changeLogin(ctx context.Context, server string, change func(*worker.Spec) error) error {
	s, err := v.findUsable(server)
	if err != nil {
		return err
	}
	local := localOf(s.Entry)
	if local == nil || s.Config.Kind() == config.Stdio {
		return failure.NotSent(messages.InvalidRequest, server, "a stdio server has no login", "Give it its credentials in its env.")
	}
	spec := local.spec.Load()
	switch err := task.Try(func() error { return change(spec) }); {
	case err == nil:
		return local.Restart(ctx, nil)
	case ctx.Err() != nil:
		return failure.Cancelled(ctx, server, true)
	default:
		return failure.NotSent(messages.NeedsLogin, server, spec.Redact(err.Error()), failure.Of(err).Next)
	}
}

func (v *View) findUsable(server string) (*registry.ServerState, error) {
	s, err := v.tree.registry.Snapshot().Find(v.profile, server)
	if err == nil && s.Local == nil && !s.Remote {
		return nil, unusable{s.Config}.err()
	}
	return s, err
}

// ToolChanges returns the tools of an untrusted server that are withheld because
// they are new, or not as they were pinned. It waits for a server that is starting.
func (v *View) ToolChanges(ctx context.Context, server string) (changes []messages.ToolChange, err error) {
	call := v.newCall(messages.Request{Server: server})
	err = v.tree.withServer(ctx, call, func(s *registry.ServerState) error {
		// What the cache holds while the server starts is not what there is to approve.
		if s.Latest.Listing == nil || s.Latest.Starting {
			return v.tree.wake(ctx, call, s)
		}
		return nil
	})
	p := v.state()
	if s := p.Server(server); err == nil && s != nil && s.Config.Untrusted {
		changes, err = p.Pins.Changes(server, registry.Pinnable(s.Config, s.Latest.Listing))
		return changes, pinsFailed(server, err)
	}
	return nil, err
}

// PinTools pins the definitions that [View.ToolChanges] returned, and returns when
// those tools are offered. One that has changed again since stays withheld.
func (v *View) PinTools(ctx context.Context, server string, changes []messages.ToolChange) error {
	p := v.state()
	was, err := v.findUsable(server)
	if err != nil || p == nil || !was.Config.Untrusted {
		return err
	}
	if err := p.Pins.Approve(server, changes); err != nil || was.Offer.Listing == nil {
		return pinsFailed(server, err)
	}
	left := len(registry.Unapproved(p.Pins, was.Config, was.Offer.Listing))
	v.tree.registry.RecheckPins()
	return v.tree.registry.AwaitServer(ctx, v.profile, server, func(now *registry.ServerState) bool {
		return now == nil || now.Offer.Listing != was.Offer.Listing || len(now.Unapproved) <= left
	})
}

func pinsFailed(server string, err error) error {
	if err == nil {
		return nil
	}
	return failure.NotSent(messages.NeedsApproval, server, err.Error(), "")
}
