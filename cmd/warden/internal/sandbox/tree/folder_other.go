//go:build !linux

package tree

import (
	"io/fs"
	"os"
)

func readFolder(path string) ([]fs.DirEntry, error) { return os.ReadDir(path) }
