package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/configfile/dotenv"
	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
)

// maxDefaults bounds the nesting of ${A:-${B:-...}}.
const maxDefaults = 8

// variables fills in ${...} from the built-ins, then .env, then the environment.
type variables struct {
	builtin map[string]string
	file    map[string]variable
	getenv  func(string) string
	// path is that of .env, or empty.
	path string
	// budget is how many more bytes may be filled in, since a few lines that
	// refer to each other can ask for gigabytes.
	budget int
	// deferred is set when a value uses the workspace, a file or a fetched secret, and marking puts
	// the marks of a template in their place.
	deferred, marking bool
	// verbatim fills in nothing but the marks of fetched secrets.
	verbatim bool
}

type variable struct {
	value string
	// secrets are those of the variables that it was made from.
	secrets secrets
}

func newVariables(o *options) *variables {
	v := &variables{
		builtin: map[string]string{
			"userHome":                o.userHome,
			"workspaceFolder":         o.workDir,
			"workspaceFolderBasename": "",
			"pathSeparator":           string(filepath.Separator),
			"/":                       string(filepath.Separator),
		},
		file:   map[string]variable{},
		getenv: o.getenv,
		budget: max(o.maxFileBytes, defaultMaxFileBytes),
	}
	if o.workDir != "" {
		v.builtin["workspaceFolderBasename"] = filepath.Base(o.workDir)
	}
	return v
}

// define adds an assignment from .env. A ${...} in it that names nothing stays as
// typed, since it may be part of a password.
func (v *variables) define(assigned dotenv.Variable) error {
	defined := variable{value: assigned.Value}
	if !assigned.Literal {
		x := expansion{vars: v, lenient: true}
		value, err := x.expand(assigned.Value, 0)
		if err != nil {
			return fmt.Errorf("%s: %w", assigned.Name, err)
		}
		defined = variable{value, x.secrets.distinct()}
	}
	v.file[assigned.Name] = defined
	return nil
}

func (v *variables) lookup(name string) variable {
	if defined, ok := v.file[name]; ok {
		return defined
	}
	return variable{value: v.getenv(name)}
}

// An unsetError lists the variables that have no value.
type unsetError struct {
	names []string
	// path is that of .env, or empty.
	path string
}

func (e *unsetError) Error() string {
	where := "the environment"
	if e.path != "" {
		where = e.path + " or " + where
	}
	if len(e.names) == 1 {
		return fmt.Sprintf("the variable %s is unset or empty; set it in %s", e.names[0], where)
	}
	return fmt.Sprintf("the variables %s are unset or empty; set them in %s", strings.Join(e.names, ", "), where)
}

// maxUnset is the most variables that one error names.
const maxUnset = 10

func (e *unsetError) add(names ...string) {
	for _, name := range names {
		if len(e.names) < maxUnset && !slices.Contains(e.names, name) {
			e.names = append(e.names, name)
		}
	}
}

// fill returns text with its variables filled in, and the secrets among them.
func (v *variables) fill(text string, takesSecretRefs bool) (string, secrets, error) {
	x := expansion{vars: v, takesSecretRefs: takesSecretRefs, unset: unsetError{path: v.path}}
	if v.verbatim {
		marked, err := x.markSecretRefs(text)
		return marked, nil, err
	}
	filled, err := x.expand(text, 0)
	if err == nil && len(x.unset.names) > 0 {
		err = &x.unset
	}
	return filled, x.secrets, err
}

// An expansion is the filling in of one value.
type expansion struct {
	vars *variables
	// lenient leaves what cannot be filled in as it is, and knows no $${ escape.
	lenient         bool
	takesSecretRefs bool
	secrets         secrets
	unset           unsetError
}

// expand makes one pass: what a variable holds is never expanded again.
func (x *expansion) expand(text string, depth int) (string, error) {
	if depth > maxDefaults {
		return "", fmt.Errorf("defaults are nested more than %d deep", maxDefaults)
	}
	var out strings.Builder
	for {
		before, rest, found := strings.Cut(text, "${")
		if found && !x.lenient && strings.HasSuffix(before, "$") {
			out.WriteString(before + "{")
			text = rest
			continue
		}
		end := closingBrace(rest)
		if end < 0 {
			return out.String() + text, nil
		}
		value, err := x.reference(rest[:end], depth)
		if err != nil {
			return "", err
		}
		out.WriteString(before + value)
		text = rest[end+1:]
	}
}

// closingBrace returns the index of the brace that ends a reference, or -1.
func closingBrace(text string) int {
	open := 0
	for i := range len(text) {
		switch {
		case text[i] == '{':
			open++
		case text[i] == '}' && open == 0:
			return i
		case text[i] == '}':
			open--
		}
	}
	return -1
}

var variableName = lazy.Regexp(`^[\pL_][\pL\d_.:()-]*$`)

// reference returns the value of ${inner}.
func (x *expansion) reference(inner string, depth int) (string, error) {
	if ref, ok := parseSecretRef("${" + inner + "}"); ok && !x.lenient {
		return x.secretRef(ref)
	}
	name, fallback, hasDefault := strings.Cut(inner, ":-")
	name = strings.TrimSpace(name)
	if path, ok := strings.CutPrefix(name, "file:"); ok && !x.lenient {
		x.vars.deferred = true
		if x.vars.marking {
			return fileMark + expandTilde(path, x.vars.builtin["userHome"]) + fileMark, nil
		}
		return "${file:" + path + "}", nil
	}
	if mark := workspaceMark(name); mark != "" {
		x.vars.deferred = true
		if x.vars.marking {
			return mark, nil
		}
	}
	value, builtin := x.vars.builtin[name]
	if !builtin {
		name = strings.TrimSpace(strings.TrimPrefix(name, "env:"))
		found := x.vars.lookup(name)
		value = found.value
		x.secrets = append(x.secrets, found.secrets...)
	}
	if len(value) > x.vars.budget {
		return "", fmt.Errorf("variables expand to more than a config may hold; %s raises the limit", limitVariable)
	}
	x.vars.budget -= len(value)

	switch {
	case value != "":
	case hasDefault:
		var err error
		value, err = x.expand(fallback, depth+1)
		if err != nil {
			return "", err
		}
	case x.lenient:
		return "${" + inner + "}", nil
	case len(name) <= 128 && variableName().MatchString(name):
		x.unset.add(name)
	default:
		return "", errors.New("a ${...} does not hold a variable's name; write $${ to keep it as text")
	}
	x.secrets.variable(name, value)
	return value, nil
}

func workspaceMark(name string) string {
	switch name {
	case "workspaceFolder":
		return folderMark
	case "workspaceFolderBasename":
		return basenameMark
	default:
		return ""
	}
}
