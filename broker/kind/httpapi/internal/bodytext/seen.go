package bodytext

import (
	"crypto/sha1" //nolint:gosec // It is how git names a file's content.
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/rogpeppe/go-internal/diff"
)

const (
	maxSeenFiles = 16
	maxSeenBytes = 192 << 10
)

// SeenFiles holds the files that were read last, so that an edit of one can be shown as its changes. A file is found
// by git's hash of its content, which is computed here, so neither an agent nor an upstream can pass one off as
// another. The zero value is ready for use, and is safe for concurrent use.
type SeenFiles struct {
	mu    sync.Mutex
	files []seenFile // The oldest is first.
}

type seenFile struct{ hash, content string }

// Remember keeps the file in a reply of a contents API, which is either the file, or JSON that has it in base64.
func (s *SeenFiles) Remember(reply []byte) {
	if len(reply) > maxSeenBytes {
		return
	}
	content := reply
	var wrapped struct {
		Encoding string `json:"encoding"`
		Content  string `json:"content"`
	}
	if json.Unmarshal(reply, &wrapped) == nil && wrapped.Encoding == "base64" {
		var err error
		if content, err = base64.StdEncoding.DecodeString(wrapped.Content); err != nil {
			return
		}
	}
	file := seenFile{hash: blobHash(content), content: string(content)}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.files = slices.DeleteFunc(s.files, func(other seenFile) bool { return other.hash == file.hash })
	if len(s.files) == maxSeenFiles {
		s.files = slices.Delete(s.files, 0, 1)
	}
	s.files = append(s.files, file)
}

func blobHash(content []byte) string {
	blob := fmt.Appendf(nil, "blob %d\x00%s", len(content), content)
	return fmt.Sprintf("%x", sha1.Sum(blob)) //nolint:gosec // The whole of the new file is shown too.
}

func (s *SeenFiles) find(hash string) (content string, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.IndexFunc(s.files, func(file seenFile) bool { return file.hash == hash })
	if i < 0 {
		return "", false
	}
	return s.files[i].content, true
}

// changes returns the part that shows how content differs from the file with this hash, if that has been seen.
func (s *SeenFiles) changes(hash, content string) (changes part, ok bool) {
	before, ok := s.find(hash)
	if !ok || isBinary(before) || isBinary(content) {
		return part{}, false
	}
	const what = `the changes from the file that "sha" names`
	if before == content {
		return part{heading: what + ": none"}, true
	}
	const headingLines = 3
	unified := string(diff.Diff("", []byte(before), "", []byte(content)))
	lines := strings.Split(strings.TrimSuffix(unified, "\n"), "\n")
	return part{heading: what, lines: lines[headingLines:]}, true
}
