package main

import (
	"context"
	"errors"
	"slices"

	"github.com/hermes-mcp/hermes-mcp/internal/service/control"
	"github.com/hermes-mcp/hermes-mcp/internal/service/remote"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/questions"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// share returns a session on the servers of a running gateway, if one runs the
// target's entries as we read them, and otherwise starts them. The caller must end it.
func (a *app) share(ctx context.Context, t *target) (*session, error) {
	if t.unlisted || len(t.servers) == 0 {
		return a.start(ctx, t)
	}
	r, err := a.running(ctx, ofThisConfig)
	if err != nil {
		return a.start(ctx, t) // with no home there is no gateway
	}
	if r.silent != nil {
		a.warnf("%v", r.silent)
	}
	for _, conn := range r.conns {
		if servers := a.borrow(ctx, conn, r.place, t); servers != nil {
			return &session{supervisor: servers, target: t, app: a, flush: r.close}, nil
		}
	}
	r.close()
	return a.start(ctx, t)
}

// borrow returns nil if a gateway cannot stand in for servers of our own.
func (a *app) borrow(ctx context.Context, conn *control.Conn, place control.Place, t *target) *remote.Servers {
	dir := workDir()
	var servers *remote.Servers
	_, err := conn.Ask(ctx, control.Request{Op: control.Lend, Profile: place.Profile, Dir: dir})
	if err == nil {
		servers, err = remote.Borrow(ctx, conn, t.config, t.servers, dir)
	}
	if err != nil {
		if _, old := errors.AsType[*control.VersionError](err); old || a.logs.verbose > 0 {
			a.warnf("the %s is not used: %v", describe(conn.Info), err)
		}
		return nil
	}
	// If it has none of them up, nothing is doubled by a fresh attempt.
	if !slices.ContainsFunc(servers.Status(), func(s messages.Status) bool { return s.State != messages.Parked }) {
		return nil
	}
	if servers.Timeout = t.timeout; a.prompter.Interactive() {
		servers.Ask = questions.Typed(a.filler().Elicit, nil)
	}
	return servers
}

// repin has the running gateways offer the tools of a server that were just approved.
func (a *app) repin(ctx context.Context, server string) {
	r, err := a.running(ctx, ofThisConfig)
	if err != nil {
		return
	}
	defer r.close()
	for _, conn := range r.conns {
		if _, err := conn.Ask(ctx, control.Request{Op: control.Repin, Profile: r.place.Profile, Server: server}); err != nil {
			a.warnf("the %s has not taken the approval: %v", describe(conn.Info), err)
		}
	}
}
