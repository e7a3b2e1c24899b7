package main

import (
	"context"
	"log"
	"os"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

// spansTo returns a tracer that exports each span as it ends.
func spansTo(collector string) trace.Tracer {
	exporter, err := otlptracehttp.New(context.Background(), otlptracehttp.WithEndpointURL(collector+"/v1/traces"))
	if err != nil {
		log.Fatal(err)
	}
	return sdk.NewTracerProvider(sdk.WithSyncer(exporter)).Tracer("test")
}

// tracedServer has the tool "work", whose span goes to the collector that its argument names.
func tracedServer() {
	tracer, server := spansTo(os.Args[1]), mcp.NewServer(&mcp.Implementation{Name: "traced"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "work"}, func(ctx context.Context, req *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, any, error) {
		parent, _ := req.Params.Meta["traceparent"].(string)
		_, span := tracer.Start(propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": parent}), "the server's")
		span.End()
		return &mcp.CallToolResult{}, nil, nil
	})
	_ = server.Run(context.Background(), &mcp.StdioTransport{}) // It ends with its input.
}
