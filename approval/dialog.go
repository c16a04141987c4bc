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
const dialogScript = "on run argv\n" +
	"\treturn button returned of (display dialog (item 2 of argv) with title (item 1 of argv)" +
	" buttons (items 3 thru -1 of argv) with icon caution)\n" +
	"end run"

// dialog is the screen on macOS, where a notification can have buttons only if it comes from an app bundle.
type dialog struct{ program string }

func (d dialog) ask(ctx context.Context, q *Question, onShown func()) (Answer, error) {
	title, body := q.popupText()
	buttons := q.popupButtons()
	args := []string{"-e", dialogScript, "--", title, body}
	// On macOS the button that says yes goes on the right.
	for _, b := range slices.Backward(buttons) {
		args = append(args, b.label)
	}
	// osascript does not say when its dialog is drawn, so the guard starts now.
	onShown()
	output, err := exec.CommandContext(ctx, d.program, args...).Output() //nolint:gosec // See dialogScript.
	if err != nil {
		return NoAnswer, fmt.Errorf("showing a dialog: %w", err)
	}
	pressed := strings.TrimSpace(string(output))
	for _, b := range buttons {
		if b.label == pressed {
			return b.answer, nil
		}
	}
	return NoAnswer, nil
}

func (dialog) remind(ctx context.Context) error { return buttonless{}.remind(ctx) }

func (dialog) describe(context.Context) string { return "dialogs" }
