package run

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/warden/warden/approval"
	"github.com/warden/warden/cmd/warden/internal/ui"
	"github.com/warden/warden/keychain"
)

// maxHints keeps a command that tries many hosts from filling the screen.
const maxHints = 10

// hints tell the user what the command could not do, each thing once.
type hints struct {
	mu   sync.Mutex
	told []string
}

// tell gives a hint. What follows its first ": " is a cause, which may differ from one try to the next.
func (h *hints) tell(hint error) {
	subject, _, _ := strings.Cut(hint.Error(), ": ")
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.told) > maxHints || slices.Contains(h.told, subject) {
		return
	}
	h.told = append(h.told, subject)
	if len(h.told) > maxHints {
		hint = errors.New("there are more such hints; `warden audit` lists the command's connections and calls")
	}
	ui.Warn(hint)
}

// notify shows a warning on the desktop.
func notify(text string) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	_ = approval.Notify(ctx, keychain.FindSessionBus, "warden run", text) // It is printed at the end in any case.
}
