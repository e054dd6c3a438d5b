package watch

import (
	"errors"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Upstream is one version's modules, unpacked.
type Upstream struct{ Version, Pkg, SDK string }

// A Declaration is a function, method, type, constant or variable, in a file named from its module: pkg/backend/x.go.
type Declaration struct{ File, Name string }

// Declarations returns the text of those that a spot selects. A spot that is not there has none.
func (u Upstream) Declarations(spot Spot) (map[Declaration]string, error) {
	root := map[string]string{"pkg": u.Pkg, "sdk": u.SDK}[spot.Module]
	found := map[Declaration]string{}
	err := filepath.WalkDir(filepath.Join(root, spot.Path), func(path string, entry fs.DirEntry, err error) error {
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil:
			return err
		case entry.IsDir() && entry.Name() == "testdata":
			return fs.SkipDir
		case entry.IsDir(), filepath.Ext(path) != ".go", strings.HasSuffix(path, "_test.go"):
			return nil
		}
		texts, err := declarationsIn(path)
		for name, text := range texts {
			if spot.Selects(name, text) {
				found[Declaration{spot.Module + strings.TrimPrefix(path, root), name}] = text
			}
		}
		return err
	})
	return found, err
}

// Selects reports whether a declaration in the spot's files is watched.
func (s Spot) Selects(name, text string) bool {
	return len(s.Selectors) == 0 || slices.ContainsFunc(s.Selectors, func(selector string) bool {
		if strings.HasSuffix(selector, "(") {
			return strings.Contains(text, selector)
		}
		return name == selector || strings.HasSuffix(name, "."+selector)
	})
}

// declarationsIn leaves out the comment above a declaration. A method's name is Type.Method.
func declarationsIn(path string) (map[string]string, error) {
	source, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, path, source, parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	texts := map[string]string{}
	add := func(name string, node ast.Node) {
		texts[name] += string(source[positions.Position(node.Pos()).Offset:positions.Position(node.End()).Offset]) + "\n"
	}
	for _, declaration := range file.Decls {
		switch d := declaration.(type) {
		case *ast.FuncDecl:
			if d.Recv == nil {
				add(d.Name.Name, d)
			} else {
				add(strings.TrimPrefix(types.ExprString(d.Recv.List[0].Type), "*")+"."+d.Name.Name, d)
			}
		case *ast.GenDecl:
			for _, spec := range d.Specs {
				switch s := spec.(type) {
				case *ast.TypeSpec:
					add(s.Name.Name, s)
				case *ast.ValueSpec:
					if len(s.Values) == 0 && d.Tok == token.CONST {
						add(s.Names[0].Name, d) // Its value is its place in the list.
					} else {
						add(s.Names[0].Name, s)
					}
				}
			}
		}
	}
	return texts, nil
}
