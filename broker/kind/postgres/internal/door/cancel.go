package door

import (
	"crypto/rand"
	"encoding/binary"
	"sync"
)

// cancelKeys holds the keys with which a run's programs cancel their statements. The server's own keys stay outside.
type cancelKeys struct {
	// backends has a *Backend for each key, by the body of the packet that presents it.
	backends sync.Map
}

// issue returns a new key for backend alone, which works until revoke is called.
func (c *cancelKeys) issue(backend *Backend) (key []byte, revoke func()) {
	key = make([]byte, 4)
	_, _ = rand.Read(key) // It never fails.
	body := string(binary.BigEndian.AppendUint32(nil, backend.ProcessID)) + string(key)
	c.backends.Store(body, backend)
	return key, func() { c.backends.Delete(body) }
}

// use answers a cancel packet. Like a server, it does not say whether the key was right.
func (c *cancelKeys) use(body []byte) {
	found, _ := c.backends.Load(string(body))
	if backend, isKnown := found.(*Backend); isKnown {
		backend.Cancel()
	}
}
