package launcher

import (
	"slices"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
)

// The options that take a value. A single letter is a short form.
const (
	uvOptions = `allow-insecure-host build-constraint build-constraints cache-dir color config-file
		config-setting config-settings config-settings-package constraint constraints default-index
		directory env-file exclude-newer exclude-newer-package extra-index-url find-links fork-strategy
		from index index-strategy index-url keyring-provider link-mode no-binary-package
		no-build-isolation-package no-build-package no-sources-package override overrides prerelease
		prerelease-package preview-features project python python-fetch python-platform python-preference
		refresh-package reinstall-package resolution torch-backend trusted-host upgrade-group
		upgrade-package with with-editable with-requirements b c f i p w C P`
	pipxOptions = `backend fetch-python index-url pip-args python spec with i`
)

type option struct{ name, value string }

// splitOptions reads options up to the first operand, and returns those that have
// a value. valued lists the ones that take one.
func splitOptions(args []string, valued string) (options []option, operands []string) {
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		word := args[0]
		args = args[1:]
		if word == "--" {
			break
		}
		name, value, joined := strings.Cut(strings.TrimPrefix(word, "--"), "=")
		if !strings.HasPrefix(word, "--") {
			// In -qp3.12, the first letter that takes a value ends the run.
			i := strings.IndexFunc(word, func(r rune) bool { return inWordList(string(r), valued) })
			if i < 0 {
				continue
			}
			name, value, joined = word[i:i+1], strings.TrimPrefix(word[i+1:], "="), i+1 < len(word)
		}
		if !joined {
			if len(args) == 0 || !inWordList(name, valued) {
				continue
			}
			value, args = args[0], args[1:]
		}
		options = append(options, option{name, value})
	}
	return options, args
}

// toolSpecs returns the requirements of a tool: the one given by the source
// option or else the first operand, and then those added with --with.
func toolSpecs(args []string, valued, source string) []string {
	options, operands := splitOptions(args, valued)
	specs := slices.Clone(operands[:min(1, len(operands))])
	var with []string
	for _, o := range options {
		switch o.name {
		case source:
			specs = []string{o.value}
		case "with", "w":
			with = append(with, splitRequirements(o.value)...)
		}
	}
	return append(specs, with...)
}

func uvxSpecs(args []string) []string {
	// "uvx python" runs an interpreter, not a package of that name.
	return slices.DeleteFunc(toolSpecs(args, uvOptions, "from"), pythonRequest().MatchString)
}

// uvSpecs reads "uv tool run", for which uvx is short.
func uvSpecs(args []string) []string {
	args = subcommand(args, uvOptions, "tool")
	args = subcommand(args, uvOptions, "run")
	return uvxSpecs(args)
}

func pipxSpecs(args []string) []string {
	args = subcommand(args, pipxOptions, "run")
	return toolSpecs(args, pipxOptions, "spec")
}

// subcommand returns the arguments after verb, or none if it is not the verb.
func subcommand(args []string, valued, verb string) []string {
	if _, operands := splitOptions(args, valued); len(operands) > 0 && operands[0] == verb {
		return operands[1:]
	}
	return nil
}

// splitRequirements splits at commas, but not those between extras. The later
// bounds of a range come out as pieces that are no package.
func splitRequirements(list string) []string {
	inExtras := false
	return strings.FieldsFunc(list, func(r rune) bool {
		inExtras = r == '[' || inExtras && r != ']'
		return r == ',' && !inExtras
	})
}

var (
	// requirement matches a name, its extras, and a constraint or a marker.
	requirement   = lazy.Regexp(`^\s*([A-Za-z0-9][\w.-]*)\s*(?:\[[^\]]*\])?\s*([=<>!~@(;].*)?$`)
	pinned        = lazy.Regexp(`^\(?(?:===?|@)\s*v?(\d[\w.!+-]*)\s*\)?\s*(?:;.*)?$`)
	pythonFile    = lazy.Regexp(`(?i)\.(pyw?|whl|zip|tar\.gz)$`)
	pythonRequest = lazy.Regexp(`^(pythonw?|cpython|pypy)[\d.]*(@.*)?$`)
	separators    = lazy.Regexp(`[-_.]+`)
)

func parsePyPI(spec string) (Package, bool) {
	match := requirement().FindStringSubmatch(spec)
	if match == nil || pythonFile().MatchString(spec) {
		return Package{}, false
	}
	name, constraint := match[1], match[2]
	if strings.HasPrefix(constraint, "@") && strings.ContainsAny(constraint, `:/\`) {
		return Package{}, false // name @ URL
	}
	// PyPI ignores case and the kind of separator, so OSV knows the normal form.
	p := Package{Ecosystem: PyPI, Name: separators().ReplaceAllString(strings.ToLower(name), "-"), wanted: constraint}
	if match := pinned().FindStringSubmatch(constraint); match != nil {
		p.Version = match[1]
	}
	return p, true
}
