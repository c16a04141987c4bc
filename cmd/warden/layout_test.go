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

const modulePrefix = "github.com/warden/warden/"

// sourceFiles parses the module's code that is neither a test nor there for tests, by path.
func sourceFiles(t *testing.T) map[string]*ast.File {
	t.Helper()
	files := map[string]*ast.File{}
	err := fs.WalkDir(os.DirFS("../.."), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && (entry.Name() == "testdata" || strings.HasSuffix(entry.Name(), "test")) {
			return fs.SkipDir
		}
		if path.Ext(name) == ".go" && !strings.HasSuffix(name, "_test.go") {
			files[name], err = parser.ParseFile(gotoken.NewFileSet(), path.Join("../..", name), nil, 0)
		}
		return err
	})
	if err != nil || files["broker/pipeline.go"] == nil {
		t.Fatal("the source was not found: ", err)
	}
	return files
}

func isWithin(name string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(name+"/", folder+"/") })
}

func TestImportsRunOneWay(t *testing.T) {
	leaves := []string{"preset", "keychain", "approval", "audit"}
	closedToKinds := []string{
		"broker/home", "broker/internal/secrets", "broker/internal/dial", "keychain", "approval", "audit",
	}
	for name, file := range sourceFiles(t) {
		folder := path.Dir(name)
		top, _, _ := strings.Cut(name, "/")
		knowsNoProtocol := isWithin(folder, "preset", "approval", "audit", "broker/home") ||
			folder == "broker" || folder == "broker/kind"
		for _, spec := range file.Imports {
			imported, isOurs := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), modulePrefix)
			// The home's settings have a proxy's URL.
			isURL := imported == "net/url" && folder != "broker/home"
			isProtocol := imported == "net/http" || isURL || isOurs && path.Dir(imported) == "broker/kind"
			switch {
			case knowsNoProtocol && isProtocol:
				t.Errorf("%s knows a protocol, through %s", name, imported)
			case imported == "net/http" && top == "broker" && !isWithin(folder, "broker/kind", "broker/internal/dial"):
				t.Errorf("%s imports HTTP, which in the broker is only for a kind and for dialling", name)
			case !isOurs:
			case slices.Contains(leaves, top) && !isWithin(imported, top):
				t.Errorf("%s imports %s, but its folder must stand alone", name, imported)
			case top == "broker" && isWithin(imported, "cmd", "examples"):
				t.Errorf("%s imports %s, which is above it", name, imported)
			case isWithin(folder, "broker/kind") && (imported == "broker" || isWithin(imported, closedToKinds...)):
				t.Errorf("%s imports %s, but a kind has only its session", name, imported)
			}
		}
	}
}

func TestFewPlacesRevealASecretOrRunAGrant(t *testing.T) {
	for name, file := range sourceFiles(t) {
		for node := range ast.Preorder(file) {
			use, isSelector := node.(*ast.SelectorExpr)
			if !isSelector {
				continue
			}
			if use.Sel.Name == "Reveal" && !isWithin(name, "keychain", "broker/internal/secrets") {
				t.Errorf("%s reveals a secret", name)
			}
			owner, isField := use.X.(*ast.SelectorExpr)
			if isField && owner.Sel.Name == "Grant" && use.Sel.Name == "Run" && name != "broker/step.go" {
				t.Errorf("%s runs a grant outside the pipeline", name)
			}
		}
	}
}
