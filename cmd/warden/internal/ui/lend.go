package ui

import (
	"fmt"
	"slices"
	"sync"
)

const (
	// maxNotifications keeps a command from flooding the desktop by what it makes Warden warn of.
	maxNotifications = 3
	// maxHeld is how many different warnings are kept for the end.
	maxHeld = 50
)

// loan is the state of Lend.
var loan struct {
	sync.Mutex
	// notify is nil unless the terminal is lent.
	notify  func(text string)
	held    []string
	dropped int
}

// Lend says that another program has the terminal until takeBack. While that program keeps the terminal in raw mode,
// as full-screen ones do, a line of Warden's would garble it. So a warning then goes to notify, and is printed by
// takeBack.
func Lend(notify func(text string)) (takeBack func()) {
	loan.Lock()
	defer loan.Unlock()
	loan.notify = notify
	return func() {
		loan.Lock()
		defer loan.Unlock()
		for _, text := range loan.held {
			printWarning(text)
		}
		if loan.dropped > 0 {
			printWarning(fmt.Sprintf("%d more warnings are left out", loan.dropped))
		}
		loan.notify = nil
		loan.held = nil
		loan.dropped = 0
	}
}

// holdBack takes a warning that must not be printed now.
func holdBack(text string) bool {
	loan.Lock()
	defer loan.Unlock()
	switch {
	case loan.notify == nil || !isRaw():
		return false
	case slices.Contains(loan.held, text):
	case len(loan.held) == maxHeld:
		loan.dropped++
	default:
		loan.held = append(loan.held, text)
		if len(loan.held) <= maxNotifications {
			go loan.notify(text)
		}
	}
	return true
}
