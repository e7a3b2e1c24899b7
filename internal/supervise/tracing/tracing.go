// Package tracing describes calls as OpenTelemetry spans, by the semantic conventions for MCP.
// It uses only the tracing API, so that a host links no exporter through it.
package tracing

import (
	"context"
	"encoding/json"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/util/version"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A Tracer makes the spans of one System.
type Tracer struct{ tracer trace.Tracer }

// New returns nil if there is no provider.
func New(provider trace.TracerProvider) *Tracer {
	if provider == nil {
		return nil
	}
	return &Tracer{provider.Tracer("github.com/hermes-mcp/hermes-mcp", trace.WithInstrumentationVersion(version.Module()))}
}

// Traces reports whether a call gets spans here. entry is nil if it leads to no server. One from
// another node has them there. What sets up a transparent session is kept for the server's next
// process, and so must not name a span.
func Traces(call *backend.Call, entry *config.Server) bool {
	return !call.Forwarded && (call.Frame == nil || !call.Frame.IsSetup()) && (entry == nil || entry.Policy.Tracing.Or(true))
}

// Spans are those of one call: as its server's client, and in a gateway as its client's server.
type Spans struct {
	served, sent trace.Span
	began        time.Time
}

// Start begins a call's spans. Their parent is the span that its _meta names, and else that of its
// HTTP request or of ctx. When there are both, the second is linked.
func (t *Tracer) Start(ctx context.Context, call *backend.Call) (context.Context, Spans) {
	var from backend.Origin
	if call.Inbound != nil {
		from = call.Inbound.Origin()
	}
	if !trace.SpanContextFromContext(ctx).IsValid() {
		ctx = propagation.TraceContext{}.Extract(ctx, propagation.HeaderCarrier(from.Header))
	}
	ambient := trace.LinkFromContext(ctx)
	ctx = propagation.TraceContext{}.Extract(ctx, &carrier{call.Request.Meta})
	var links []trace.Link
	if ambient.SpanContext.IsValid() && ambient.SpanContext.SpanID() != trace.SpanContextFromContext(ctx).SpanID() {
		links = append(links, ambient)
	}
	spans := Spans{began: call.Began}
	name, asked := describeRequest(call.Request.Method, call.Request.Name)
	if call.Inbound != nil {
		ctx, spans.served = t.tracer.Start(ctx, name, trace.WithSpanKind(trace.SpanKindServer), trace.WithLinks(links...),
			trace.WithAttributes(asked...), trace.WithAttributes(describeOrigin(from)...))
		links = nil
	}
	ctx, spans.sent = t.tracer.Start(ctx, name, trace.WithSpanKind(trace.SpanKindClient), trace.WithLinks(links...), trace.WithAttributes(asked...))
	return context.WithValue(ctx, sentKey{}, spans.sent), spans
}

// sentKey leads from a call's context to its own span. A host's span is never ours to add to.
type sentKey struct{}

// Inject names the span of ctx in the request that a call's server is about to be sent, and
// describes that server.
func Inject(ctx context.Context, call *backend.Call) {
	sent, traced := ctx.Value(sentKey{}).(trace.Span)
	if !traced {
		return
	}
	if call.Frame == nil {
		name, asked := describeRequest(call.Request.Method, call.Name)
		sent.SetName(name)
		sent.SetAttributes(asked...)
	}
	sent.SetAttributes(describeServer(call)...)
	meta := carrier{call.Request.Meta}
	propagation.TraceContext{}.Inject(ctx, &meta)
	if call.Entry.Untrusted { // Baggage is the caller's own data, such as who the user is.
		meta.object = jsonrpc.Set(meta.object, "baggage", nil)
	} else if meta.Get("baggage") == "" {
		propagation.Baggage{}.Inject(ctx, &meta)
	}
	call.Request.Meta = meta.object
	if f := call.Frame; f != nil && meta.object != nil && (f.Params == nil || jsonrpc.IsObject(f.Params)) {
		f.Params = jsonrpc.Set(f.Params, "_meta", meta.object)
		f.Raw = jsonrpc.Set(f.Raw, "params", f.Params)
	}
}

// End ends the spans with a call's outcome.
func (s Spans) End(call *backend.Call, result messages.Result, err error) {
	if queued := call.Times.Queued; queued >= time.Millisecond {
		s.sent.AddEvent("hermes_mcp.queued", trace.WithTimestamp(s.began.Add(queued)),
			trace.WithAttributes(attribute.Float64("hermes_mcp.queue.duration", queued.Seconds())))
	}
	for _, span := range []trace.Span{s.sent, s.served} {
		if span != nil {
			describeOutcome(span, result, err)
			span.End()
		}
	}
}

// Restart adds a step in the restart of a call's server to the call's span, if it has one.
func Restart(ctx context.Context, step, cause string) {
	if sent, traced := ctx.Value(sentKey{}).(trace.Span); traced {
		sent.AddEvent("hermes_mcp.restart", trace.WithAttributes(attribute.String("hermes_mcp.state", step), attribute.String("hermes_mcp.cause", summary(cause))))
	}
}

// A carrier is a _meta object, in which the trace context has the names of its HTTP headers.
type carrier struct{ object json.RawMessage }

func (c *carrier) Get(key string) string { return jsonrpc.GetString(c.object, key) }
func (c *carrier) Set(key, value string) { c.object = jsonrpc.Set(c.object, key, jsonrpc.Quote(value)) }

func (c *carrier) Keys() (keys []string) {
	for key := range jsonrpc.Members(c.object) {
		keys = append(keys, key)
	}
	return keys
}
