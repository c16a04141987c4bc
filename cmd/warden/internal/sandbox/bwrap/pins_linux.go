package bwrap

import (
	"path/filepath"
	"slices"

	"github.com/warden/warden/cmd/warden/internal/sandbox"
)

// addPins keeps the command from renaming or removing the host's folders in pins, which has each before those in it.
//
// Linux refuses that for a folder that has a mount on it anywhere in the namespace. These mounts are made where the
// plan will cover them. In their own places, they would make each rename into such a folder cross a device.
func (v *invocation) addPins(pins []string) {
	covered := filepath.Join(sandbox.Dir, "pins")
	var bound []string
	for _, pin := range pins {
		for _, folder := range []string{filepath.Dir(pin), pin} {
			if folder != pin && slices.Contains(bound, folder) {
				continue
			}
			v.add("--ro-bind", folder, filepath.Join(covered, folder))
			bound = append(bound, folder)
		}
	}
}
