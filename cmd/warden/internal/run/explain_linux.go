package run

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/warden/warden/approval"
	"github.com/warden/warden/cmd/warden/internal/sandbox"
)

// openingLines say in two lines what is hidden and how to let it through. Any warnings follow.
func (s *sandboxed) openingLines() []string {
	var saved string
	if len(s.savedWords) > 0 {
		saved = ", with your saved flags"
	}
	lines := []string{fmt.Sprintf("Sandbox for %s%s: your other files are hidden. "+
		"--read PATH shows one, and --explain the plan.", s.project.Short(s.project.Root), saved)}

	var hidden []string
	if len(s.findings.hiddenVariables) > 0 {
		hidden = append(hidden, firstFew(s.findings.hiddenVariables))
	}
	if len(s.findings.maskedFiles) > 0 {
		hidden = append(hidden, "the secrets in "+firstFew(s.namesOf(s.findings.maskedFiles)))
	}
	if len(hidden) > 0 {
		lines = append(lines, "Also hidden: "+strings.Join(hidden, "; ")+". --pass NAME lets one through.")
	}
	return slices.Concat(lines, s.findings.warnings, s.newNotices())
}

// newNotices returns the notices that no run in the project has given yet, and remembers them.
func (s *sandboxed) newNotices() []string {
	file := filepath.Join(s.project.State, "notices")
	data, _ := os.ReadFile(file) // There is none before the first notice.
	told := strings.Split(string(data), "\n")
	isTold := func(notice string) bool { return slices.Contains(told, notice) }
	notices := slices.DeleteFunc(slices.Clone(s.findings.notices), isTold)
	if len(notices) > 0 && os.MkdirAll(s.project.State, 0o700) == nil {
		all := strings.Join(append(told, notices...), "\n")
		_ = os.WriteFile(file, []byte(all), 0o600) // If this fails, the user is told again.
	}
	return notices
}

// firstFew lists names so that they fit on a line.
func firstFew(names []string) string {
	const shown = 3
	names = slices.Sorted(slices.Values(names))
	if len(names) <= shown+1 {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}

// nameOf writes a path in the project from its root, and any other in its short form.
func (s *sandboxed) nameOf(path string) string {
	if name, isInProject := strings.CutPrefix(path, s.project.Root+string(filepath.Separator)); isInProject {
		return name
	}
	return s.project.Short(path)
}

func (s *sandboxed) namesOf(paths []string) []string {
	var names []string
	for _, path := range paths {
		names = append(names, s.nameOf(path))
	}
	return names
}

// A section is one part of what --explain prints.
type section struct {
	heading string
	rows    []row
}

// A row names a thing, and may say more about it.
type row struct{ name, remark string }

// explanation is the whole plan, for --explain.
func (s *sandboxed) explanation() string {
	var text strings.Builder
	for _, part := range slices.Concat(s.fileSections(), s.otherSections()) {
		if len(part.rows) == 0 {
			continue
		}
		fmt.Fprintln(&text, part.heading)
		table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
		for _, r := range part.rows {
			line := "  " + approval.Escape(r.name) + "\t" + approval.Escape(r.remark)
			fmt.Fprintln(table, strings.TrimSuffix(line, "\t"))
		}
		_ = table.Flush() // A strings.Builder does not fail.
		fmt.Fprintln(&text)
	}
	return text.String() + "No other file of this machine is in sight. Nothing was started.\n"
}

func (s *sandboxed) fileSections() []section {
	writable := section{heading: "Writable"}
	private := section{heading: "The project's own, and lasting"}
	readable := section{heading: "Read-only"}
	copied := section{heading: "Copies made for the run"}
	empty := section{heading: "Empty"}
	for _, entry := range s.view.Plan.Entries() {
		r := row{name: s.project.Short(entry.Path), remark: entry.Why}
		switch {
		case entry.Why == "": // It only leads to another entry, or holds one in place.
		case entry.IsPrivateFolder():
			r.remark += ", kept in " + s.project.Short(entry.Source)
			private.rows = append(private.rows, r)
		case entry.Access == sandbox.Write:
			writable.rows = append(writable.rows, r)
		case entry.Access == sandbox.Read:
			r.name = s.project.Short(entry.HostPath())
			readable.rows = append(readable.rows, r)
		case entry.Access == sandbox.Generated || entry.Access == sandbox.Seeded:
			copied.rows = append(copied.rows, r)
		case entry.Access == sandbox.Hidden:
			empty.rows = append(empty.rows, r)
		}
	}
	return []section{writable, private, readable, copied, empty}
}

func (s *sandboxed) otherSections() []section {
	guarded := section{heading: "Guarded: the command works on a copy, and only harmless changes reach you unasked"}
	for _, path := range s.findings.guarded {
		guarded.rows = append(guarded.rows, row{name: s.project.Short(path.path), remark: path.why})
	}
	presets := section{heading: "Presets that programs use without the token"}
	for _, p := range s.served {
		presets.rows = append(presets.rows, row{name: p.name, remark: p.rules.Origin()})
	}
	for _, place := range s.places {
		presets.rows = append(presets.rows, row{name: place.Preset, remark: place.Address})
	}
	var saved []string
	if len(s.savedWords) > 0 {
		saved = []string{strings.Join(s.savedWords, " ")}
	}
	return []section{
		guarded,
		listSection("Shown with placeholders for their secrets", s.namesOf(s.findings.maskedFiles)),
		listSection("The agent gets its settings and login from, less other tokens and projects",
			s.namesOf(s.findings.agentFiles)),
		listSection("Variables that do not pass", slices.Sorted(slices.Values(s.findings.hiddenVariables))),
		presets,
		listSection("Network", s.findings.network),
		listSection("Saved flags", saved),
		listSection("Warnings", slices.Concat(s.findings.warnings, s.findings.notices)),
	}
}

func listSection(heading string, lines []string) section {
	part := section{heading: heading}
	for _, line := range lines {
		part.rows = append(part.rows, row{name: line})
	}
	return part
}
