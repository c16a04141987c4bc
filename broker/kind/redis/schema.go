package redis

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/warden/warden/broker/kind/db"
)

const (
	sampleKeys     = 1000
	maxSampleSteps = 20
	// maxSampledKeyBytes is the length past which a key is left out of the sample.
	maxSampledKeyBytes = 1024
	maxFamilies        = 50
)

// Schema implements db.Conn. A table is a key.
func (c *conn) Schema(ctx context.Context, key string, result *db.Result) error {
	return c.use(ctx, func() error {
		if key == "" {
			return c.describeDatabase(result)
		}
		return c.describeKey(key, result)
	})
}

// A family is the keys that have one prefix and one type.
type family struct {
	keyType, example string
	count            int
}

func (c *conn) describeDatabase(result *db.Result) error {
	size, err := c.ask(typeInteger, "DBSIZE")
	if err != nil {
		return err
	}
	keys, err := c.sample()
	if err != nil {
		return err
	}
	families, err := c.families(keys, result)
	if err != nil {
		return err
	}
	head := fmt.Appendf(nil, "keys: %d; sampled: %d; prefixes: %d", size.number, len(keys), len(families))
	if len(families) > maxFamilies {
		head = fmt.Appendf(head, ", of which the %d commonest follow", maxFamilies)
		families = families[:maxFamilies]
	}
	if err := result.Row(head); err != nil {
		return err
	}
	for _, f := range families {
		line := fmt.Appendf(nil, "%d %s", f.count, f.keyType)
		if f.count > 1 {
			line = appendString(append(line, ' '), []byte(prefixOf(f.example)+"*"), result)
			line = append(line, ", such as"...)
		}
		if err := result.Row(appendString(append(line, ' '), []byte(f.example), result)); err != nil {
			return err
		}
	}
	return nil
}

// sample returns some of the database's keys, sorted.
func (c *conn) sample() ([]string, error) {
	keys := map[string]bool{}
	add := func(h header) error {
		if h.number > maxSampledKeyBytes || len(keys) == sampleKeys {
			return c.skip(h)
		}
		key, err := c.body(h)
		keys[string(key)] = true
		return err
	}
	cursor := firstCursor
	for range maxSampleSteps {
		var err error
		if cursor, err = c.scan(cursor, "*", sampleKeys, add); err != nil {
			return nil, err
		}
		if cursor == firstCursor || len(keys) == sampleKeys {
			break
		}
	}
	return slices.Sorted(maps.Keys(keys)), nil
}

// families asks for the type of each key, and groups the keys. The largest family comes first.
func (c *conn) families(keys []string, result *db.Result) ([]*family, error) {
	var commands [][]string
	for _, key := range keys {
		commands = append(commands, []string{"TYPE", key})
	}
	if err := c.send(commands...); err != nil {
		return nil, err
	}
	var families []*family
	byName := map[[2]string]*family{}
	for _, key := range keys {
		h, err := c.expect(typeStatus)
		if db.IsServerError(err) {
			continue // SCAN shows even the keys that the account may not touch.
		}
		if err != nil {
			return nil, err
		}
		key = string(result.Scrub([]byte(key))) // A prefix could end in the middle of a secret.
		name := [2]string{prefixOf(key), string(h.text)}
		if byName[name] == nil {
			byName[name] = &family{keyType: string(h.text), example: key}
			families = append(families, byName[name])
		}
		byName[name].count++
	}
	slices.SortStableFunc(families, func(a, b *family) int { return cmp.Compare(b.count, a.count) })
	return families, nil
}

// prefixOf returns the start of a key that looks like no identifier: up to the last separator that has no digit before
// it. The first part may have digits, as in "v2:user:7".
func prefixOf(key string) string {
	const separators = ":/|"
	end := strings.IndexAny(key, separators) + 1
	for {
		length := strings.IndexAny(key[end:], separators) + 1
		if length == 0 || strings.ContainsAny(key[end:end+length], digits) {
			return key[:end]
		}
		end += length
	}
}

func (c *conn) describeKey(key string, result *db.Result) error {
	h, err := c.ask(typeStatus, "TYPE", key)
	if err != nil {
		return err
	}
	keyType := string(h.text)
	if keyType == "none" {
		return &db.ServerError{Code: "ERR", Message: "no such key"}
	}
	line := []byte(keyType)
	if command, unit := measureOf(keyType); command != "" {
		size, err := c.ask(typeInteger, command, key)
		if err != nil {
			return err
		}
		line = fmt.Appendf(line, "; %s: %d", unit, size.number)
	}
	life, err := c.ask(typeInteger, "TTL", key)
	if err != nil {
		return err
	}
	if life.number < 0 {
		return result.Row(append(line, "; no expiry"...))
	}
	return result.Row(fmt.Appendf(line, "; expires in %d s", life.number))
}

// measureOf returns the command that gives the size of a key of some type, or "".
func measureOf(keyType string) (command, unit string) {
	switch keyType {
	case "string":
		return "STRLEN", "bytes"
	case "list":
		return "LLEN", "items"
	case "hash":
		return "HLEN", "fields"
	case "set":
		return "SCARD", "members"
	case "zset":
		return "ZCARD", "members"
	case "stream":
		return "XLEN", "entries"
	default:
		return "", ""
	}
}
