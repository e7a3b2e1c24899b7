package actors

import (
	"context"
	"io"
	"log/slog"
	"net/http"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/rs/zerolog"
	"go.opentelemetry.io/otel/trace"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/inspect"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// Options are what a host brings to a [System]. The zero value works.
type Options struct {
	// Logger gets transitions, warnings and the servers' own logs. The zero
	// value is silent. Its writer must not block.
	Logger zerolog.Logger
	// Slog, if not nil, gets the same in place of Logger. Its handler must not block.
	Slog *slog.Logger
	// ActorSystem is the host's own, to run the tree in. Close leaves it running.
	ActorSystem *actor.ActorSystem
	// StateDir holds logs, caches and pins in place of hermes-mcp in the Config's
	// Home. With neither, nothing is written to disk.
	StateDir string
	// History, if not empty, keeps a history of calls and restarts in the state directory, for
	// `hermes-mcp calls` and the status page. It is the name that they show for this program.
	History string
	// HTTPClient lends its Transport to every HTTP request that we make. For servers
	// and OAuth, its Timeout, Jar and CheckRedirect are not used. The requests of a call
	// have the values of that call's context.
	HTTPClient *http.Client
	// Credentials returns headers for a request to a remote server, which replace the entry's.
	// Without an Authorization header, a stored login still applies. It is asked for every
	// request, concurrently, with the values of the call's context, so it should cache.
	//
	// An error fails a call as needing a login. If the server refuses what its connection is
	// given, or that fails, the server is parked, and Credentials is asked each second for
	// something new. Profiles never share a remote server while it is set.
	Credentials func(context.Context, messages.Principal) (http.Header, error)
	// TokenStore keeps OAuth logins in place of files.
	TokenStore messages.TokenStore
	// Dial stands in for starting a stdio server's command. The stream carries
	// one JSON-RPC message a line, and closing it ends the server.
	Dial func(context.Context, config.Server) (io.ReadWriteCloser, error)

	// Approve decides whether a tool of an untrusted server may run. Nil refuses
	// all but read-only tools. Like Elicit and Sample it gets the context of the
	// call that caused it, and may run concurrently.
	Approve func(context.Context, messages.Approval) (bool, error)
	// Elicit puts a server's form to the user. Fields that an accepted one leaves
	// out get their defaults. Nil does not advertise it.
	Elicit func(ctx context.Context, server string, params *mcp.ElicitParams) (*mcp.ElicitResult, error)
	// Sample lends a server the host's model. Nil does not advertise it.
	Sample func(ctx context.Context, server string, params *mcp.CreateMessageWithToolsParams) (*mcp.CreateMessageWithToolsResult, error)

	// TracerProvider, if not nil, gets an OpenTelemetry span for each request, whose context is
	// sent to the server in _meta.
	TracerProvider trace.TracerProvider
	// Middleware wraps every call, read and completion, the first one outermost.
	Middleware []Middleware

	// Gateway says that the System serves unrelated clients. Names are then
	// server__tool within 48 characters, a tool's own errors do not count towards
	// the breaker, and questions are advertised, since callers answer them.
	Gateway bool
	// Apps tells servers that the host can show their views. See [messages.Tool.View].
	Apps bool
	// OneShot is for a program that runs once and should not sit through backoff. A
	// server that has not proved itself parks at its first failure, and no timer wakes it.
	OneShot bool
	// Cluster places servers in other processes, for package cluster and the command. Hosts
	// leave it nil: its type is internal, and may change in any release.
	Cluster backend.Placer
	// Inspect is for the tests that the command makes of a server. Its type is internal too.
	Inspect inspect.Hooks
}
