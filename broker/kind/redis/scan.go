package redis

import (
	"strconv"

	"github.com/warden/warden/broker/kind/db"
)

const (
	// keysStep is about how many keys the server looks at for KEYS before it serves its other clients again.
	keysStep = 10_000
	// firstCursor begins a scan, and ends one.
	firstCursor    = "0"
	maxCursorBytes = 128
)

// scan takes one step of a scan, and returns the next cursor. visit must read or skip the body of each key.
func (c *conn) scan(cursor, pattern string, step int, visit func(key header) error) (string, error) {
	if _, err := c.ask(typeList, "SCAN", cursor, "MATCH", pattern, "COUNT", strconv.Itoa(step)); err != nil {
		return "", err
	}
	h, err := c.expect(typeString)
	if err != nil {
		return "", err
	}
	if h.number > maxCursorBytes {
		return "", errProtocol
	}
	next, err := c.body(h)
	if err != nil {
		return "", err
	}
	keys, err := c.expect(typeList)
	if err != nil {
		return "", err
	}
	for range keys.number {
		key, err := c.expect(typeString)
		if err != nil {
			return "", err
		}
		if err := visit(key); err != nil {
			return "", err
		}
	}
	return string(next), nil
}

// listKeys answers KEYS by scanning. The command itself would hold up the server until it had seen every key.
func (c *conn) listKeys(pattern string, result *db.Result) error {
	if err := result.Columns([]string{"key"}); err != nil {
		return err
	}
	seen := map[string]bool{} // A scan can return a key twice.
	add := func(h header) error {
		if h.number > int64(result.Room()) {
			return result.Overflow()
		}
		key, err := c.body(h)
		if err != nil || seen[string(key)] {
			return err
		}
		seen[string(key)] = true
		return result.Row(append(appendString([]byte("["), key, result), ']'))
	}
	cursor, err := c.scan(firstCursor, pattern, keysStep, add)
	for err == nil && cursor != firstCursor {
		cursor, err = c.scan(cursor, pattern, keysStep, add)
	}
	return err
}
