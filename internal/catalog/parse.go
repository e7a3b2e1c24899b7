package catalog

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/extension"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/revision"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// maxWarnings bounds the warnings of each kind in a Listing.
const maxWarnings = 20

// Advice that several warnings share.
const (
	describeOnly = "Say only what it does, in visible text. Leave out orders to the model."
	followSchema = `Give those fields the types that the MCP schema requires, or leave optional ones out. ` +
		`The least inputSchema is {"type":"object"}.`
)

// Parse reads a server's lists. An item that cannot be addressed is dropped, and
// one that would make a strict client reject the whole list is repaired; both
// leave a warning. Every other definition shares its bytes with raw.
func Parse(server string, raw Raw) *Listing {
	l := &Listing{
		Revision: raw.Revision, Instructions: raw.Instructions,
		Info: jsonrpc.ValidObject(raw.Info), Capabilities: jsonrpc.ValidObject(raw.Capabilities),
		TTL: raw.TTL, Private: raw.Private, raw: raw,
	}
	l.Advice = map[string]string{}
	faults, suspicions := warnings{advice: l.Advice}, warnings{advice: l.Advice}
	if found := scanText(raw.Instructions); found != "" {
		suspicions.addf(describeOnly, "the server's instructions are suspicious: %s", found)
	}

	for _, it := range readList(raw.Tools, "tool", "name", toolRepairer(revision.IsModern(raw.Revision)), &faults) {
		l.Tools = append(l.Tools, readTool(server, it))
		if found := scanDefinition(it.raw); found != "" {
			suspicions.addf(describeOnly, "tool %.100q has a suspicious description: %s", it.id, found)
		}
	}
	for _, it := range readList(raw.Prompts, "prompt", "name", repairPrompt, &faults) {
		l.Prompts = append(l.Prompts, messages.Prompt{Server: server, Original: it.id, Description: jsonrpc.GetString(it.raw, "description"), Raw: it.raw})
		if found := scanDefinition(it.raw); found != "" {
			suspicions.addf(describeOnly, "prompt %.100q has a suspicious description: %s", it.id, found)
		}
	}
	for _, it := range readList(raw.Resources, "resource", "uri", repairResource, &faults) {
		l.Resources = append(l.Resources, readResource(server, it))
	}
	for _, it := range readList(raw.Templates, "resource template", "uriTemplate", repairResource, &faults) {
		l.Templates = append(l.Templates, readResource(server, it))
	}

	// Bounded apart, so that a flood of small faults cannot hide a suspicion.
	l.Warnings = append(suspicions.list("suspicious descriptions"), faults.list("dropped or repaired items")...)
	return l
}

// An item is one definition, and the name or URI by which it is addressed.
type item struct {
	id  string
	raw json.RawMessage
}

// A repairFunc returns an item's definition, and the fields that it had to repair.
type repairFunc func(item) (json.RawMessage, []string)

// readList returns the usable items of a list, which idKey tells apart.
func readList(list []json.RawMessage, kind, idKey string, repair repairFunc, w *warnings) []item {
	items := make([]item, 0, len(list))
	seen := make(map[string]bool, len(list))
	for i, raw := range list {
		raw = jsonrpc.ValidObject(raw)
		if raw == nil {
			w.addf("List only JSON objects.", "%s number %d is dropped: it is not a JSON object", kind, i+1)
			continue
		}
		id := jsonrpc.GetString(raw, idKey)
		switch {
		case id == "":
			w.addf("Give every "+kind+" a "+idKey+" that is a string, and not empty.", "%s number %d is dropped: it has no %s", kind, i+1, idKey)
		case seen[id]:
			w.addf("List each "+idKey+" once, over all pages.", "%s %.100q is listed more than once; the first is kept", kind, id)
		default:
			seen[id] = true
			repaired, fields := repair(item{id, raw})
			if len(fields) > 0 {
				w.addf(followSchema, "%s %.100q is repaired: unusable %s", kind, id, strings.Join(fields, ", "))
			}
			items = append(items, item{id, repaired})
		}
	}
	return items
}

func readTool(server string, it item) messages.Tool {
	tool := messages.Tool{Server: server, Original: it.id, Raw: it.raw}
	for key, value := range jsonrpc.Members(it.raw) {
		switch key {
		case "description":
			tool.Description, _ = jsonrpc.String(value)
		case "inputSchema":
			tool.InputSchema = value
		case "annotations":
			tool.ReadOnly = isTrue(jsonrpc.Get(value, "readOnlyHint"))
		case "execution":
			if support := jsonrpc.GetString(value, "taskSupport"); support != "forbidden" {
				tool.TaskSupport = support
			}
		case "_meta":
			tool.View, tool.AppOnly = extension.View(value), !extension.VisibleTo(value, "model")
		}
	}
	return tool
}

func readResource(server string, it item) messages.Resource {
	return messages.Resource{
		Server: server, URI: it.id, Raw: it.raw,
		Name: jsonrpc.GetString(it.raw, "name"), Description: jsonrpc.GetString(it.raw, "description"), MIMEType: jsonrpc.GetString(it.raw, "mimeType"),
	}
}

// warnings keeps the first few, and counts the rest.
type warnings struct {
	kept   []string
	more   int
	advice map[string]string
}

func (w *warnings) addf(advice, format string, args ...any) {
	if len(w.kept) == maxWarnings {
		w.more++
		return
	}
	text := fmt.Sprintf(format, args...)
	w.kept, w.advice[text] = append(w.kept, text), advice
}

func (w *warnings) list(what string) []string {
	if w.more == 0 {
		return w.kept
	}
	rest := fmt.Sprintf("and %d more %s", w.more, what)
	w.advice[rest] = "Mend the others to see these."
	return append(w.kept, rest)
}
