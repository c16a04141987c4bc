package approval

import (
	"os"
	"time"
)

// Guard is how long a question must have stood still before a person's eyes to take an answer.
// Without it, a press that was meant for something else could land on the question.
const Guard = 700 * time.Millisecond

// A popupGuard knows when a popup of any of a home's servers last came or went, which moves the others on the
// screen. The servers share that moment as the modification time of their socket folder.
type popupGuard struct {
	dir string
	// restarted keeps the guard working for this popup even if the folder cannot be used.
	restarted time.Time
}

// restart records that the popups have just moved.
func (g *popupGuard) restart() {
	g.restarted = time.Now()
	_ = os.Chtimes(g.dir, g.restarted, g.restarted) // The desk reports a folder that cannot be used.
}

// hasPassed reports whether the popups have stood still for long enough to take an answer.
func (g *popupGuard) hasPassed() bool {
	if time.Since(g.restarted) < Guard {
		return false
	}
	info, err := os.Stat(g.dir)
	return err != nil || time.Since(info.ModTime()) >= Guard
}
