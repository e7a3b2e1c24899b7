package api

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/internal/testenv"
)

const module = "github.com/hermes-mcp/hermes-mcp/"

// public are the packages that docs/guide/library.md names.
var public = []string{
	"actors", "cluster", "config", "gateway", "messages", "model", "transports", "integration/chaos", "integration/faults",
}

// goList runs `go list` at the module's root, and returns its lines.
func goList(t *testing.T, args ...string) []string {
	t.Helper()
	// The test cache sees only what this process opens. Opening each directory makes a
	// change to any file in it run the test again.
	root := testenv.Root(t)
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && strings.HasPrefix(entry.Name(), ".") && path != root {
			return fs.SkipDir
		}
		return nil
	})
	cmd := exec.CommandContext(t.Context(), "go", append([]string{"list"}, args...)...)
	cmd.Dir, cmd.Stderr = root, t.Output()
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("go list: %v", err)
	}
	return strings.Split(strings.TrimSpace(string(out)), "\n")
}

// load reads the public packages from the compiler's export data.
func load(t *testing.T) (pkgs []*types.Package) {
	args := []string{"-export", "-f", "{{.ImportPath}} {{.Export}}"}
	for _, name := range public {
		args = append(args, module+name)
	}
	files := map[string]string{}
	for _, line := range goList(t, args...) {
		name, file, _ := strings.Cut(line, " ")
		files[name] = file
	}
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(name string) (io.ReadCloser, error) { return os.Open(files[name]) })
	for _, name := range public {
		pkg, err := compiled.Import(module + name)
		if err != nil {
			t.Fatal(err)
		}
		pkgs = append(pkgs, pkg)
	}
	return pkgs
}

func TestReleasedAPI(t *testing.T) {
	d := describer{aliases: map[*types.TypeName]string{}}
	var exported []types.Object
	for _, pkg := range load(t) {
		for _, name := range pkg.Scope().Names() {
			if obj := pkg.Scope().Lookup(name); obj.Exported() {
				exported = append(exported, obj)
				d.noteAlias(obj)
			}
		}
	}
	for _, obj := range exported {
		d.object(obj)
	}
	testenv.Released(t, "testdata", d.features)
}

// A describer writes an API a line for each feature, in the manner of Go's api/go1.txt.
type describer struct {
	// aliases has the public names of internal types, so that a type can move behind an alias.
	aliases  map[*types.TypeName]string
	pkg      *types.Package
	features []string
}

func isInternal(pkg *types.Package) bool {
	return pkg != nil && strings.HasPrefix(pkg.Path(), module) && strings.Contains(pkg.Path(), "/internal/")
}

func (d *describer) noteAlias(obj types.Object) {
	_, isType := obj.(*types.TypeName)
	if named, ok := types.Unalias(obj.Type()).(*types.Named); ok && isType && isInternal(named.Obj().Pkg()) {
		d.aliases[named.Obj()] = obj.Pkg().Name() + "." + obj.Name()
	}
}

func (d *describer) add(format string, args ...any) {
	d.features = append(d.features, "pkg "+strings.TrimPrefix(d.pkg.Path(), module)+", "+fmt.Sprintf(format, args...))
}

func (d *describer) object(obj types.Object) {
	d.pkg = obj.Pkg()
	switch obj := obj.(type) {
	case *types.Const:
		d.add("const %s %s = %s", obj.Name(), d.typeName(obj.Type()), obj.Val().ExactString())
	case *types.Var:
		d.add("var %s %s", obj.Name(), d.typeName(obj.Type()))
	case *types.Func:
		d.add("func %s%s", obj.Name(), d.signature(obj.Signature()))
	case *types.TypeName:
		d.declaration(obj.Name(), types.Unalias(obj.Type()))
	}
}

func (d *describer) declaration(name string, t types.Type) {
	switch u := t.Underlying().(type) {
	case *types.Struct:
		d.add("type %s struct", name)
		d.fields(name, "", u)
	case *types.Interface:
		// One line names every method, since adding one breaks the implementations of others.
		var names []string
		for m := range u.Methods() {
			names = append(names, m.Name())
		}
		d.add("type %s interface { %s }", name, strings.Join(names, ", "))
	default:
		d.add("type %s %s", name, d.typeName(u))
	}
	for receiver, t := range map[string]types.Type{name: t, "*" + name: types.NewPointer(t)} {
		for m := range types.NewMethodSet(t).Methods() {
			if m.Obj().Exported() {
				d.add("method (%s) %s%s", receiver, m.Obj().Name(), d.signature(m.Type().(*types.Signature)))
			}
		}
	}
}

// fields describes a struct's exported fields, and those that it gets from an
// unexported one that it embeds.
func (d *describer) fields(name, prefix string, s *types.Struct) {
	for i := range s.NumFields() {
		f := s.Field(i)
		if !f.Exported() {
			if inner, ok := f.Type().Underlying().(*types.Struct); ok && f.Embedded() {
				d.fields(name, "promoted ", inner)
			}
			continue
		}
		text := f.Name() + " " + d.typeName(f.Type())
		if f.Embedded() {
			text = "embedded " + d.typeName(f.Type())
		}
		if tag, ok := reflect.StructTag(s.Tag(i)).Lookup("json"); ok {
			text += fmt.Sprintf(" `json:%q`", tag)
		}
		d.add("type %s struct, %s%s", name, prefix, text)
	}
}

// signature leaves out the names of parameters, which callers do not depend on.
func (d *describer) signature(s *types.Signature) string {
	list := func(vars *types.Tuple) (names []string) {
		for v := range vars.Variables() {
			names = append(names, d.typeName(v.Type()))
		}
		return names
	}
	params, results := list(s.Params()), list(s.Results())
	if s.Variadic() {
		params[len(params)-1] = "..." + strings.TrimPrefix(params[len(params)-1], "[]")
	}
	text := "(" + strings.Join(params, ", ") + ")"
	if len(results) > 1 {
		return text + " (" + strings.Join(results, ", ") + ")"
	}
	return strings.Join(slices.Insert(results, 0, text), " ")
}

func (d *describer) typeName(t types.Type) string {
	switch t := t.(type) {
	case *types.Alias:
		if pkg := t.Obj().Pkg(); pkg != nil && strings.HasPrefix(pkg.Path(), module) {
			return d.typeName(types.Unalias(t))
		}
	case *types.Named:
		if alias, ok := d.aliases[t.Obj()]; ok {
			return strings.TrimPrefix(alias, d.pkg.Name()+".")
		}
		if isInternal(t.Obj().Pkg()) || t.Obj().Pkg() != nil && !t.Obj().Exported() {
			return "(internal)" // Other modules cannot name it, so it may change.
		}
	case *types.Pointer:
		return "*" + d.typeName(t.Elem())
	case *types.Slice:
		return "[]" + d.typeName(t.Elem())
	case *types.Map:
		return "map[" + d.typeName(t.Key()) + "]" + d.typeName(t.Elem())
	case *types.Signature:
		return "func" + d.signature(t)
	}
	return types.TypeString(t, func(pkg *types.Package) string {
		if pkg == d.pkg {
			return ""
		}
		return pkg.Name()
	})
}
