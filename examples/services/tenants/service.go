package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"sync"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A service lets the users of many tenants call tools, each with their own token.
type service struct {
	sys        *actors.System
	billingURL string
	// tokens has a string for each messages.Principal. It stands for a database.
	tokens sync.Map
}

func (s *service) start(ctx context.Context, log, auditLog *slog.Logger) (err error) {
	s.sys, err = actors.Start(ctx, nil, actors.Options{
		Slog:        log,
		Credentials: s.credentials,
		Middleware:  []actors.Middleware{audit(auditLog), limitRefunds, hideCards},
	})
	return err
}

func (s *service) credentials(_ context.Context, who messages.Principal) (http.Header, error) {
	token, ok := s.tokens.Load(who) // Caller is empty for the tenant's own: handshakes, lists and pings.
	if !ok {
		return nil, fmt.Errorf("%q has not connected %s", who.Caller, who.Server)
	}
	return http.Header{"Authorization": {"Bearer " + token.(string)}}, nil
}

// addTenant returns when the tenant's tools can be called.
func (s *service) addTenant(ctx context.Context, tenant string) error {
	err := s.sys.Apply(ctx, &config.Config{
		Profile: tenant,
		Servers: []config.Server{{Name: "billing", URL: s.billingURL, Share: config.ShareProfile, Parallel: true}},
		Policy:  config.Policy{CountToolErrors: config.No}, // One user's mistakes open no breaker for the others.
	})
	if err != nil {
		return err
	}
	return s.sys.Profile(tenant).WaitServer(ctx, "billing")
}

// handler takes the user from the path. A real service authenticates them.
func (s *service) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /{tenant}/{user}/{tool}", func(w http.ResponseWriter, r *http.Request) {
		args, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 1<<20))
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		res, err := s.sys.Profile(r.PathValue("tenant")).Do(r.Context(), messages.Request{
			Server: "billing", Name: r.PathValue("tool"), Arguments: args, Caller: messages.Caller{ID: r.PathValue("user")},
		})
		if failed, ok := errors.AsType[*messages.Error](err); ok {
			http.Error(w, string(failed.Kind), statusOf(failed.Kind))
			return
		}
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		fmt.Fprintln(w, res.Text())
	})
	return mux
}

func statusOf(kind messages.ErrorKind) int {
	switch kind {
	case messages.NeedsLogin:
		return http.StatusUnauthorized
	case messages.Refused:
		return http.StatusForbidden
	case messages.UnknownServer, messages.UnknownName:
		return http.StatusNotFound
	default:
		return http.StatusBadGateway
	}
}
