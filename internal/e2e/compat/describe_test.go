package compat

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

var publicPackages = []string{".", "./keys", "./policy", "./invalidate"}

// exportedNames describes all that a program can use of the source in a folder, in sorted lines.
func exportedNames(t *testing.T, dir string, buildFlags ...string) []string {
	t.Helper()
	var d description
	for _, pkg := range loadPublicPackages(t, dir, buildFlags...) {
		for _, name := range pkg.Scope().Names() {
			if token.IsExported(name) {
				d.addObject(pkg.Name()+"."+name, pkg.Scope().Lookup(name))
			}
		}
	}
	slices.Sort(d.lines)
	return d.lines
}

// loadPublicPackages reads the compiler's export data, which the build of Caddy shares through Go's cache.
func loadPublicPackages(t *testing.T, dir string, buildFlags ...string) []*types.Package {
	t.Helper()
	list := []string{"list", "-export", rig.RaceFlag(), "-buildvcs=false", "-f", "{{.ImportPath}} {{.Export}}"}
	var packages []*types.Package
	for line := range strings.Lines(rig.Run(t, dir, "go", slices.Concat(list, buildFlags, publicPackages)...)) {
		path, exportFile, _ := strings.Cut(strings.TrimSpace(line), " ")
		open := func(string) (io.ReadCloser, error) { return os.Open(exportFile) }
		pkg, err := importer.ForCompiler(token.NewFileSet(), "gc", open).Import(path)
		rig.Must(t, err)
		packages = append(packages, pkg)
	}
	return packages
}

// A description has one line for each name. No program can spell an internal type, so such a
// type is free to move or be renamed, and its fields are named by the way to them.
type description struct {
	lines []string
	// entered are the structs on the way to the current field.
	entered []*types.Struct
}

func (d *description) add(words ...string) {
	d.lines = append(d.lines, strings.TrimSpace(strings.Join(words, " ")))
}

func (d *description) addObject(name string, object types.Object) {
	switch object.(type) {
	case *types.TypeName:
		d.addType(name, types.Unalias(object.Type()))
	case *types.Const:
		d.add(name, "const", spell(object.Type()))
	case *types.Var:
		d.add(name, "var", spell(object.Type()))
	default:
		d.add(name, spell(object.Type()))
	}
}

func (d *description) addType(name string, typ types.Type) {
	switch underlying := typ.Underlying().(type) {
	case *types.Struct:
		d.add(name, "type struct")
		d.addFields(name, underlying)
	case *types.Interface:
		d.add(name, "type interface")
		for method := range underlying.Methods() {
			d.add(name+"."+method.Name(), "method", spell(method.Type()))
		}
		return
	default:
		d.add(name, "type", spell(underlying))
	}
	d.addMethods(name, typ)
}

func (d *description) addMethods(name string, typ types.Type) {
	ofValue := types.NewMethodSet(typ)
	for selection := range types.NewMethodSet(types.NewPointer(typ)).Methods() {
		method := selection.Obj()
		if !method.Exported() {
			continue
		}
		kind := "method"
		if ofValue.Lookup(method.Pkg(), method.Name()) == nil {
			kind = "pointer method"
		}
		d.add(name+"."+method.Name(), kind, spell(method.Type()))
	}
}

func (d *description) addFields(owner string, fields *types.Struct) {
	if slices.Contains(d.entered, fields) {
		return
	}
	d.entered = append(d.entered, fields)
	for i := range fields.NumFields() {
		d.addField(owner, fields.Field(i), fields.Tag(i))
	}
	d.entered = d.entered[:len(d.entered)-1]
}

func (d *description) addField(owner string, field *types.Var, tag string) {
	element := elementOf(field.Type())
	inner, isStruct := element.Underlying().(*types.Struct)
	if !field.Exported() {
		if field.Embedded() && isStruct {
			d.addFields(owner, inner) // They are promoted.
		}
		return
	}
	name := owner + "." + field.Name()
	kind := "field"
	if field.Embedded() {
		kind = "embedded field"
	}
	d.add(name, kind, spell(field.Type()), tag)
	if isStruct && isInternal(element) {
		d.addFields(name, inner)
	}
}

// elementOf looks through pointers, slices, arrays and maps.
func elementOf(typ types.Type) types.Type {
	typ = types.Unalias(typ)
	if container, ok := typ.(interface{ Elem() types.Type }); ok {
		return elementOf(container.Elem())
	}
	return typ
}

func isInternal(typ types.Type) bool {
	named, ok := typ.(*types.Named)
	return ok && named.Obj().Pkg() != nil && strings.Contains(named.Obj().Pkg().Path(), "/internal/")
}

// spell writes a type without the names of parameters and of internal types.
func spell(typ types.Type) string {
	typ = types.Unalias(typ)
	if isInternal(typ) {
		return "internal(" + spellInternal(typ.Underlying()) + ")"
	}
	switch typ := typ.(type) {
	case *types.Pointer:
		return "*" + spell(typ.Elem())
	case *types.Slice:
		return "[]" + spell(typ.Elem())
	case *types.Map:
		return fmt.Sprintf("map[%s]%s", spell(typ.Key()), spell(typ.Elem()))
	case *types.Signature:
		return spellSignature(typ)
	}
	return types.TypeString(typ, (*types.Package).Name)
}

func spellInternal(underlying types.Type) string {
	switch underlying.(type) {
	case *types.Struct:
		return "struct"
	case *types.Interface:
		return "interface"
	}
	return spell(underlying)
}

func spellSignature(signature *types.Signature) string {
	params := spellEach(signature.Params())
	if signature.Variadic() {
		last := len(params) - 1
		params[last] = "..." + strings.TrimPrefix(params[last], "[]")
	}
	text := "func(" + strings.Join(params, ", ") + ")"
	if results := spellEach(signature.Results()); len(results) > 0 {
		text += " (" + strings.Join(results, ", ") + ")"
	}
	return text
}

func spellEach(tuple *types.Tuple) []string {
	var spelled []string
	for variable := range tuple.Variables() {
		spelled = append(spelled, spell(variable.Type()))
	}
	return spelled
}
