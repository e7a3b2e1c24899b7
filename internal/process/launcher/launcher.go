// Package launcher understands the commands that fetch a package and run it: npx,
// uvx and pipx. It says which package a command line runs and in which version, and
// can run one that npx has cached without npx.
package launcher

import (
	"slices"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/process/proc"
)

// An Ecosystem is a package registry, under the name that OSV gives it.
type Ecosystem string

// The ecosystems.
const (
	NPM  Ecosystem = "npm"
	PyPI Ecosystem = "PyPI"
)

// A Package is one that a launcher takes from a registry.
type Package struct {
	Ecosystem Ecosystem
	Name      string
	// Version is empty unless the command pins one exactly.
	Version string
	// With holds the other packages that the command names.
	With []Package

	// wanted is what the command asks for in place of a version: a tag or a range, or nothing.
	wanted string
}

// String returns the package as its launcher would take it.
func (p Package) String() string {
	switch {
	case p.Version == "":
		return p.Name
	case p.Ecosystem == PyPI:
		return p.Name + "==" + p.Version
	}
	return p.Name + "@" + p.Version
}

// Parse returns the package that cmd fetches. It returns false if cmd is not a
// launcher, or names only paths and URLs.
func Parse(cmd proc.Command) (Package, bool) {
	var found []Package
	for _, inner := range unwrap(cmd) {
		found = append(found, packages(inner)...)
	}
	if len(found) == 0 {
		return Package{}, false
	}
	first := found[0]
	first.With = append(first.With, found[1:]...)
	return first, true
}

func packages(cmd proc.Command) []Package {
	switch program(cmd.Path) {
	case "npx":
		specs, _ := parseNPX(cmd.Args)
		return parseAll(specs, parseNPM)
	case "uvx":
		return parseAll(uvxSpecs(cmd.Args), parsePyPI)
	case "uv":
		return parseAll(uvSpecs(cmd.Args), parsePyPI)
	case "pipx":
		return parseAll(pipxSpecs(cmd.Args), parsePyPI)
	}
	return nil
}

// program returns a command's name without its directory or a Windows extension.
func program(path string) string {
	name := strings.ToLower(path[strings.LastIndexAny(path, `/\`)+1:])
	if stem, ext, _ := strings.Cut(name, "."); slices.Contains([]string{"cmd", "exe", "bat"}, ext) {
		return stem
	}
	return name
}

func parseAll(specs []string, parse func(string) (Package, bool)) []Package {
	var found []Package
	for _, spec := range specs {
		if p, ok := parse(spec); ok {
			found = append(found, p)
		}
	}
	return found
}

// inWordList reports whether word is in a list that is separated by white space.
func inWordList(word, list string) bool { return slices.Contains(strings.Fields(list), word) }
