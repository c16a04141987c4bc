package approval

import (
	"slices"
	"time"
)

// expireLocked drops the questions and windows whose time is up.
func (d *Desk) expireLocked() {
	now := d.Now()
	d.dropMatchingLocked(func(open *openQuestion) bool { return open.expiry.left(now) == 0 })
	d.windows = slices.DeleteFunc(d.windows, func(w *openWindow) bool { return w.expiry.left(now) == 0 })
}

func (d *Desk) startWatchingLocked() {
	if d.watching {
		return
	}
	d.watching = true
	go d.watch()
}

// watch ends the questions and windows whose time is up or whose policy has changed. It returns when none is left.
func (d *Desk) watch() {
	for {
		time.Sleep(pollInterval)
		d.mu.Lock()
		d.expireLocked()
		questions := slices.Clone(d.questions)
		windows := slices.Clone(d.windows)
		isEmpty := len(questions) == 0 && len(windows) == 0
		d.watching = !isEmpty
		d.mu.Unlock()
		if isEmpty {
			return
		}
		for _, open := range questions {
			d.checkQuestionStamp(open)
		}
		for _, window := range windows {
			d.checkWindowStamp(window)
		}
	}
}

// checkQuestionStamp withdraws open, and any answer to it, if its policy has changed.
func (d *Desk) checkQuestionStamp(open *openQuestion) {
	// Stamp can wait on the keychain, so it runs outside the lock.
	current := d.Stamp(open.Preset, open.Secret, open.Env)
	d.mu.Lock()
	defer d.mu.Unlock()
	if current.Policy != open.Stamp.Policy {
		d.withdrawLocked(open)
		return
	}
	// The question outlives an "always allow" of another read, and a window that it opens must count that edit.
	open.Stamp.Edits = current.Edits
}

// checkWindowStamp ends window if its stamp has changed in any way.
func (d *Desk) checkWindowStamp(window *openWindow) {
	if d.Stamp(window.Preset, "", window.Env) == window.stamp {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.windows = slices.DeleteFunc(d.windows, func(other *openWindow) bool { return other == window })
}
