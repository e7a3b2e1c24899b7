// Command tenants is an HTTP service with a profile for each tenant, a token for each user, and
// middleware for audit, policy and redaction. This file plays its users.
//
//	go run -C examples/services/tenants .
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/examples/services/internal/sample"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

func main() {
	if err := run(context.Background(), slog.New(slog.NewTextHandler(os.Stdout, nil))); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, auditLog *slog.Logger) (err error) {
	billing := sample.Billing()
	defer billing.Close()
	s := &service{billingURL: billing.URL}
	if err := s.start(ctx, slog.Default(), auditLog); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.sys.Close()) }()

	setToken := func(tenant, user, token string) {
		s.tokens.Store(messages.Principal{Profile: tenant, Server: "billing", Caller: user}, token)
	}
	for _, tenant := range []string{"acme", "globex"} {
		setToken(tenant, "", "token-of-"+tenant)
		if err := s.addTenant(ctx, tenant); err != nil {
			return err
		}
	}
	handler := s.handler()
	post := func(path, args string) {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequestWithContext(ctx, http.MethodPost, path, strings.NewReader(args)))
		fmt.Printf("%s: %d %s", path, w.Code, w.Body)
	}

	setToken("acme", "ann", "token-of-ann")
	post("/acme/ann/account", "")
	post("/acme/ann/refund", `{"cents":500}`)
	post("/acme/ann/refund", `{"cents":50000}`)
	// The same name in another tenant is somebody else.
	post("/globex/ann/account", "")
	// A new token works at once, on the same connection.
	setToken("globex", "bob", "expired-token")
	post("/globex/bob/account", "")
	setToken("globex", "bob", "token-of-bob")
	post("/globex/bob/account", "")
	fmt.Println("reconnects:", s.sys.Profile("globex").Status()[0].Restarts)
	return nil
}
