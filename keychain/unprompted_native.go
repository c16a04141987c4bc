//go:build darwin || windows

package keychain

// unprompted reads nothing, since go-keyring has no read here that is sure to raise no prompt.
func (osItems) unprompted() (memoryItems, error) { return memoryItems{}, nil }
