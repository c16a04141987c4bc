package mask

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/warden/warden/cmd/warden/internal/credential"
	"github.com/warden/warden/cmd/warden/internal/sandbox/nolink"
)

// A Report says what the user should know of one file. It holds names, and no value.
type Report struct {
	Path string
	// Masked names the values that are masked, and Committed those that are not since a commit has them.
	Masked, Committed []string
	// IsTracked is set if git tracks the file, so that a commit could get the placeholders of what is masked.
	IsTracked bool
	// Unreadable says why nothing of the file is shown, or is nil.
	Unreadable error
}

// Reports returns one for each file that is there at the start. It changes nothing on disk.
func (f *Finder) Reports() []Report {
	var reports []Report
	for _, file := range f.filesIn(f.tree.First()) {
		if info, err := os.Lstat(file.path); err == nil && info.Mode().IsRegular() {
			reports = append(reports, f.report(file))
		}
	}
	return reports
}

// Links returns the links that have a masked file's name, and that lead to no plain file in the finder's folders.
func (f *Finder) Links() []string {
	var links []string
	for _, name := range f.tree.First().Names {
		if name.Type == fs.ModeSymlink && isMasked(name.Path) && f.wayFrom(name.Path) == nil {
			links = append(links, name.Path)
		}
	}
	return links
}

func (f *Finder) report(file maskedFile) Report {
	data, err := nolink.ReadFile(file.path, maxFileBytes)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	if err != nil {
		return Report{Path: file.path, Unreadable: err}
	}
	result, err := f.masker.show(file.path, file.read, data)
	report := Report{Path: file.path, Masked: result.Masked, Unreadable: err}
	report.IsTracked = f.commits.isTracked(file.path)
	for i, name := range result.Committed {
		// A word such as "postgres" in a file of examples is nothing to warn of at every start.
		isSample := isExampleFile(file.path) && !credential.Holds("", result.exposed[i])
		if !isSample && !slices.Contains(report.Committed, name) {
			report.Committed = append(report.Committed, name)
		}
	}
	return report
}

func isExampleFile(path string) bool {
	words := strings.Split(strings.ToLower(filepath.Base(path)), ".")
	return slices.ContainsFunc(words, func(word string) bool {
		return slices.Contains([]string{"example", "sample", "template", "dist", "defaults"}, word)
	})
}
