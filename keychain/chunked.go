package keychain

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
)

const (
	// Windows keeps 2,560 bytes an item and macOS about 3,000. One size for
	// every platform means that the code tested here is the code run there.
	itemBytes   = 2400
	headFormat  = "chunks %s %d"
	chunkPrefix = "chunk/"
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
		names = append(names, fmt.Sprintf("%s%s/%s/%d", chunkPrefix, name, id, i))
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

// delete removes the head first, so a crash leaves only pieces that Sweep finds.
func (c chunked) delete(name string) error {
	head, err := c.items.get(name)
	if err != nil {
		return err
	}
	if err := c.items.delete(name); err != nil {
		return err
	}
	return c.deleteChunks(name, head)
}

func (c chunked) deleteChunks(name, head string) error {
	return c.deleteItems(chunkNames(name, head))
}

func (c chunked) deleteItems(names []string) error {
	for _, name := range names {
		if err := c.items.delete(name); err != nil && !errors.Is(err, ErrMissing) {
			return err
		}
	}
	return nil
}

// Sweep deletes the pieces that an interrupted write left of the named secrets, and of any that no longer exists.
// No other process may write a secret meanwhile. Other secrets are not read, since each read can raise a prompt.
func (s *Store) Sweep(names ...string) error {
	c, ok := s.items.(chunked)
	if !ok {
		return nil
	}
	all, err := c.names()
	if err != nil {
		return err
	}
	chunksOf := map[string][]string{}
	for _, item := range all {
		if rest, ok := strings.CutPrefix(item, chunkPrefix+secretPrefix); ok {
			name := path.Dir(path.Dir(rest))
			chunksOf[name] = append(chunksOf[name], item)
		}
	}
	for name, chunks := range chunksOf {
		if slices.Contains(all, secretPrefix+name) && !slices.Contains(names, name) {
			continue
		}
		if err := c.deleteUnused(secretPrefix+name, chunks); err != nil {
			return err
		}
	}
	return nil
}

// deleteUnused deletes those of an item's chunks that its head does not name.
func (c chunked) deleteUnused(name string, chunks []string) error {
	head, err := c.items.get(name)
	if err != nil && !errors.Is(err, ErrMissing) {
		return err
	}
	used := chunkNames(name, head)
	return c.deleteItems(slices.DeleteFunc(chunks, func(chunk string) bool { return slices.Contains(used, chunk) }))
}
