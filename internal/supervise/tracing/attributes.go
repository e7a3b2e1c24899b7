package tracing

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/util/redact"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/mcpheader"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// maxText bounds what a client or a server can put in a span.
const maxText = 512

// text returns an attribute, or none for an empty value. An exporter refuses a whole batch
// that has invalid UTF-8.
func text(key, value string) []attribute.KeyValue {
	if value == "" {
		return nil
	}
	return []attribute.KeyValue{attribute.String(key, bounded(value))}
}

// bounded also hides what looks like a credential, which a URI may hold and an error may repeat.
func bounded(s string) string {
	s = redact.URLPasswords(new(redact.Redactor).String(s))
	return strings.ToValidUTF8(s[:min(len(s), maxText)], "")
}

// summary leaves out the stderr that a cause may quote, which can hold other callers' data.
func summary(cause string) string { return bounded(failure.WithoutStderr(cause)) }

// describeRequest returns a span's name, which never has a URI, and what is asked for.
func describeRequest(method messages.Method, name string) (string, []attribute.KeyValue) {
	span, all := string(method), text("mcp.method.name", string(method))
	switch method {
	case messages.CallTool:
		span += " " + name
		all = slices.Concat(all, text("gen_ai.tool.name", name), text("gen_ai.operation.name", "execute_tool"))
	case messages.GetPrompt:
		span += " " + name
		all = append(all, text("gen_ai.prompt.name", name)...)
	case messages.ReadResource:
		all = append(all, text("mcp.resource.uri", name)...)
	default:
	}
	return bounded(span), all
}

func describeOrigin(from backend.Origin) []attribute.KeyValue {
	return slices.Concat(describeID(from.RequestID), text("mcp.protocol.version", from.Revision),
		text("mcp.session.id", from.Header.Get(mcpheader.SessionID)), describeNetwork(from.Header != nil))
}

func describeID(raw json.RawMessage) []attribute.KeyValue {
	id, _ := jsonrpc.String(raw)
	return text("jsonrpc.request.id", cmp.Or(id, string(raw)))
}

func describeNetwork(overHTTP bool) []attribute.KeyValue {
	if overHTTP {
		return slices.Concat(text("network.transport", "tcp"), text("network.protocol.name", "http"))
	}
	return text("network.transport", "pipe")
}

// describeServer gives only the host and port of a URL, since the rest may hold a key.
func describeServer(call *backend.Call) []attribute.KeyValue {
	remote := call.Entry.Kind() != config.Stdio
	all := slices.Concat(text("hermes_mcp.server", call.Entry.Name), text("hermes_mcp.profile", call.Profile), describeNetwork(remote))
	if call.Frame != nil {
		all = append(all, describeID(call.Frame.ID)...) // The server gets the client's own id.
	} else if call.Listing != nil {
		all = append(all, text("mcp.protocol.version", call.Listing.Revision)...)
	}
	if address, err := url.Parse(call.Entry.URL); remote && err == nil {
		port, _ := strconv.Atoi(cmp.Or(address.Port(), map[string]string{"http": "80", "https": "443"}[address.Scheme]))
		all = append(all, attribute.String("server.address", address.Hostname()), attribute.Int("server.port", port))
	}
	return all
}

func describeOutcome(span trace.Span, result messages.Result, err error) {
	var kind, description string
	switch e, ours := errors.AsType[*messages.Error](err); {
	case ours && e.RPC != nil:
		kind, description = strconv.FormatInt(e.RPC.Code, 10), e.RPC.Message
		span.SetAttributes(text("rpc.response.status_code", kind)...)
	case ours && e.Kind == messages.Timeout:
		kind, description = "timeout", e.Cause
	case ours:
		words, _, _ := strings.Cut(string(e.Kind), ",")
		kind, description = strings.ReplaceAll(words, " ", "_"), e.Cause
	case err != nil:
		kind, description = "_OTHER", err.Error()
	case result.IsError:
		kind = "tool_error"
	default:
		return
	}
	span.SetAttributes(text("error.type", kind)...)
	span.SetStatus(codes.Error, summary(description))
}
