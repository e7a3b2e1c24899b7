package faults

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

// checkHeaders returns how the headers of a stateless request disagree with its body, if they do.
func (e *endpoint) checkHeaders(h http.Header, m *message) (problem string) {
	if !m.isRequest() || !m.isStateless() {
		return ""
	}
	want := map[string]string{revisionHeader: m.params.Meta.Revision, "Mcp-Method": m.Method}
	switch m.Method {
	case methodCall, "prompts/get", "resources/read":
		want["Mcp-Name"] = cmp.Or(m.params.Name, m.params.URI)
	}
	if t, found := e.tool(m.params.Name); found && m.Method == methodCall {
		var definition struct{ InputSchema property }
		_ = json.Unmarshal([]byte(t.definition), &definition) // a broken schema binds what can be read
		definition.InputSchema.mirror(m.params.Arguments, want)
	}
	for name, value := range want {
		if got := decodeHeader(h.Get(name)); got != value {
			return fmt.Sprintf("header %s is %q, and the body says %q", name, got, value)
		}
	}
	return ""
}

// A property is the part of a schema that binds arguments to headers.
type property struct {
	Header     string `json:"x-mcp-header"`
	Properties map[string]property
}

// mirror adds the headers that a value needs. An absent or null one needs an absent header.
func (p property) mirror(value json.RawMessage, into map[string]string) {
	if p.Header != "" {
		var text string
		if json.Unmarshal(value, &text) != nil {
			text = string(value)
		}
		into["Mcp-Param-"+p.Header] = text
	}
	var members map[string]json.RawMessage
	if len(p.Properties) > 0 {
		_ = json.Unmarshal(value, &members) // what is not an object has none
	}
	for name, inner := range p.Properties {
		inner.mirror(members[name], into)
	}
}

func decodeHeader(value string) string {
	inner, opens := strings.CutPrefix(value, "=?base64?")
	inner, closes := strings.CutSuffix(inner, "?=")
	if decoded, err := base64.StdEncoding.DecodeString(inner); opens && closes && err == nil {
		return string(decoded)
	}
	return value
}
