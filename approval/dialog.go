package approval

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
)

// dialogScript is fixed: the title, text and buttons arrive as arguments, so no
// agent's text is ever compiled. It names no default button, so Return answers nothing.
const dialogScript = `on run argv
	return button returned of (display dialog (item 2 of argv) with title (item 1 of argv) buttons (items 3 thru -1 of argv) with icon caution)
end run`

// dialog asks on macOS, where a notification can have buttons only from an app bundle.
type dialog struct{ program string }

func (d dialog) ask(ctx context.Context, r *Question, shown func()) (Answer, error) {
	title, body := r.popupText()
	args := []string{"-e", dialogScript, "--", title, body}
	choices := r.choices()
	for _, c := range slices.Backward(choices) { // macOS puts the affirmative on the right
		args = append(args, c.label)
	}
	// osascript does not say when its dialog is drawn.
	shown()
	pressed, err := exec.CommandContext(ctx, d.program, args...).Output() //nolint:gosec // see dialogScript
	if err != nil {
		return NoAnswer, fmt.Errorf("showing a dialog: %w", err)
	}
	if i := slices.IndexFunc(choices, func(c choice) bool { return c.label == strings.TrimSpace(string(pressed)) }); i >= 0 {
		return choices[i].answer, nil
	}
	return NoAnswer, nil
}

func (dialog) point(ctx context.Context) error { return plain{}.point(ctx) }

func (dialog) describe(context.Context) string { return "dialogs" }
