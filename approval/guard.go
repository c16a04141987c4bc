package approval

import (
	"os"
	"time"
)

// Guard is how long a request must have stood still before a person's eyes to take an answer.
// Without it, a press that was meant for something else could land on the request.
const Guard = 700 * time.Millisecond

// A popupGuard knows when the popups of a home's servers last came or went, which moves the others on the
// screen. The servers share that moment as the modification time of their socket folder.
type popupGuard struct {
	dir string
	own time.Time
}

func (g *popupGuard) restart() {
	g.own = time.Now()
	_ = os.Chtimes(g.dir, g.own, g.own) // the desk reports a folder that cannot be used
}

func (g *popupGuard) passed() bool {
	if time.Since(g.own) < Guard {
		return false
	}
	info, err := os.Stat(g.dir)
	return err != nil || time.Since(info.ModTime()) >= Guard
}
