package keychain

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	// Windows keeps 2,560 bytes an item and macOS about 3,000. One size for
	// every platform means that the code tested here is the code run there.
	itemBytes  = 2400
	headFormat = "chunks %s %d"
)

// chunked spreads a long text over several items. They are written under a new
// id and the head that names them last, so a crash leaves the old text or the new.
type chunked struct{ items }

func chunkNames(name, head string) []string {
	var id string
	var count int
	if _, err := fmt.Sscanf(head, headFormat, &id, &count); err != nil {
		return nil
	}
	var names []string
	for i := range min(count, 1000) {
		names = append(names, fmt.Sprintf("chunk/%s/%s/%d", name, id, i))
	}
	return names
}

func (c chunked) get(name string) (string, error) {
	head, err := c.items.get(name)
	chunks := chunkNames(name, head)
	if err != nil || chunks == nil {
		return head, err
	}
	var text strings.Builder
	for _, chunk := range chunks {
		encoded, err := c.items.get(chunk)
		if err != nil && !errors.Is(err, ErrMissing) {
			return "", err
		}
		part, damaged := base64.StdEncoding.DecodeString(encoded)
		if err != nil || damaged != nil {
			if now, err := c.items.get(name); err != nil || now != head {
				return c.get(name) // another process rotated it meanwhile
			}
			return "", fmt.Errorf("a part of item %s is missing from the keychain", name)
		}
		text.Write(part)
	}
	return text.String(), nil
}

func (c chunked) set(name, text string) error {
	old, err := c.items.get(name)
	if err != nil && !errors.Is(err, ErrMissing) {
		return err
	}
	head := text
	if len(text) > itemBytes {
		parts := slices.Collect(slices.Chunk([]byte(text), base64.StdEncoding.DecodedLen(itemBytes)))
		head = fmt.Sprintf(headFormat, rand.Text()[:8], len(parts))
		for i, chunk := range chunkNames(name, head) {
			if err := c.items.set(chunk, base64.StdEncoding.EncodeToString(parts[i])); err != nil {
				return errors.Join(err, c.deleteChunks(name, head))
			}
		}
	}
	if err := c.items.set(name, head); err != nil {
		return err
	}
	return c.deleteChunks(name, old)
}

func (c chunked) delete(name string) error {
	head, err := c.items.get(name)
	if err != nil {
		return err
	}
	if err := c.deleteChunks(name, head); err != nil {
		return err
	}
	return c.items.delete(name)
}

func (c chunked) deleteChunks(name, head string) error {
	for _, chunk := range chunkNames(name, head) {
		if err := c.items.delete(chunk); err != nil && !errors.Is(err, ErrMissing) {
			return err
		}
	}
	return nil
}
