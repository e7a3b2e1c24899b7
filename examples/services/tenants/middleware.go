package main

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"regexp"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// audit logs each request once. As the outermost middleware, it also sees what the others refuse.
func audit(log *slog.Logger) actors.Middleware {
	return func(next actors.Handler) actors.Handler {
		return func(ctx context.Context, in *actors.Invocation) (messages.Result, error) {
			res, err := next(ctx, in)
			queued, atServer := in.Times()
			log.InfoContext(ctx, "call", "tenant", in.Profile, "user", in.Request.Caller.ID, "server", in.Server, "tool", in.Name,
				"ok", err == nil && !res.IsError, "queued", queued, "at_server", atServer)
			return res, err
		}
	}
}

// limitRefunds is a policy by argument.
func limitRefunds(next actors.Handler) actors.Handler {
	return func(ctx context.Context, in *actors.Invocation) (messages.Result, error) {
		if in.Server == "billing" && in.Name == "refund" {
			var args struct {
				Cents int `json:"cents"`
			}
			if json.Unmarshal(in.Request.Arguments, &args) != nil || args.Cents > 100_00 {
				return messages.Result{}, errors.New("a refund must be of at most 10000 cents")
			}
			// Send what was checked: the server may read a repeated key in another way.
			in.Request.Arguments, _ = json.Marshal(args)
		}
		return next(ctx, in)
	}
}

// hideCards redacts results.
func hideCards(next actors.Handler) actors.Handler {
	card := regexp.MustCompile(`(\d{4}-){3}(\d{4})`)
	return func(ctx context.Context, in *actors.Invocation) (messages.Result, error) {
		res, err := next(ctx, in)
		res.Raw = card.ReplaceAll(res.Raw, []byte("****-$2"))
		return res, err
	}
}
