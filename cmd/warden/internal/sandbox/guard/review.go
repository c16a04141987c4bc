package guard

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/warden/warden/approval"
	"github.com/warden/warden/cmd/warden/internal/sandbox"
)

var errSuperseded = errors.New("a run has changed it again, so look again")

// A Proposal is a kept change as it is put to the user. An answer covers exactly that.
type Proposal struct {
	Kept
	// IsMerged is set if the user has changed the file since, and accepting keeps that too.
	IsMerged bool
	// Obstacle is why the change cannot be accepted, or nil.
	Obstacle error

	store store
	// host is the host's file when the proposal was made, and next is what accepting makes of it.
	host, next Version
}

// Discard forgets the change. A run that is alive gets the host's file back.
func (p Proposal) Discard() error {
	if !p.store.isKept(p.ID) {
		return errSuperseded
	}
	return p.store.forget(p.ID)
}

// Text shows the change, with all controls but tabs escaped. It compares the copy before and after, so it holds none
// of the secrets that were hidden from the command.
func (p Proposal) Text(project sandbox.Project) string {
	lines := []string{p.Summary(project)}
	before := describeKind(p.Shown)
	if after := describeKind(p.Edited); after != before {
		lines = append(lines, fmt.Sprintf("It was %s, and becomes %s.", before, after))
	}
	lines = append(lines, differences(p.Shown.Data, p.Edited.Data)...)
	switch {
	case p.Obstacle != nil:
		lines = append(lines, fmt.Sprintf("This cannot be accepted: %v. Take what you need by hand.", p.Obstacle))
	case p.IsMerged:
		lines = append(lines, "You have changed the file since. Accepting keeps your change too.")
	}
	var text strings.Builder
	for _, line := range lines {
		cells := strings.Split(line, "\t")
		for i, cell := range cells {
			cells[i] = approval.Escape(cell)
		}
		text.WriteString(strings.Join(cells, "\t") + "\n")
	}
	return text.String()
}

func describeKind(version Version) string {
	switch {
	case !version.Exists:
		return "absent"
	case version.IsLink():
		return "a link"
	default:
		return fmt.Sprintf("a file of mode %03o", uint32(version.Mode))
	}
}

// differences returns the lines of a unified diff, without its heading.
func differences(before, after []byte) []string {
	if bytes.Equal(before, after) {
		return nil
	}
	const headingLines = 3
	text := strings.TrimSuffix(string(diff.Diff("", before, "", after)), "\n")
	return strings.Split(text, "\n")[headingLines:]
}
