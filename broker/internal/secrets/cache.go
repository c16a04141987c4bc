package secrets

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/broker/internal/scrub"
)

// cacheLife is how long a value stays in memory.
const cacheLife = 30 * time.Second

// Cache spares a preset's calls the reading of the store, and the building of a scrubber. Its owner must drop it when
// the preset or one of its secrets changes.
type Cache struct {
	reader  *Reader
	user    home.Confirmed
	reading singleflight.Group

	mu     sync.Mutex
	values map[string]string
	none   *Known
}

// NewCache returns an empty cache of user's secrets.
func (r *Reader) NewCache(user home.Confirmed) *Cache {
	return &Cache{reader: r, user: user, values: map[string]string{}, none: newKnown()}
}

// Get returns the value of one of the preset's secrets. Calls that need it at the same time share one reading, which
// goes on if ctx ends, so a person is not asked for their fingerprint twice.
func (c *Cache) Get(ctx context.Context, name string) (string, error) {
	c.mu.Lock()
	value, isCached := c.values[name]
	c.mu.Unlock()
	if isCached {
		return value, nil
	}
	done := c.reading.DoChan(name, func() (any, error) { return c.read(name) })
	select {
	case result := <-done:
		value, _ = result.Val.(string)
		return value, result.Err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}

func (c *Cache) read(name string) (string, error) {
	value, err := c.reader.Read(c.user, name)
	if err != nil {
		return "", err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.values[name] = value
	time.AfterFunc(cacheLife, func() { c.forget(name) })
	return value, nil
}

func (c *Cache) forget(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.values, name)
	c.none = newKnown()
}

// NoneKnown returns what a call starts from.
func (c *Cache) NoneKnown() *Known {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.none
}

// Known is the values that a call has read or derived so far, and the scrubber for them. It never changes.
type Known struct {
	Scrubber *scrub.Scrubber
	values   []string
	// next is the last result of With. Most calls of a preset learn the same values in the same order.
	next atomic.Pointer[Known]
}

func newKnown() *Known { return &Known{Scrubber: scrub.New()} }

// With returns k and a further value.
func (k *Known) With(value string) *Known {
	if value == "" || slices.Contains(k.values, value) {
		return k
	}
	if next := k.next.Load(); next != nil && next.values[len(k.values)] == value {
		return next
	}
	next := &Known{Scrubber: k.Scrubber.With(value), values: append(slices.Clip(k.values), value)}
	k.next.Store(next)
	return next
}
