package guard

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/warden/warden/cmd/warden/internal/sandbox"
)

// maxListed is how many files, or phrases about one file, a message names.
const maxListed = 8

// A Report is what a run leaves for the user.
type Report struct {
	// Kept are the changes of this run that wait, and Earlier is how many others do.
	Kept    []Kept
	Earlier int
	// Unclear are files that would be held if the command had made them. They were taken for the user's, but the
	// command was making files at that moment.
	Unclear []string
	// Faults are what could not be settled or tidied.
	Faults []error
}

// Message returns the lines that tell the user of the report. There are none if nothing needs the user.
func (r Report) Message(project sandbox.Project) []string {
	var lines []string
	for _, path := range shorten(r.Unclear) {
		const format = "%s was saved while the command was making files. If that was not you, look at it."
		lines = append(lines, fmt.Sprintf(format, Name(project, path)))
	}
	switch {
	case len(r.Kept) > 0:
		lines = append(lines, "Warden kept "+countChanges(len(r.Kept))+" in the sandbox:")
		var files []string
		for _, kept := range r.Kept {
			files = append(files, kept.Summary(project))
		}
		for _, file := range shorten(files) {
			lines = append(lines, "  "+file)
		}
		if r.Earlier > 0 {
			lines = append(lines, "  and "+countChanges(r.Earlier)+" from another run")
		}
	case r.Earlier > 0:
		lines = append(lines, "Warden still keeps "+countChanges(r.Earlier)+" from another run.")
	default:
		return lines
	}
	return append(lines, "To look, and accept or discard: warden review")
}

// Summary says in one line what a change does, and why it waits.
func (k Kept) Summary(project sandbox.Project) string {
	summary := Name(project, k.Path) + ": " + strings.Join(shorten(k.Held), "; ")
	if k.Why == "" {
		return summary
	}
	return summary + " (" + k.Why + ")"
}

// Name returns path as a person in the project would write it.
func Name(project sandbox.Project, path string) string {
	if name, err := filepath.Rel(project.Folder, path); err == nil && sandbox.Within(project.Root, path) {
		return name
	}
	return project.Short(path)
}

func countChanges(count int) string {
	if count == 1 {
		return "1 change"
	}
	return fmt.Sprint(count, " changes")
}

func shorten(items []string) []string {
	if len(items) <= maxListed {
		return items
	}
	return append(slices.Clone(items[:maxListed-1]), fmt.Sprint("and ", len(items)-maxListed+1, " more"))
}
