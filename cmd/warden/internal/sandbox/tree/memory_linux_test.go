package tree

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestARememberedFolderIsReadAgainOnceItChanges(t *testing.T) {
	t.Parallel()
	files := []string{"a/b/.env", "a/c/main.go"}
	for i := range 100 {
		files = append(files, fmt.Sprintf("many/%d/main.go", i))
	}
	root := plant(t, files...)
	if len(stampingDevices([]string{root})) == 0 {
		t.Skip("this file system has no exact stamps")
	}
	file := filepath.Join(t.TempDir(), "state", "folders")
	time.Sleep(coarsestClock) // Until then, no folder is remembered.
	first := Start(file, root)
	first.First()
	if err := first.Save(); err != nil {
		t.Fatal(err)
	}

	// A command hides its new repository behind the folder's old modification time.
	folder := filepath.Join(root, "a", "c")
	before, _ := os.Stat(folder)
	if err := os.Mkdir(filepath.Join(folder, ".git"), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.Chtimes(folder, before.ModTime(), before.ModTime()); err != nil {
		t.Fatal(err)
	}
	second := Start(file, root)
	if got := namesIn(root, second.First()); got != "/a/b/.env /a/c/.git" {
		t.Errorf("names: %s", got)
	}
	if second.learned > 1 {
		t.Errorf("%d folders were read again", second.learned)
	}
}
