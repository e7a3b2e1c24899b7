package telemetry

import (
	"strings"
	"testing"
)

func TestTheVariablesChooseTheProtocol(t *testing.T) {
	const endpoint = "EXPORTER_OTLP_ENDPOINT=http://localhost:1 "
	for _, c := range []struct {
		mode            Mode
		variables, want string
	}{
		{Own, "SERVICE_NAME=x", ""},
		{Own, endpoint, protocolHTTP},
		{Own, "TRACES_EXPORTER=otlp", protocolHTTP},
		{Own, endpoint + "EXPORTER_OTLP_PROTOCOL=http/json EXPORTER_OTLP_TRACES_PROTOCOL=grpc", protocolGRPC},
		{Own, endpoint + "SDK_DISABLED=TRUE", ""},
		{Own, endpoint + "TRACES_EXPORTER=none", ""},
		{Own, "TRACES_EXPORTER=zipkin", `OTEL_TRACES_EXPORTER is "zipkin", and only otlp is supported`},
		{Off, endpoint, ""},
		{Borrowed, "", protocolHTTP},
	} {
		variables := map[string]string{}
		for pair := range strings.FieldsSeq(c.variables) {
			name, value, _ := strings.Cut(pair, "=")
			variables["OTEL_"+name] = value
		}
		got, err := protocolOf(func(name string) string { return variables[name] }, c.mode)
		if err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("%v: got %q, want %q", c, got, c.want)
		}
	}
}
