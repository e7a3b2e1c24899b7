//go:build unix

package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
)

// A receiver takes spans over OTLP.
type receiver struct {
	mu    sync.Mutex
	spans []*otlp.Span
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	var batch collector.ExportTraceServiceRequest
	if body, err := io.ReadAll(req.Body); err != nil || proto.Unmarshal(body, &batch) != nil {
		w.WriteHeader(http.StatusBadRequest)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, resource := range batch.GetResourceSpans() {
		for _, scope := range resource.GetScopeSpans() {
			r.spans = append(r.spans, scope.GetSpans()...)
		}
	}
}

// descendants names the spans below one, each the child of the one before. It starts at the root for nil.
func (r *receiver) descendants(parent *otlp.Span) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	var names []string
	for range r.spans {
		for _, s := range r.spans {
			if string(s.GetParentSpanId()) == string(parent.GetSpanId()) && (parent == nil || string(s.GetTraceId()) == string(parent.GetTraceId())) {
				names, parent = append(names, strings.TrimPrefix(s.GetKind().String(), "SPAN_KIND_")+" "+s.GetName()), s
			}
		}
	}
	return strings.Join(names, " > ")
}

func TestOneTraceJoinsTheClientOurselvesAndTheServer(t *testing.T) {
	const client, server = "INTERNAL the client's > ", "INTERNAL the server's"
	for way, want := range map[string]string{
		"run --set tracing=true -- traced URL": client + "SERVER tools/call work > CLIENT tools/call work > " + server,
		"run -- traced URL":                    client + server,
		"serve":                                client + "SERVER tools/call a__work > CLIENT tools/call work > " + server,
		"connect":                              client + "SERVER tools/call a__work > CLIENT tools/call work > " + server,
		"call a work":                          "CLIENT tools/call work > " + server,
	} {
		t.Run(way, func(t *testing.T) {
			d, got := newTestHome(t, ""), new(receiver)
			listener := httptest.NewServer(got)
			defer listener.Close()
			d.write("mcp.toml", "")
			d.write("config.yaml", fmt.Sprintf("mcp:\n  gateway: {startup_wait: 120}\n  environment: {PATH: %q, OTEL_EXPORTER_OTLP_ENDPOINT: %[2]q}\n"+
				"mcp_servers:\n  a: {command: traced, args: [%[2]q]}\n", os.Getenv("PATH"), listener.URL))
			cmd := d.command(strings.Fields(strings.Replace(way, "URL", listener.URL, 1))...)
			cmd.Env = append(cmd.Env, "OTEL_EXPORTER_OTLP_ENDPOINT="+listener.URL)
			if strings.HasPrefix(way, "call") {
				d.must(cmd.Run())
			} else {
				t.Run("an editor", func(t *testing.T) { // Its end waits for the command's.
					d := &testHome{served: &served{t: t, home: d.home}}
					e, tool := d.open(cmd), "a__work"
					if strings.HasPrefix(way, "run") {
						tool = "work"
					}
					e.reply()
					_, span := spansTo(listener.URL).Start(t.Context(), "the client's")
					defer span.End()
					e.ask("tools/call", fmt.Sprintf(`{"name":%q,"_meta":{"traceparent":"00-%s-%s-01"}}`, tool, span.SpanContext().TraceID(), span.SpanContext().SpanID()))
				})
				stopGateways(d.home)
			}
			d.equal("the trace", got.descendants(nil), want)
		})
	}
}
