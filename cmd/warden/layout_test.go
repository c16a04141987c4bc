package main

import (
	"go/ast"
	"go/parser"
	gotoken "go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
)

func TestImportsRunOneWayAndFewPackagesRevealASecret(t *testing.T) {
	const module = `"github.com/warden/warden/`
	leaves := []string{"preset", "keychain", "approval", "audit"}
	mayImport := map[string][]string{"cmd": append(leaves, "broker"), "broker": leaves}
	mayReveal := []string{"keychain", "broker/internal/secrets"}

	files := 0
	err := fs.WalkDir(os.DirFS("../.."), ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") || strings.Contains(name, "testdata") {
			return err
		}
		file, err := parser.ParseFile(gotoken.NewFileSet(), path.Join("../..", name), nil, 0)
		if err != nil {
			return err
		}
		files++
		top, _, _ := strings.Cut(name, "/")
		for _, spec := range file.Imports {
			imported, ours := strings.CutPrefix(strings.TrimSuffix(spec.Path.Value, `"`), module)
			if other, _, _ := strings.Cut(imported, "/"); ours && other != top && !slices.Contains(mayImport[top], other) {
				t.Errorf("%s imports %s", name, imported)
			}
		}
		for node := range ast.Preorder(file) {
			if use, ok := node.(*ast.SelectorExpr); ok && use.Sel.Name == "Reveal" && !slices.Contains(mayReveal, path.Dir(name)) {
				t.Errorf("%s reveals a secret", name)
			}
		}
		return nil
	})
	if err != nil || files == 0 {
		t.Fatal(files, err)
	}
}
