package main

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/integration/chaos"
	"github.com/hermes-mcp/hermes-mcp/internal/configfile/setup"
	"github.com/hermes-mcp/hermes-mcp/internal/service/doctor"
	"github.com/hermes-mcp/hermes-mcp/internal/service/exercise"
)

// jsonFields names the fields of a struct, or of a slice's elements, as the manual
// does. For any other value it returns nothing.
func jsonFields(value any) []string {
	t := reflect.TypeOf(value)
	if t != nil && t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	if t == nil || t.Kind() != reflect.Struct {
		return nil
	}
	var names []string
	for _, field := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if strings.HasPrefix(options, "omit") {
			name += "?"
		}
		if name != "" && name != "-" {
			names = append(names, name)
		}
	}
	return []string{strings.Join(names, ", ")}
}

// The fields are promises, so none may come or go without its row.
func TestDocsHaveEveryJSONField(t *testing.T) {
	// These are spelled out after the verb's own type.
	nested := map[string][]any{
		"test": {exercise.Report{}, exercise.Finding{}}, "doctor": {doctor.Finding{}}, "tools --cost": {toolCost{}},
		"setup": {setup.FilePlan{}, setup.Step{}}, "import": {setup.Source{}, setup.Found{}}, "chaos run": {chaos.Check{}, chaos.Crash{}, chaos.Warning{}},
	}
	_, table, _ := strings.Cut(repositoryFile(t, "docs/reference/commands.md"), "| Verb | `--json` prints |")
	table, _, _ = strings.Cut(table, "\n\n")
	var documented []string
	for row := range strings.Lines(table) {
		verbs, text, _ := strings.Cut(row, " | ")
		for _, verb := range submatches("`([^`]+)`", verbs) {
			var want []string
			for _, value := range append([]any{printedJSON[verb]}, nested[verb]...) {
				want = append(want, jsonFields(value)...)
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
