package exercise

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/service/exercise/arguments"
	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/schema"
)

var (
	// The SDKs check a handler's result themselves, and send these errors in its place.
	sdkBadResult = lazy.Regexp(`^(.{0,60}: )?Invalid tools/call result`)
	sdkBadOutput = lazy.Regexp(`^(.{0,60}: )?(Output validation error|Invalid structured content for tool|validating tool output)`)
	// uncaught is how runtimes word the mistakes of a program, as against those of its input.
	uncaught = lazy.Regexp(`Cannot read propert(y|ies) .*of (undefined|null)|is not a function|is not iterable|Maximum call stack size|` +
		`'NoneType' object|Traceback \(most recent|nil pointer dereference|NullPointerException`)
)

const (
	resultAdvice = "Return an object whose content is a list of text, image, audio, resource or resource_link blocks. Clients refuse anything else."
	outputAdvice = "Return structuredContent that fits the outputSchema with every result that is not an error, or correct the schema."
)

// judge checks one answer.
func (r *run) judge(s step, args json.RawMessage, got reply) {
	t := s.tool
	found := func(kind string, severity Severity, text, advice string) {
		answer := string(got.result)
		if got.err != nil {
			answer = got.err.Error()
		}
		r.found(t.finding(kind, severity, args, text, "it answered "+r.findings.quote(answer)).advise(advice))
	}
	severity := Error
	if s.unreasonable() {
		severity = Warning
	}
	switch got.outcome {
	case succeeded:
		t.count.Succeeded++
	case unusable:
		found("result", severity, "sent a reply that cannot be used", resultAdvice)
	case serverError:
		found("exception", Warning, "failed with HTTP status 500", "Catch the error, and answer with isError or a JSON-RPC error.")
	default:
		switch text := got.text(); {
		case sdkBadResult().MatchString(text):
			found("result", severity, "returned a result that its own SDK refused", resultAdvice)
		case sdkBadOutput().MatchString(text):
			found("output", severity, "returned structured content that its own SDK refused", outputAdvice)
		case t.maker.Class(args) != arguments.Valid:
		case uncaught().MatchString(text):
			found("exception", Warning, "failed on valid arguments with what looks like a mistake in its code", "Handle these arguments, or forbid them in the inputSchema.")
		case t.declined == nil:
			t.declined, t.refusal = args, "it answered "+r.findings.quote(text)
		}
	}
	if got.result == nil || jsonrpc.GetString(got.result, "resultType") == "input_required" {
		return
	}
	if problem := checkResult(got.result, r.client.conn.Info().Modern); problem != "" {
		found("result", severity, "returned a result that breaks the protocol: "+problem, resultAdvice)
	}
	switch structured := jsonrpc.Get(got.result, "structuredContent"); {
	case got.outcome != succeeded || !t.hasOutput:
	case structured == nil:
		found("output", severity, "has an outputSchema, and returned no structuredContent", outputAdvice)
	case t.output == nil:
		r.unchecked("the structured content of %s: its outputSchema cannot be applied", t.Original)
	default:
		if misfit := t.output.Validate(structured); misfit != nil {
			found("output", severity, "returned structuredContent that does not fit its outputSchema: "+r.findings.quote(misfit.Error()), outputAdvice)
		}
	}
}

// checkResult returns the first thing that makes a tool's result invalid. An optional
// member may be null, which most clients take for its absence.
func checkResult(result json.RawMessage, modern bool) (problem string) {
	optional := map[string]string{"isError": "boolean", "_meta": "object"}
	if !modern {
		optional["structuredContent"] = "object"
	}
	for key, value := range jsonrpc.Members(result) {
		if want := optional[key]; want != "" && !jsonrpc.IsNull(value) && schema.TypeOf(value) != want {
			return fmt.Sprintf("%s is not a JSON %s", key, want)
		}
	}
	content := jsonrpc.Get(result, "content")
	if !jsonrpc.IsArray(content) {
		return "content is not a list"
	}
	for i, block := range slices.Collect(jsonrpc.Elements(content)) {
		if problem := checkBlock(block); problem != "" {
			return fmt.Sprintf("content[%d] %s", i, problem)
		}
	}
	return ""
}

func checkBlock(block json.RawMessage) (problem string) {
	var needed []string
	switch kind := jsonrpc.GetString(block, "type"); kind {
	case "text":
		needed = []string{"text"}
	case "image", "audio":
		needed = []string{"data", "mimeType"}
	case "resource_link":
		needed = []string{"uri", "name"}
	case "resource":
		needed = []string{"resource.uri", "resource.text"}
		if !jsonrpc.IsNull(jsonrpc.Lookup(block, "resource", "blob")) {
			needed[1] = "resource.blob"
		}
	default:
		return fmt.Sprintf("has the unknown type %.40q", kind)
	}
	for _, path := range needed {
		text, ok := jsonrpc.String(jsonrpc.Lookup(block, strings.Split(path, ".")...))
		if !ok {
			return "has no string for " + path
		}
		if path == "data" || path == "resource.blob" {
			if _, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(text, "=\r\n")); err != nil {
				return "has " + path + " that is not base64"
			}
		}
	}
	return ""
}

// checkEnvelope finds what is wrong with a message as JSON-RPC.
func checkEnvelope(m jsonrpc.Message) (f fault, bad bool) {
	if string(m.Version) != `"2.0"` {
		return fault{`the server sent a message without "jsonrpc":"2.0"`, `Mark every message as JSON-RPC 2.0. The SDKs' clients drop the others.`}, true
	}
	if jsonrpc.IsNull(m.Error) || m.Result != nil {
		return fault{}, false
	}
	_, notWhole := strconv.ParseInt(string(jsonrpc.Get(m.Error, "code")), 10, 64)
	_, hasMessage := jsonrpc.String(jsonrpc.Get(m.Error, "message"))
	return fault{"the server sent an error that lacks a whole number as its code, or a message", "Give each error an integer code and a string message."}, notWhole != nil || !hasMessage
}
