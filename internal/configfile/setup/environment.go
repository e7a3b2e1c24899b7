package setup

import (
	"os"
	"slices"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/configfile/document"
	"github.com/hermes-mcp/hermes-mcp/internal/configfile/editors"
	"github.com/hermes-mcp/hermes-mcp/internal/util/installed"
	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
)

var recordedVariable = lazy.Regexp(`^(?:(?i:PATH|(?:HTTPS?|ALL|NO)_PROXY)|SSL_CERT_(?:FILE|DIR)|NODE_EXTRA_CA_CERTS|\w+_CA_BUNDLE)$`)

// RecordEnvironment keeps the PATH, proxy and CA settings of environ under
// [mcp.environment], and returns the names of those that it changed. An editor
// that is started from a desktop has none of them to give the gateway.
func (h *Home) RecordEnvironment(environ []string) ([]string, error) {
	path := []string{"mcp", "environment"}
	table, isNew := h.own.Root.At(path...), !h.own.Root.Has(path...)
	var changed []string
	for _, pair := range slices.Sorted(slices.Values(environ)) {
		name, value, _ := strings.Cut(pair, "=")
		if strings.EqualFold(name, "PATH") && value != "" {
			value = installed.Merge(value, h.expand(table.At(name).Text), os.Getenv)
		}
		if !recordedVariable().MatchString(name) || value == "" || h.expand(table.At(name).Text) == value {
			continue
		}
		text := editors.Escape(strings.ToValidUTF8(value, ""))
		// A proxy's URL may lack a scheme, so any user counts as a credential.
		if strings.HasSuffix(strings.ToUpper(name), "_PROXY") && strings.Contains(value, "@") {
			text = "${" + h.storeSecret(editors.VariableName("MCP", name), value) + "}"
		}
		changed, table = append(changed, name), table.With(document.Text(text), name)
		if isNew {
			continue
		}
		if err := h.own.Set(document.Text(text), "mcp", "environment", name); err != nil {
			return nil, err
		}
	}
	if isNew && len(changed) > 0 {
		return changed, h.own.Set(table, path...)
	}
	return changed, nil
}
