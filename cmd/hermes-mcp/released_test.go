package main

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/hermes-mcp/hermes-mcp/cmd/hermes-mcp/internal/demo"
	"github.com/hermes-mcp/hermes-mcp/integration/chaos"
	"github.com/hermes-mcp/hermes-mcp/internal/configfile/setup"
	"github.com/hermes-mcp/hermes-mcp/internal/monitor/calllog"
	"github.com/hermes-mcp/hermes-mcp/internal/monitor/history"
	"github.com/hermes-mcp/hermes-mcp/internal/service/doctor"
	"github.com/hermes-mcp/hermes-mcp/internal/service/exercise"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

func TestReleasedVerbsAndFlags(t *testing.T) {
	var features []string
	var describe func(cmd *cobra.Command)
	describe = func(cmd *cobra.Command) {
		verb := cmd.CommandPath()
		features = append(features, verb)
		for _, alias := range cmd.Aliases {
			features = append(features, verb+", alias "+alias)
		}
		cmd.InitDefaultVersionFlag()
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			flag := verb + ", flag --" + f.Name
			features = append(features, flag+" "+f.Value.Type())
			if f.Shorthand != "" {
				features = append(features, flag+", shorthand -"+f.Shorthand)
			}
			if cmd.PersistentFlags().Lookup(f.Name) != nil {
				features = append(features, flag+", global")
			}
			if c, ok := f.Value.(*choice); ok {
				for _, word := range c.allowed {
					features = append(features, flag+", value "+word)
				}
			}
		})
		for _, sub := range cmd.Commands() {
			describe(sub)
		}
	}
	describe(commandTree())
	testenv.Released(t, "testdata/released/flags", features)
}

// printedJSON has a value of the type that each verb prints with --json. The verbs
// that print a server's own JSON are left out.
var printedJSON = map[string]any{
	"list": []listedServer{}, "tools": []messages.Tool{}, "resources": []resource{}, "prompts": []messages.Prompt{},
	"test": []exercise.Result{}, "doctor": []doctor.Report{}, "approve": []reviewedChange{},
	"status": []gatewayStatus{}, "restart": []gatewayResult{}, "reload": []gatewayResult{}, "stop": []gatewayResult{},
	"setup": setupResult{}, "import": importResult{}, "import --undo": []setup.Change{}, "add": addition{}, "remove": removal{}, "configure": selection{},
	"chaos run": []chaos.Report{}, "demo": []demo.Line{}, "version": versionInfo{}, "logs": "",
	"calls": calllog.Line{}, "calls --restarts": calllog.Event{}, "calls --summary": []history.Total{}, "tools --cost": []serverCost{},
}

func TestReleasedJSONFields(t *testing.T) {
	var features []string
	for verb, value := range printedJSON {
		for _, field := range describeJSON("$", reflect.TypeOf(value)) {
			features = append(features, verb+", "+field)
		}
	}
	testenv.Released(t, "testdata/released/json", features)
}

// describeJSON returns the path and the JSON type of a value and of all within it.
// The name of a field that can be left out ends in "?".
func describeJSON(path string, t reflect.Type) []string {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[json.RawMessage](), kind == reflect.Interface:
		return []string{path + " any"}
	case t == reflect.TypeFor[time.Time]():
		return []string{path + " time"}
	case kind == reflect.Pointer:
		return describeJSON(path, t.Elem())
	case kind == reflect.Slice:
		return describeJSON(path+"[]", t.Elem())
	case kind == reflect.Map:
		return describeJSON(path+".*", t.Elem())
	case kind == reflect.String, kind == reflect.Bool:
		return []string{path + " " + kind.String()}
	case kind == reflect.Float32, kind == reflect.Float64:
		return []string{path + " number"}
	case kind != reflect.Struct:
		return []string{path + " integer"}
	}
	var fields []string
	for _, f := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		if name == "-" || !f.IsExported() || f.Anonymous && name == "" {
			continue
		}
		if name == "" {
			name = f.Name
		}
		if strings.Contains(options, "omit") {
			name += "?"
		}
		fields = append(fields, describeJSON(path+"."+name, f.Type)...)
	}
	return fields
}

// checkPrintedJSON ties printedJSON to what the scripts see: the output of a command
// line with --json must decode as its verb's type, and have all of that type's fields.
func checkPrintedJSON(ts *testscript.TestScript, args []string) {
	cmd, _, _ := commandTree().Find(args)
	verb := strings.TrimPrefix(cmd.CommandPath(), "hermes-mcp ")
	for _, arg := range args {
		if printedJSON[verb+" "+arg] != nil {
			verb += " " + arg
		}
	}
	stdout := ts.ReadFile("stdout")
	if printedJSON[verb] == nil || !slices.Contains(args, "--json") || stdout == "" {
		return
	}
	typed := reflect.New(reflect.TypeOf(printedJSON[verb])).Interface()
	ts.Check(json.NewDecoder(strings.NewReader(stdout)).Decode(typed))
	encoded, err := json.Marshal(typed)
	ts.Check(err)
	var got, want any
	ts.Check(json.NewDecoder(strings.NewReader(stdout)).Decode(&got))
	ts.Check(json.Unmarshal(encoded, &want))
	printed := jsonPaths("$", got)
	for _, path := range jsonPaths("$", want) {
		if !slices.Contains(printed, path) {
			ts.Fatalf("%s --json does not print %s", verb, path)
		}
	}
}

func jsonPaths(path string, value any) []string {
	paths := []string{path}
	switch value := value.(type) {
	case []any:
		for i, element := range value {
			paths = append(paths, jsonPaths(fmt.Sprintf("%s[%d]", path, i), element)...)
		}
	case map[string]any:
		for name, member := range value {
			paths = append(paths, jsonPaths(path+"."+name, member)...)
		}
	}
	return paths
}
