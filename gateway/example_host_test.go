package gateway_test

import (
	"context"
	"log"
	"net/http"
	"os"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/gateway"
)

// One gateway serves the user's servers on HTTP and on stdio.
func ExampleGateway_ServeStream() {
	ctx, secret := context.Background(), os.Getenv("GATEWAY_TOKEN")
	cfg, err := config.Load()
	if err != nil {
		panic(err)
	}

	sys, err := actors.Start(ctx, cfg, actors.Options{Gateway: true})
	if err != nil {
		panic(err)
	}
	defer sys.Close()
	gw := gateway.New(sys, gateway.Options{Tokens: []config.Token{{Name: "me", Secret: secret}}})
	server := &http.Server{Addr: "127.0.0.1:8080", Handler: gw}
	go func() { log.Print(server.ListenAndServe()) }()
	err = gw.ServeStream(ctx, os.Stdin, os.Stdout, gateway.Scope{}) // any stream of JSON lines

	log.Print(err, gw.Shutdown(ctx), server.Close())
}
