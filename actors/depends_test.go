package actors_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A slowStream takes two and a half seconds to stop.
type slowStream struct {
	io.ReadWriteCloser
	note func(string)
}

func (s slowStream) Close() error {
	s.note("stops")
	time.Sleep(2500 * time.Millisecond)
	return s.ReadWriteCloser.Close()
}

// runChain runs a test with servers that take a second to start. One whose command is "broken" never does.
func runChain(t *testing.T, servers []config.Server, test func(r *rig, history func() string)) {
	synctest.Test(t, func(t *testing.T) {
		server, err := faults.New(faults.Script{})
		if err != nil {
			t.Fatal(err)
		}
		defer server.Close()
		began, notes := time.Now(), new(record[string])
		sys, err := actors.Start(t.Context(), &config.Config{Servers: servers}, actors.Options{
			Dial: func(_ context.Context, s config.Server) (io.ReadWriteCloser, error) {
				if s.Command == "broken" {
					return nil, errors.New("no such luck")
				}
				note := func(what string) { notes.add(fmt.Sprint(time.Since(began), " ", s.Name, " ", what)) }
				note("starts")
				time.Sleep(time.Second)
				return slowStream{server.Dial(), note}, nil
			},
		})
		if err != nil {
			t.Fatal(err)
		}
		r := &rig{System: sys, t: t, server: server}
		defer func() { r.must(sys.Close()) }()
		test(r, func() string { return strings.Join(notes.all(), ", ") })
	})
}

func needs(name string, others ...string) config.Server {
	return config.Server{Name: name, Command: name, DependsOn: others}
}

func TestDependsOnOrdersStartAndStop(t *testing.T) {
	for name, end := range map[string]func(*rig) error{
		"Close":         func(r *rig) error { return r.Close() },
		"Shutdown":      func(r *rig) error { return r.Shutdown(r.t.Context()) },
		"RemoveProfile": func(r *rig) error { defer time.Sleep(time.Minute); return r.RemoveProfile(r.t.Context(), "default") },
	} {
		t.Run(name, func(t *testing.T) {
			runChain(t, []config.Server{needs("api", "db"), needs("web", "api", "db"), needs("db")}, func(r *rig, history func() string) {
				r.must(r.WaitReady(r.t.Context()))
				r.must(end(r))
				equal(r, "history", history(), "0s db starts, 1s api starts, 2s web starts, 3s web stops, 5.5s api stops, 8s db stops")
			})
		})
	}
}

func TestAStartWakesAnIdleDependency(t *testing.T) {
	db := needs("db")
	db.Policy.IdleTimeout = time.Minute
	runChain(t, []config.Server{db, needs("api", "db")}, func(r *rig, history func() string) {
		time.Sleep(time.Hour)
		r.must(r.Restart(r.t.Context(), "api"))
		r.must(r.WaitServer(r.t.Context(), "api"))
		equal(r, "history", history(), "0s db starts, 1s api starts, 1m1s db stops, 1h0m0s api stops, 1h0m2.5s db starts, 1h0m3.5s api starts")
	})
}

func TestAServerStartsOnceItsDependencyIsMended(t *testing.T) {
	servers := []config.Server{needs("api", "db"), {Name: "db", Command: "broken"}}
	runChain(t, servers, func(r *rig, history func() string) {
		r.must(r.WaitReady(r.t.Context()))
		equal(r, "its error", r.status().Error, `it depends on "db", which is not ready (unavailable)`)
		r.fails(r.WaitServer(r.t.Context(), "api"), messages.Unavailable)
		equal(r, "history", history(), "")

		r.must(r.Apply(r.t.Context(), &config.Config{Servers: []config.Server{servers[0], needs("db")}}))
		time.Sleep(time.Minute)
		equal(r, "its state", r.status().State, messages.Ready)
	})
}

func TestDependenciesThatCannotBeMetAreRefused(t *testing.T) {
	own := needs("own")
	own.Share = config.ShareClient
	servers := []config.Server{needs("a", "b"), needs("b", "a"), needs("c", "c"), needs("d", "nobody"), needs("e", "own"), own, needs("db"), needs("api", "db")}
	runChain(t, servers, func(r *rig, _ func() string) {
		ctx := r.t.Context()
		for name, want := range map[string]string{
			"a": "there is a cycle: a needs b, which needs a", "c": "there is a cycle: c needs c",
			"d": `there is no server named "nobody"`, "e": `"own" has share: client, and so no one process to wait for`,
		} {
			equal(r, "the cause", r.fails(r.WaitServer(ctx, name), messages.InvalidConfig).Cause, "depends_on: "+want)
		}
		r.fails(r.Add(ctx, needs("nobody", "d")), messages.InvalidConfig)
		r.fails(r.Remove(ctx, "db"), messages.InvalidConfig)

		r.must(r.Add(ctx, needs("nobody")))
		r.must(r.Apply(ctx, r.Config()))
		r.must(r.WaitServer(ctx, "d"))
	})
}

func TestWaitingForOneServer(t *testing.T) {
	runChain(t, []config.Server{needs("s"), needs("later", "s")}, func(r *rig, _ func() string) {
		ctx, began := r.t.Context(), time.Now()
		r.must(r.WaitServer(ctx, "s"))
		equal(r, "its tools are listed", len(r.Tools()) > 0, true)
		busy := r.begin(request("sleep", `{"ms":60000}`))
		r.must(r.WaitServer(ctx, "s"))
		equal(r, "the wait", time.Since(began), time.Second)
		r.must(busy.wait())

		r.fails(r.WaitServer(ctx, "nobody"), messages.UnknownServer)
		r.fails(r.Profile("nobody").WaitServer(ctx, "s"), messages.UnknownServer)
		r.fails(r.Profile("nobody").WaitReady(ctx), messages.UnknownServer)
	})
}
