package actors_test

import (
	"fmt"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

func (s setup) traced(t *testing.T, test func(r *rig, spans *tracetest.SpanRecorder)) {
	t.Helper()
	spans := tracetest.NewSpanRecorder()
	s.opts.TracerProvider = sdk.NewTracerProvider(sdk.WithSpanProcessor(spans))
	s.run(t, func(r *rig) { test(r, spans) })
}

// describe returns a span's name and status, those attributes, and its events.
func describe(span sdk.ReadOnlySpan, keys ...attribute.Key) string {
	words, attributes := []string{span.Name(), span.Status().Code.String()}, attribute.NewSet(span.Attributes()...)
	for _, key := range keys {
		value, _ := attributes.Value(key)
		words = append(words, value.AsString())
	}
	for _, ev := range span.Events() {
		words = append(words, fmt.Sprintf("%s=%v", strings.TrimPrefix(ev.Name, "hermes_mcp."), ev.Attributes[0].Value.AsInterface()))
	}
	return strings.Join(words, " ")
}

func TestASpanDescribesItsCall(t *testing.T) {
	setup{}.remote().traced(t, func(r *rig, spans *tracetest.SpanRecorder) {
		ctx, parent := sdk.NewTracerProvider().Tracer("host").Start(r.t.Context(), "the host's")
		_, err := r.Call(ctx, "mcp__s__echo", []byte(`{"text":"private"}`), nil)
		r.must(err)
		span := spans.Ended()[0]
		equal(r, "parent", span.Parent().SpanID(), parent.SpanContext().SpanID())
		equal(r, "span", describe(span, "mcp.method.name", "gen_ai.tool.name", "gen_ai.operation.name", "network.transport", "server.address", "mcp.protocol.version"),
			"tools/call echo Unset tools/call echo execute_tool tcp s.invalid 2025-11-25")
		equal(r, "it has the arguments", strings.Contains(fmt.Sprint(span.Attributes()), "private"), false)
	})
}

func TestSpansShowQueueingRestartsAndFailures(t *testing.T) {
	setup{}.traced(t, func(r *rig, spans *tracetest.SpanRecorder) {
		for _, p := range []*pending{r.begin(request("sleep", `{"ms":2000}`)), r.begin(request("die", `{}`)), r.begin(request("echo", `{}`))} {
			_ = p.wait() // The spans have the outcomes.
		}
		_, _ = r.Do(r.t.Context(), request("nosuch", `{}`))
		got := map[string]string{}
		for _, span := range spans.Ended() {
			got[span.Name()] = describe(span, "error.type")
		}
		equal(r, "the crash", got["tools/call die"], "tools/call die Error outcome_unknown restart=lost queued=2")
		equal(r, "the next call", got["tools/call echo"], "tools/call echo Unset  restart=connecting restart=ready queued=2")
		equal(r, "no tool", got["tools/call nosuch"], "tools/call nosuch Error unknown_name")
	})
}

func TestASpanHidesTheCredentialsInAURI(t *testing.T) {
	setup{}.traced(t, func(r *rig, spans *tracetest.SpanRecorder) {
		_, _ = r.Do(r.t.Context(), messages.Request{Method: messages.ReadResource, Server: "s", Name: "db://me:hunter2@host/x?token=hunter2"})
		span := spans.Ended()[0]
		equal(r, "the URI is there", strings.Contains(describe(span, "mcp.resource.uri"), "db://me:[REDACTED]@host/x?token=[REDACTED]"), true)
		equal(r, "the status has them", strings.Contains(span.Status().Description, "hunter2"), false)
	})
}

func TestAServerCanBeLeftOutOfTracing(t *testing.T) {
	withPolicy(config.Policy{Tracing: config.No}).traced(t, func(r *rig, spans *tracetest.SpanRecorder) {
		r.must(r.begin(request("echo", `{}`)).wait())
		equal(r, "spans", len(spans.Ended()), 0)
	})
}

func TestBaggageDoesNotReachAnUntrustedServer(t *testing.T) {
	for _, untrusted := range []bool{false, true} {
		setup{entry: config.Server{Untrusted: untrusted}}.traced(t, func(r *rig, spans *tracetest.SpanRecorder) {
			_, _ = r.Do(r.t.Context(), messages.Request{Method: messages.ReadResource, Server: "s", Name: "test://x", Meta: []byte(`{"baggage":"user=ann"}`)})
			received := r.server.Ledger().Of(faults.Received, "resources/read")[0].Detail
			equal(r, "it has the baggage", strings.Contains(received, "user=ann"), !untrusted)
			equal(r, "it has our span", strings.Contains(received, spans.Ended()[0].SpanContext().SpanID().String()), true)
		})
	}
}
