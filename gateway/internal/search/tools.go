package search

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/util/suggest"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// The names of the three tools.
const (
	SearchTool   = "search_tools"
	DescribeTool = "describe_tool"
	CallTool     = "call_tool"
)

// List is the result of tools/list. It never changes, so a model's prompt stays cached.
const List = `{"tools":[` +
	`{"name":"` + SearchTool + `","description":"Find tools among the many that the connected servers offer. ` +
	`Search before deciding that something cannot be done. Returns names, parameters and summaries, best first. ` +
	`With no query, lists the servers, or the tools of one.",` +
	`"inputSchema":{"type":"object","properties":{` +
	`"query":{"type":"string","description":"A few keywords for the action and its object, such as: rename file"},` +
	`"server":{"type":"string","description":"Look only in this server"},` +
	`"limit":{"type":"integer","minimum":1,"maximum":100,"default":5}}},"annotations":{"readOnlyHint":true}},` +
	`{"name":"` + DescribeTool + `","description":"Get the full description and input schema of a tool that ` + SearchTool + ` found.",` +
	`"inputSchema":{"type":"object","properties":{"name":{"type":"string"}},"required":["name"]},"annotations":{"readOnlyHint":true}},` +
	`{"name":"` + CallTool + `","description":"Call a tool that ` + SearchTool + ` found, and return its result.",` +
	`"inputSchema":{"type":"object","properties":{"name":{"type":"string"},` +
	`"arguments":{"type":"object","additionalProperties":true,"description":"The tool's own arguments, as its input schema defines them"}},` +
	`"required":["name"]}}]}`

const (
	defaultLimit = 5
	maxLimit     = 100
	// maxParameters are shown in a signature.
	maxParameters = 12
)

// Search answers a call of [SearchTool]. Errors are for a model to read.
func (x *Index) Search(arguments json.RawMessage) (string, error) {
	var args struct {
		Query  string  `json:"query"`
		Server string  `json:"server"`
		Limit  float64 `json:"limit"`
	}
	if arguments != nil && json.Unmarshal(arguments, &args) != nil || args.Limit < 0 {
		return "", errors.New("query and server must be strings, and limit a positive number")
	}
	query := strings.TrimSpace(args.Query)
	var found []*messages.Tool
	limit := float64(defaultLimit)
	switch {
	case args.Server != "" && !slices.ContainsFunc(x.tools, func(t messages.Tool) bool { return t.Server == args.Server }):
		return "", fmt.Errorf("no server named %.200q offers tools. %s", args.Server, x.servers())
	case query != "":
		found = x.Rank(query)
	case args.Server == "":
		return x.servers(), nil
	default:
		limit = maxLimit
		for i := range x.tools {
			found = append(found, &x.tools[i])
		}
	}
	found = slices.DeleteFunc(found, func(t *messages.Tool) bool { return args.Server != "" && t.Server != args.Server })
	if len(found) == 0 {
		return "No tool matches. Try other words, or list one server's tools. " + x.servers(), nil
	}
	shown := min(len(found), int(min(max(cmp.Or(args.Limit, limit), 1), maxLimit)))
	var lines []string
	for _, t := range found[:shown] {
		lines = append(lines, strings.TrimSuffix(signature(t)+": "+summary(t.Description), ": "))
	}
	if shown < len(found) {
		lines = append(lines, fmt.Sprintf("(%d more)", len(found)-shown))
	}
	return strings.Join(lines, "\n"), nil
}

// servers says which servers have how many tools.
func (x *Index) servers() string {
	if len(x.tools) == 0 {
		return "No server offers tools at the moment."
	}
	counts := map[string]int{}
	for i := range x.tools {
		counts[x.tools[i].Server]++
	}
	var parts []string
	for _, server := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%s (%d)", server, counts[server]))
	}
	return "Servers, and how many tools each has: " + strings.Join(abridged(parts, maxLimit), ", ")
}

// signature returns a tool's name with its parameters, the optional ones marked.
func signature(t *messages.Tool) string {
	required := map[string]bool{}
	for raw := range jsonrpc.Elements(jsonrpc.Get(t.InputSchema, "required")) {
		name, _ := jsonrpc.String(raw)
		required[name] = true
	}
	var parameters []string
	for name := range jsonrpc.Members(jsonrpc.Get(t.InputSchema, "properties")) {
		if required[name] {
			parameters = append(parameters, summary(name))
		} else {
			parameters = append(parameters, summary(name)+"?")
		}
	}
	return t.Name + "(" + strings.Join(abridged(parameters, maxParameters), ", ") + ")"
}

func abridged(items []string, limit int) []string {
	if len(items) > limit {
		return append(items[:limit], "…")
	}
	return items
}

// Describe answers a call of [DescribeTool] with the tool's definition.
func (x *Index) Describe(arguments json.RawMessage) (string, error) {
	name, err := nameIn(arguments)
	if err != nil {
		return "", err
	}
	if i, ok := x.byName[name]; ok {
		return string(x.tools[i].Raw), nil
	}
	if near := suggest.Nearest(fmt.Sprintf("%.200s", name), slices.Sorted(maps.Keys(x.byName))); len(near) > 0 {
		return "", fmt.Errorf("there is no tool %.200q; did you mean %s?", name, strings.Join(near, " or "))
	}
	return "", fmt.Errorf("there is no tool %.200q; find one with %s", name, SearchTool)
}

// Unwrap returns the call that a call of [CallTool] stands for. Its arguments are
// a slice of the input, or nil.
func Unwrap(arguments json.RawMessage) (name string, inner json.RawMessage, err error) {
	for key, value := range jsonrpc.Members(arguments) {
		switch key {
		case "name":
		case "arguments":
			inner = value
		default:
			// Running the tool without it might do something else than was meant.
			return "", nil, fmt.Errorf(`%.200q is not a parameter of %s; put the tool's own arguments in "arguments"`, key, CallTool)
		}
	}
	if jsonrpc.IsNull(inner) {
		inner = nil
	} else if !jsonrpc.IsObject(inner) {
		return "", nil, errors.New(`"arguments" must be a JSON object`)
	}
	name, err = nameIn(arguments)
	return name, inner, err
}

func nameIn(arguments json.RawMessage) (string, error) {
	if name := jsonrpc.GetString(arguments, "name"); name != "" {
		return name, nil
	}
	return "", fmt.Errorf(`"name" must be the name of a tool, as %s gives it`, SearchTool)
}
