package main

import (
	"context"
	"log"
	"log/slog"
	"os"
)

func Example() {
	withoutTimes := func(_ []string, a slog.Attr) slog.Attr {
		switch {
		case a.Key == "at_server":
			return slog.Bool("sent", a.Value.Duration() > 0)
		case a.Key == "queued", a.Key == slog.TimeKey, a.Key == slog.LevelKey:
			return slog.Attr{}
		default:
			return a
		}
	}
	if err := run(context.Background(), slog.New(slog.NewTextHandler(os.Stdout, &slog.HandlerOptions{ReplaceAttr: withoutTimes}))); err != nil {
		log.Fatal(err)
	}
	// Output:
	// msg=call tenant=acme user=ann server=billing tool=account ok=true sent=true
	// /acme/ann/account: 200 {"card":"****-4242","owner":"ann"}
	// msg=call tenant=acme user=ann server=billing tool=refund ok=true sent=true
	// /acme/ann/refund: 200 {"cents":500}
	// msg=call tenant=acme user=ann server=billing tool=refund ok=false sent=false
	// /acme/ann/refund: 403 refused
	// msg=call tenant=globex user=ann server=billing tool=account ok=false sent=false
	// /globex/ann/account: 401 needs login
	// msg=call tenant=globex user=bob server=billing tool=account ok=false sent=true
	// /globex/bob/account: 401 needs login
	// msg=call tenant=globex user=bob server=billing tool=account ok=true sent=true
	// /globex/bob/account: 200 {"card":"****-4242","owner":"bob"}
	// reconnects: 0
}
