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
	// maxItemBytes fits Windows, which keeps 2,560 bytes an item, and macOS, which keeps about 3,000. One size for
	// every platform means that the code which is tested on one is the code that runs on the others.
	maxItemBytes = 2400
	// maxChunks keeps a damaged head from naming endless chunks.
	maxChunks = 1000
	// headFormat gives the id that the chunks were written under, and their number.
	headFormat  = "chunks %s %d"
	chunkPrefix = "chunk/"
)

var errChunkLost = errors.New("a chunk is missing or damaged")

// chunked spreads a long text over several items, its chunks. The item under the text's own name is its head, which
// holds a short text whole, or else names the chunks. Chunks are written under a new id and the head last, so a crash
// leaves the old text or the new.
type chunked struct{ items }

// chunkNames returns the chunks that the head of the item called name lists, or nil if head is the text itself.
func chunkNames(name, head string) []string {
	var id string
	var count int
	if _, err := fmt.Sscanf(head, headFormat, &id, &count); err != nil {
		return nil
	}
	var names []string
	for i := range min(count, maxChunks) {
		names = append(names, fmt.Sprintf("%s%s/%s/%d", chunkPrefix, name, id, i))
	}
	return names
}

func (c chunked) get(name string) (string, error) {
	head, err := c.items.get(name)
	if err != nil {
		return "", err
	}
	chunks := chunkNames(name, head)
	if chunks == nil {
		return head, nil
	}
	text, err := c.join(chunks)
	if !errors.Is(err, errChunkLost) {
		return text, err
	}

	// Chunks also vanish when another process replaces the text during this read. The head has then changed.
	headNow, err := c.items.get(name)
	if err != nil || headNow != head {
		return c.get(name)
	}
	return "", fmt.Errorf("a part of item %s is missing from the keychain", name)
}

// join reads chunks, and returns the text that they make up.
func (c chunked) join(chunks []string) (string, error) {
	var text strings.Builder
	for _, chunk := range chunks {
		encoded, err := c.items.get(chunk)
		if errors.Is(err, ErrMissing) {
			return "", errChunkLost
		}
		if err != nil {
			return "", err
		}
		part, err := base64.StdEncoding.DecodeString(encoded)
		if err != nil {
			return "", errChunkLost
		}
		text.Write(part)
	}
	return text.String(), nil
}

func (c chunked) set(name, text string) error {
	oldHead, err := c.items.get(name)
	if err != nil && !errors.Is(err, ErrMissing) {
		return err
	}
	head := text
	if len(text) > maxItemBytes {
		head, err = c.writeChunks(name, text)
		if err != nil {
			return err
		}
	}
	if err := c.items.set(name, head); err != nil {
		return err
	}
	return c.deleteChunks(name, oldHead)
}

// writeChunks writes text under a new id, and returns the head that names it.
// Chunks are in base64, since a cut can fall within a character, and keychains take only valid text.
func (c chunked) writeChunks(name, text string) (head string, err error) {
	parts := slices.Collect(slices.Chunk([]byte(text), base64.StdEncoding.DecodedLen(maxItemBytes)))
	id := rand.Text()[:8]
	head = fmt.Sprintf(headFormat, id, len(parts))
	for i, chunk := range chunkNames(name, head) {
		if err := c.items.set(chunk, base64.StdEncoding.EncodeToString(parts[i])); err != nil {
			return "", errors.Join(err, c.deleteChunks(name, head))
		}
	}
	return head, nil
}

// delete removes the head first, so a crash leaves only chunks that Sweep finds.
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
		err := c.items.delete(name)
		if err != nil && !errors.Is(err, ErrMissing) {
			return err
		}
	}
	return nil
}

// Sweep deletes the chunks that an interrupted write left of the named secrets, and of any that no longer exists.
// No other process may write a secret meanwhile. Other secrets are not read, since each read can raise a prompt.
// If it fails, every secret is still whole, but parts of an old value may remain until a later Sweep.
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
			name := path.Dir(path.Dir(rest)) // The rest is NAME/ID/NUMBER.
			chunksOf[name] = append(chunksOf[name], item)
		}
	}
	for name, chunks := range chunksOf {
		hasHead := slices.Contains(all, secretPrefix+name)
		if hasHead && !slices.Contains(names, name) {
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
	unused := slices.DeleteFunc(chunks, func(chunk string) bool { return slices.Contains(used, chunk) })
	return c.deleteItems(unused)
}
