// Package telemetry exports the command's spans as the OTEL_* variables say.
package telemetry

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/hermes-mcp/hermes-mcp/internal/util/version"
)

// flushWait is how long a collector that is down may delay our exit.
const flushWait = 2 * time.Second

// A Mode says whose the variables are.
type Mode int

const (
	// Own follows them, and exports nothing unless they name an endpoint or an exporter.
	Own Mode = iota
	// Borrowed exports where a server that has our environment does, under our own service name.
	Borrowed
	// Off leaves them to that server.
	Off
)

// Start returns a nil provider when nothing is to be exported. stop sends the spans that wait.
// A setting that cannot be followed is a warning, since calls matter more than their spans.
func Start(ctx context.Context, mode Mode, log zerolog.Logger) (provider trace.TracerProvider, stop func()) {
	warn := log.Sample(&zerolog.BurstSampler{Burst: 1, Period: time.Minute})
	report := func(err error) { warn.Warn().Err(err).Msg("spans are not exported") }
	protocol, err := protocolOf(os.Getenv, mode)
	var exporter sdk.SpanExporter
	switch protocol {
	case protocolGRPC:
		exporter, err = otlptracegrpc.New(ctx)
	case protocolHTTP:
		exporter, err = otlptracehttp.New(ctx)
	}
	if err != nil {
		report(err)
	}
	if err != nil || exporter == nil {
		return nil, func() {}
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(report))
	own := resource.NewSchemaless(attribute.String("service.name", "hermes-mcp"), attribute.String("service.version", version.Module()))
	if mode == Own {
		own, _ = resource.Merge(own, resource.Environment()) // Only two schemas can conflict, and ours has none.
	}
	p := sdk.NewTracerProvider(sdk.WithBatcher(exporter), sdk.WithResource(own))
	return p, func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushWait)
		defer cancel()
		if err := p.Shutdown(ctx); err != nil {
			report(err)
		}
	}
}

const protocolHTTP, protocolGRPC = "http/protobuf", "grpc"

// protocolOf returns the protocol to export in, or "".
func protocolOf(getenv func(string) string, mode Mode) (string, error) {
	setting := func(name string) string { return strings.ToLower(strings.TrimSpace(getenv("OTEL_" + name))) }
	exporter := setting("TRACES_EXPORTER")
	asked := mode == Borrowed || cmp.Or(exporter, setting("EXPORTER_OTLP_TRACES_ENDPOINT"), setting("EXPORTER_OTLP_ENDPOINT")) != ""
	switch protocol := cmp.Or(setting("EXPORTER_OTLP_TRACES_PROTOCOL"), setting("EXPORTER_OTLP_PROTOCOL"), protocolHTTP); {
	case mode == Off, !asked, exporter == "none", setting("SDK_DISABLED") == "true":
		return "", nil
	case exporter != "" && !slices.Contains(strings.Split(exporter, ","), "otlp"):
		return "", fmt.Errorf("OTEL_TRACES_EXPORTER is %q, and only otlp is supported", exporter)
	case protocol == "http/json": // The exporter lacks it, and a collector takes both encodings on one port.
		return protocolHTTP, nil
	case protocol != protocolHTTP && protocol != protocolGRPC:
		return "", fmt.Errorf("the OTLP protocol is %q, which is neither %s nor %s", protocol, protocolHTTP, protocolGRPC)
	default:
		return protocol, nil
	}
}
