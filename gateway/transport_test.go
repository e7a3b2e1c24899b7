package gateway_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/gateway"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

type userKey struct{}

// A greeting is the result of the one tool that withTransport's servers have.
type greeting struct{ Text string }

// withTransport runs a test on a host's System, whose middleware passes the user in a call's
// context to the tool. The bubble fails if a connection leaves a goroutine behind.
func withTransport(t *testing.T, test func(*testing.T, *actors.System, *gateway.Gateway)) {
	synctest.Test(t, func(t *testing.T) {
		server := mcp.NewServer(&mcp.Implementation{Name: "greeter"}, nil)
		mcp.AddTool(server, &mcp.Tool{Name: "greet"}, func(_ context.Context, _ *mcp.CallToolRequest, in greeting) (*mcp.CallToolResult, greeting, error) {
			return nil, greeting{"hello " + in.Text}, nil
		})
		sys, err := actors.Start(t.Context(), &config.Config{}, actors.Options{Middleware: []actors.Middleware{func(next actors.Handler) actors.Handler {
			return func(ctx context.Context, in *actors.Invocation) (messages.Result, error) {
				in.Request.Arguments = fmt.Appendf(nil, `{"Text":"%v of %s"}`, ctx.Value(userKey{}), in.Profile)
				return next(ctx, in)
			}
		}}})
		if err != nil {
			t.Fatal(err)
		}
		defer sys.Close()
		if err := sys.Apply(t.Context(), &config.Config{Profile: "acme", Servers: []config.Server{
			{Name: "s", InProcess: server, Share: config.ShareClient}, {Name: "elsewhere", InProcess: server, Projects: []string{"/elsewhere"}},
		}}); err != nil {
			t.Fatal(err)
		}
		test(t, sys, gateway.New(sys, gateway.Options{}))
	})
}

func TestATransportConnectsAgainAndCarriesEachCallsValues(t *testing.T) {
	withTransport(t, func(t *testing.T, sys *actors.System, gw *gateway.Gateway) {
		transport := gw.Transport(gateway.Scope{Profile: "acme"})
		// One that can be asked questions has its calls run apart from its requests.
		asked := &mcp.ClientOptions{ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) { return nil, nil }}
		for _, opts := range []*mcp.ClientOptions{nil, asked} {
			for _, revision := range []string{"2025-11-25", "2026-07-28"} {
				session, err := mcp.NewClient(&mcp.Implementation{Name: "agent"}, opts).Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: revision})
				if err != nil {
					t.Fatal(err)
				}
				if listed, err := session.ListTools(t.Context(), nil); err != nil || len(listed.Tools) != 1 || listed.Tools[0].Name != "mcp__s__greet" {
					t.Fatalf("%s listed %+v, %v", revision, listed, err)
				}
				var calls sync.WaitGroup
				for _, user := range []string{"ann", "bob", "cy"} {
					calls.Go(func() {
						res, err := session.CallTool(context.WithValue(t.Context(), userKey{}, user), &mcp.CallToolParams{Name: "mcp__s__greet"})
						if err != nil || fmt.Sprint(res.StructuredContent) != "map[Text:hello "+user+" of acme]" {
							t.Errorf("%s gave %s %+v, %v", revision, user, res, err)
						}
					})
				}
				calls.Wait()
				if _, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "mcp__elsewhere__greet"}); !strings.Contains(fmt.Sprint(err), "only in its projects") {
					t.Errorf("another project's tool gave %v", err)
				}
				if err := session.Close(); err != nil {
					t.Error(err)
				}
				if status := sys.Profile("acme").Status(); len(status) != 2 {
					t.Errorf("an instance outlived its session: %+v", status)
				}
			}
		}
	})
}

func TestATransportListsAProfileThatIsAddedLongAfterTheStart(t *testing.T) {
	withTransport(t, func(t *testing.T, sys *actors.System, gw *gateway.Gateway) {
		time.Sleep(time.Hour)
		slow := mcp.NewServer(&mcp.Implementation{Name: "slow"}, nil)
		slow.AddTool(&mcp.Tool{Name: "late", InputSchema: map[string]any{"type": "object"}}, nil)
		slow.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
			return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
				time.Sleep(100 * time.Millisecond)
				return next(ctx, method, req)
			}
		})
		if err := sys.Apply(t.Context(), &config.Config{Profile: "globex", Servers: []config.Server{{Name: "s", InProcess: slow}}}); err != nil {
			t.Fatal(err)
		}
		session, err := mcp.NewClient(&mcp.Implementation{Name: "agent"}, nil).Connect(t.Context(), gw.Transport(gateway.Scope{Profile: "globex"}), nil)
		if err != nil {
			t.Fatal(err)
		}
		defer session.Close()
		if listed, err := session.ListTools(t.Context(), nil); err != nil || len(listed.Tools) != 1 {
			t.Errorf("listed %+v, %v", listed, err)
		}
	})
}

func TestATransportNeedsItsProfileAndItsGateway(t *testing.T) {
	withTransport(t, func(t *testing.T, _ *actors.System, gw *gateway.Gateway) {
		if _, err := gw.Transport(gateway.Scope{Profile: "nobody"}).Connect(t.Context()); fmt.Sprint(err) != `there is no profile "nobody"` {
			t.Errorf("got %v", err)
		}
		transport := gw.Transport(gateway.Scope{})
		session, err := mcp.NewClient(&mcp.Implementation{Name: "agent"}, nil).Connect(t.Context(), transport, nil)
		if err != nil {
			t.Fatal(err)
		}
		if err := gw.Shutdown(t.Context()); err != nil {
			t.Error(err)
		}
		_ = session.Wait()
		if _, err := transport.Connect(t.Context()); err == nil {
			t.Error("it connected after Shutdown")
		}
	})
}
