package actors_test

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/internal/auth/httpclient"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

type userKey struct{}

var errNoSuchUser = errors.New("no such user")

func userOf(ctx context.Context) string {
	user, _ := ctx.Value(userKey{}).(string)
	return user
}

func bearer(token string) http.Header { return http.Header{"authorization": {"Bearer " + token}} }

// A gate stands before a remote server, and lets in the tokens that end in its suffix.
type gate struct {
	suffix atomic.Value
	// posts has the method and the token of each POST.
	posts record[string]
	// results, if set, has those that it gives in the server's place, by method.
	results atomic.Pointer[map[string]string]
}

func (g *gate) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(strings.NewReader(string(body)))
		method, token := jsonrpc.GetString(body, "method"), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		if r.Method == http.MethodPost {
			g.posts.add(cmp.Or(method, "answer") + " " + token)
		}
		if suffix, _ := g.suffix.Load().(string); !strings.HasSuffix(token, suffix) {
			http.Error(w, "who is "+token, http.StatusUnauthorized)
			return
		}
		if results := g.results.Load(); results != nil && (*results)[method] != "" {
			fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":%s}`, jsonrpc.Get(body, "id"), (*results)[method])
			return
		}
		next.ServeHTTP(w, r)
	})
}

// runGated runs a test with a server "s" behind a gate.
func runGated(t *testing.T, entry config.Server, suffix string, options func(network http.RoundTripper) actors.Options, test func(*rig, *gate)) {
	synctest.Test(t, func(t *testing.T) {
		server, err := faults.New(faults.Script{})
		if err != nil {
			t.Fatal(err)
		}
		defer server.Close()
		g := new(gate)
		g.suffix.Store(suffix)
		network := serveInMemory(t, g.guard(server))
		opts := options(network.Transport)
		opts.HTTPClient = cmp.Or(opts.HTTPClient, network)
		entry.Name, entry.URL = "s", "http://s.invalid/mcp"
		sys, err := actors.Start(t.Context(), &config.Config{Servers: []config.Server{entry}}, opts)
		if err != nil {
			t.Fatal(err)
		}
		r := &rig{System: sys, t: t, server: server, entry: entry}
		defer func() { r.must(sys.Close()) }()
		r.must(sys.WaitReady(t.Context()))
		test(r, g)
	})
}

func supplying(f func(context.Context, messages.Principal) (http.Header, error)) func(http.RoundTripper) actors.Options {
	return func(http.RoundTripper) actors.Options { return actors.Options{Credentials: f} }
}

func (r *rig) callAs(user, tool, args string) error {
	ctx, cancel := context.WithTimeout(context.WithValue(r.t.Context(), userKey{}, user), time.Second)
	defer cancel()
	req := request(tool, args)
	req.Caller.ID = user
	_, err := r.Do(ctx, req)
	return err
}

func TestTheValuesOfACallReachTheHostsTransport(t *testing.T) {
	runGated(t, config.Server{}, "", func(network http.RoundTripper) actors.Options {
		return actors.Options{
			HTTPClient: &http.Client{Transport: httpclient.Func(func(req *http.Request) (*http.Response, error) {
				req = req.Clone(req.Context())
				req.Header.Set("Authorization", "Bearer "+cmp.Or(userOf(req.Context()), "nobody"))
				return network.RoundTrip(req)
			})},
			Elicit: func(context.Context, string, *mcp.ElicitParams) (*mcp.ElicitResult, error) {
				return &mcp.ElicitResult{Action: "decline"}, nil
			},
		}
	}, func(r *rig, g *gate) {
		err := r.callAs("ann", "ask", `{}`)
		r.must(err)
		err = r.callAs("bob", "sleep", `{"ms":5000}`)
		r.fails(err, messages.Cancelled)
		posts := slices.DeleteFunc(g.posts.all(), func(post string) bool { return strings.HasSuffix(post, " nobody") })
		equal(r, "the users' requests", strings.Join(posts, ", "), "tools/call ann, answer ann, tools/call bob, notifications/cancelled bob")
	})
}

func TestOneUsersCredentialsFailOnlyThatUser(t *testing.T) {
	runGated(t, config.Server{Headers: map[string]string{"Authorization": "Bearer of-the-entry"}}, "-valid", supplying(func(ctx context.Context, who messages.Principal) (http.Header, error) {
		switch user := userOf(ctx); {
		case user != who.Caller || who.Profile != "default" || who.Server != "s":
			return nil, fmt.Errorf("%+v is not %q", who, user)
		case user == "unknown":
			return nil, errNoSuchUser
		case user == "pasted":
			return bearer("token-valid\n"), nil
		case user == "cursed":
			panic("bad row")
		case user == "expired":
			return bearer("token-of-old"), nil
		default:
			return bearer(cmp.Or(user, "service") + "-valid"), nil
		}
	}), func(r *rig, g *gate) {
		events := r.Events(r.t.Context())
		for range 4 { // More than would open a breaker.
			for user, want := range map[string]string{"unknown": "no such user", "cursed": "bad row", "pasted": "Authorization has a line break", "expired": "who is [REDACTED]"} {
				err := r.callAs(user, "effect", `{}`)
				failed := r.fails(err, messages.NeedsLogin)
				if !strings.Contains(failed.Cause, want) || !strings.Contains(failed.Next, "Options.Credentials") || !failed.RetrySafe {
					t.Errorf("%s got %v", user, err)
				}
				equal(r, user+"'s error wraps the callback's", errors.Is(err, errNoSuchUser), user == "unknown")
			}
		}
		panics := 0
		for len(events) > 0 {
			if (<-events).Cause == "Options.Credentials panicked: bad row" {
				panics++
			}
		}
		equal(r, "panics that were reported", panics, 4)
		err := r.callAs("ann", "effect", `{}`)
		r.must(err)
		equal(r, "sent as ann", slices.Contains(g.posts.all(), "tools/call ann-valid"), true)
		equal(r, "effects", r.seen(faults.Effect), 1)
		equal(r, "restarts", r.status().Restarts, 0)
	})
}

func TestATaskIsFollowedWithItsCallersCredentials(t *testing.T) {
	runGated(t, config.Server{}, "", supplying(func(_ context.Context, who messages.Principal) (http.Header, error) {
		return bearer(cmp.Or(who.Caller, "nobody")), nil
	}), func(r *rig, g *gate) {
		g.results.Store(&map[string]string{
			"tools/list":   `{"tools":[{"name":"job","inputSchema":{"type":"object"},"execution":{"taskSupport":"required"}}]}`,
			"tools/call":   `{"task":{"taskId":"1","status":"working","pollInterval":100}}`,
			"tasks/get":    `{"taskId":"1","status":"completed"}`,
			"tasks/result": `{"content":[]}`,
		})
		r.must(r.Restart(r.t.Context(), "s"))
		synctest.Wait()
		r.must(r.callAs("ann", "job", `{}`))
		posts := slices.DeleteFunc(g.posts.all(), func(post string) bool { return !strings.HasPrefix(post, "tasks/") })
		slices.Sort(posts)
		equal(r, "the task's requests", strings.Join(slices.Compact(posts), ", "), "tasks/get ann, tasks/result ann")
	})
}

func TestRotatedCredentialsNeedNoReconnectAndWakeAParkedServer(t *testing.T) {
	var token atomic.Value
	runGated(t, config.Server{Policy: config.Policy{ParkInterval: config.Off}}, "first", supplying(func(context.Context, messages.Principal) (http.Header, error) {
		if token, ok := token.Load().(string); ok {
			return bearer(token), nil
		}
		return nil, errors.New("not yet")
	}), func(r *rig, g *gate) {
		equal(r, "with none", r.status().Parked, messages.ParkedForLogin)
		token.Store("the-first")
		time.Sleep(time.Second)
		equal(r, "with the first", r.status().State, messages.Ready)

		catalog, restarts := r.Catalog(), r.status().Restarts
		g.suffix.Store("second")
		token.Store("the-second")
		r.text("echo")
		equal(r, "restarts", r.status().Restarts, restarts)
		equal(r, "the catalog", r.Catalog(), catalog)

		g.suffix.Store("third")
		_, err := r.call("echo", `{}`)
		r.fails(err, messages.NeedsLogin)
		time.Sleep(time.Minute)
		posts := len(g.posts.all())
		time.Sleep(time.Hour)
		equal(r, "once refused", r.status().Parked, messages.ParkedForLogin)
		equal(r, "requests with the same token", len(g.posts.all()), posts)
		token.Store("the-third")
		time.Sleep(time.Second)
		equal(r, "with the third", r.status().State, messages.Ready)
	})
}

func TestEverNewCredentialsThatAreRefusedCauseNoStorm(t *testing.T) {
	runGated(t, config.Server{}, "-valid", supplying(func(context.Context, messages.Principal) (http.Header, error) {
		return bearer(rand.Text()), nil
	}), func(r *rig, _ *gate) {
		time.Sleep(time.Hour)
		if restarts := r.status().Restarts; restarts < 50 || restarts > 70 {
			t.Errorf("%d attempts in an hour, want about one a minute", restarts)
		}
	})
}

func TestProfilesAndInstancesConnectWithTheirOwnCredentials(t *testing.T) {
	credentials := supplying(func(_ context.Context, who messages.Principal) (http.Header, error) {
		return bearer(who.Profile + "/" + who.Caller), nil
	})
	for share, want := range map[config.Share]string{config.ShareAll: "default/ other/", config.ShareClient: "default/ other/ default/ann"} {
		runGated(t, config.Server{Share: share, Headers: map[string]string{"Authorization": "the same"}}, "", credentials, func(r *rig, g *gate) {
			r.apply("other", unchanged)
			err := r.callAs("ann", "echo", `{}`)
			r.must(err)
			var handshakes []string
			for _, post := range g.posts.all() {
				if token, ok := strings.CutPrefix(post, "initialize "); ok {
					handshakes = append(handshakes, token)
				}
			}
			equal(r, "handshakes", strings.Join(handshakes, " "), want)
		})
	}
}
