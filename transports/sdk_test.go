package transports_test

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/transports"
)

const regionSchema = `{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"Region"}}}`

func sdkServer(cancelled chan<- struct{}) *mcp.Server {
	s := mcp.NewServer(&mcp.Implementation{Name: "sdk", Version: "1"}, &mcp.ServerOptions{
		Instructions:       "be kind",
		PageSize:           1,
		SubscribeHandler:   func(context.Context, *mcp.SubscribeRequest) error { return nil },
		UnsubscribeHandler: func(context.Context, *mcp.UnsubscribeRequest) error { return nil },
	})
	s.AddResource(&mcp.Resource{URI: "a:b", Name: "b"}, nil)
	for _, name := range []string{"echo", "hang"} {
		s.AddTool(&mcp.Tool{Name: name, InputSchema: json.RawMessage(regionSchema)},
			func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				err := req.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: req.Params.GetProgressToken(), Progress: 1})
				if name == "hang" {
					<-ctx.Done()
					close(cancelled)
				}
				return &mcp.CallToolResult{StructuredContent: req.Params.Arguments}, err
			})
	}
	return s
}

// notes is a Handler that passes on the methods of notifications.
type notes struct {
	recorder
	methods chan string
}

func (n *notes) Notify(_ transports.Exchange, method string, _ json.RawMessage) {
	select {
	case n.methods <- method:
	default:
	}
}

// await provokes a notification until it comes: the GET stream opens in its own time.
func (n *notes) await(t *testing.T, method string, provoke func()) {
	t.Helper()
	for deadline := time.After(time.Minute); ; {
		provoke()
		select {
		case got := <-n.methods:
			if got == method {
				return
			}
		case <-time.After(100 * time.Millisecond):
		case <-deadline:
			t.Fatalf("no %s", method)
		}
	}
}

func TestAgainstSDKServers(t *testing.T) {
	type getter = func(*http.Request) *mcp.Server
	streamable := func(opts *mcp.StreamableHTTPOptions) func(getter) http.Handler {
		return func(get getter) http.Handler { return mcp.NewStreamableHTTPHandler(get, opts) }
	}
	legacySSE := func(get getter) http.Handler { return mcp.NewSSEHandler(get, nil) }
	for name, tt := range map[string]struct {
		server    config.Server
		handler   func(getter) http.Handler
		transport config.Transport
	}{
		"stdio":        {transport: config.Stdio},
		"modern stdio": {server: stateless, transport: config.Stdio},
		"http":         {handler: streamable(nil), transport: config.HTTP},
		"modern http":  {stateless, streamable(&mcp.StreamableHTTPOptions{Stateless: true, PropagateRequestCancellation: true}), config.HTTP},
		"sse":          {config.Server{Transport: config.SSE}, legacySSE, config.SSE},
		"sse fallback": {handler: legacySSE, transport: config.SSE},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, cancelled, handler := t.Context(), make(chan struct{}), &notes{methods: make(chan string, 16)}
			server, opts := sdkServer(cancelled), transports.Options{Server: &tt.server, Handler: handler}
			var c *transports.Conn
			var err error
			if tt.handler == nil {
				c, err = transports.Stdio(ctx, func(context.Context) (io.ReadWriteCloser, error) {
					ours, theirs := net.Pipe()
					_, err := server.Connect(ctx, &mcp.IOTransport{Reader: theirs, Writer: theirs}, nil)
					return ours, err
				}, opts)
			} else {
				web := httptest.NewServer(tt.handler(func(*http.Request) *mcp.Server { return server }))
				defer web.Close()
				c, err = transports.HTTP(ctx, web.URL, web.Client(), opts)
			}
			must(t, err)
			defer c.Close()

			info := c.Info()
			equal(t, info.Transport, tt.transport)
			equal(t, info.Modern, tt.server.Protocol == config.Stateless)
			equal(t, string(info.ServerInfo)+info.Instructions, `{"name":"sdk","version":"1"}be kind`)
			must(t, c.Probe(ctx))
			list, err := c.List(ctx, transports.Tools)
			must(t, err)
			equal(t, len(list.Items), 2)

			const arguments = `{"region":"Zürich","n":9007199254740993}`
			e := sendRequest(c, transports.Request{Name: "echo", Arguments: []byte(arguments), InputSchema: []byte(regionSchema), LogLevel: "debug"})
			if e.wait(t); !strings.Contains(e.result, arguments) || len(e.progress) != 1 {
				t.Errorf("got %s, %v, after %d progress", e.result, e.err, len(e.progress))
			}

			e = sendRequest(c, transports.Request{Name: "hang"})
			<-e.progress
			equal(t, c.Cancel(e.id, "enough"), true)
			<-cancelled

			must(t, c.Subscribe(ctx, "a:b"))
			handler.await(t, "notifications/resources/updated", func() {
				must(t, server.ResourceUpdated(ctx, &mcp.ResourceUpdatedNotificationParams{URI: "a:b"}))
			})
			must(t, c.Unsubscribe(ctx, "a:b"))
			handler.await(t, "notifications/tools/list_changed", func() {
				server.AddTool(&mcp.Tool{Name: "new", InputSchema: json.RawMessage(regionSchema)}, nil)
			})
			must(t, c.Close())
			equalAll(t, handler.warnings)
		})
	}
}
