package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// maxLinks is how many links Linux follows in one path.
const maxLinks = 40

const separator = string(filepath.Separator)

// ErrPlantedLink means that a path leads through a link in a folder that a run can write.
var ErrPlantedLink = errors.New("is a link in a folder that a run can write")

// Within reports whether path is dir or lies below it. Both must be clean.
func Within(dir, path string) bool {
	rest, hasPrefix := strings.CutPrefix(path, dir)
	if dir == "" || !hasPrefix {
		return false
	}
	return rest == "" || strings.HasPrefix(rest, separator) || strings.HasSuffix(dir, separator)
}

func splitPath(path string) []string {
	return strings.FieldsFunc(path, func(r rune) bool { return r == filepath.Separator })
}

// resolveLinks is filepath.EvalSymlinks for an absolute path, but it looks at each link before it follows it.
func resolveLinks(path string, isPlanted func(string) bool, onLink func(path, target string)) (string, error) {
	if !filepath.IsAbs(path) {
		return "", fmt.Errorf("%s is not an absolute path", path)
	}
	resolved := separator
	remaining := splitPath(path)
	for links := 0; len(remaining) > 0; {
		next := filepath.Join(resolved, remaining[0])
		remaining = remaining[1:]
		info, err := os.Lstat(next)
		if err != nil {
			return "", err
		}
		if info.Mode().Type() != fs.ModeSymlink {
			resolved = next
			continue
		}
		if isPlanted(next) {
			return "", fmt.Errorf("%s %w", next, ErrPlantedLink)
		}
		links++
		if links > maxLinks {
			return "", &fs.PathError{Op: "resolve", Path: path, Err: syscall.ELOOP}
		}
		target, err := os.Readlink(next)
		if err != nil {
			return "", err
		}
		if onLink != nil {
			onLink(next, target)
		}
		if filepath.IsAbs(target) {
			resolved = separator
		}
		remaining = append(splitPath(target), remaining...)
	}
	return resolved, nil
}
