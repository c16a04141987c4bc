package tree

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func plant(t *testing.T, files ...string) string {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range files {
		path := filepath.Join(root, file)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func namesIn(root string, found Listing) string {
	var names []string
	for _, name := range found.Names {
		names = append(names, filepath.ToSlash(strings.TrimPrefix(name.Path, root)))
	}
	return strings.Join(names, " ")
}

func TestListsNamesOnceAndSkipsWhatToolsFill(t *testing.T) {
	root := plant(t, ".env", "main.go", "a/b/prod.env", "a/.git/HEAD", "a/CACHEDIR.TAG", "node_modules/x/.env")
	_ = os.Symlink(plant(t, ".env"), filepath.Join(root, "link")) // Windows may refuse.

	found := Start("", root, filepath.Join(root, "a")).First()
	if got := namesIn(root, found); got != "/.env /a/.git /a/b/prod.env" {
		t.Errorf("names: %s", got)
	}
	want := []string{root, filepath.Join(root, "a"), filepath.Join(root, "a", "b")}
	if !slices.Equal(found.Folders, want) {
		t.Errorf("folders: %v", found.Folders)
	}
	for path, want := range map[string]string{
		".env": "/.env", "a": "/a/.git /a/b/prod.env", "node_modules": "", "link": "", "main.go": "", "gone": "",
	} {
		if got := namesIn(root, Below(filepath.Join(root, path))); got != want {
			t.Errorf("below %s: %s", path, got)
		}
	}
}

func TestReportsFoldersThatCannotBeRead(t *testing.T) {
	if os.Getuid() <= 0 {
		t.Skip("permissions do not stop this user")
	}
	for _, mode := range []os.FileMode{0, 0o100, 0o400} {
		root := plant(t, "a/.env")
		closed := filepath.Join(root, "a")
		if err := os.Chmod(closed, mode); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = os.Chmod(closed, 0o700) })
		if found := Start("", root).First(); !slices.Equal(found.Closed, []string{closed}) {
			t.Errorf("mode %o: %v", mode, found)
		}
	}
}
