package main

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/cmd/hermes-mcp/internal/demo"
	"github.com/hermes-mcp/hermes-mcp/integration/chaos"
	"github.com/hermes-mcp/hermes-mcp/internal/configfile/setup"
	"github.com/hermes-mcp/hermes-mcp/internal/service/doctor"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// jsonFields names a struct's fields as the manual does.
func jsonFields(value any) string {
	var names []string
	for _, field := range reflect.VisibleFields(reflect.TypeOf(value)) {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if strings.HasPrefix(options, "omit") {
			name += "?"
		}
		if name != "" && name != "-" {
			names = append(names, name)
		}
	}
	return strings.Join(names, ", ")
}

// The fields are promises, so none may come or go without its row.
func TestDocsHaveEveryJSONField(t *testing.T) {
	printed := map[string][]any{
		"list": {listed{}}, "tools": {messages.Tool{}}, "resources": {resource{}}, "prompts": {messages.Prompt{}},
		"test": {finding{}}, "doctor": {checkup{}, doctor.Finding{}}, "approve": {reviewed{}},
		"status": {gatewayStatus{}}, "restart": {outcome{}}, "reload": {outcome{}}, "stop": {outcome{}},
		"import": {imported{}, setup.Source{}, setup.Found{}}, "import --undo": {setup.Change{}},
		"add": {addition{}}, "remove": {removal{}}, "configure": {selection{}},
		"chaos run": {chaos.Report{}, chaos.Check{}}, "demo": {demo.Line{}}, "version": {release{}},
	}
	_, table, _ := strings.Cut(repositoryFile(t, "docs/command.md"), "| Verb | `--json` prints |")
	table, _, _ = strings.Cut(table, "\n\n")
	var documented []string
	for row := range strings.Lines(table) {
		verbs, text, _ := strings.Cut(row, " | ")
		for _, verb := range submatches("`([^`]+)`", verbs) {
			var want []string
			for _, value := range printed[verb] {
				want = append(want, jsonFields(value))
			}
			if got := submatches(`\{([^}]+)\}`, text); !slices.Equal(got, want) {
				t.Errorf("%s prints %q, not %q", verb, want, got)
			}
			documented = append(documented, verb)
		}
	}
	eachCommand(commandTree(), func(cmd *cobra.Command) {
		if verb := strings.TrimPrefix(cmd.CommandPath(), "hermes-mcp "); cmd.Flags().Lookup("json") != nil && !slices.Contains(documented, verb) {
			t.Errorf("no row says what %s --json prints", verb)
		}
	})
}
