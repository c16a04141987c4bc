package mask

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"

	"github.com/warden/warden/cmd/warden/internal/dotenv"
)

const (
	// maxFileBytes leaves room for a client's state file, which holds its MCP servers too.
	maxFileBytes  = 16 << 20
	byteOrderMark = "\uFEFF"
)

// A treatment says how a field's value is masked.
type treatment int

const (
	// byLooks masks the parts that look like a secret.
	byLooks treatment = iota
	// asOne masks all of a value if any part looks like a secret, since escapes or odd quotes blur its parts.
	asOne
	always
	never
)

// A field is one value in a file.
type field struct {
	// key tells the field from those that mean something else, and name is what its value is called.
	key, name string
	// written is the value with its quotes, and value is without them.
	written, value span
	treatment      treatment
	// decoded is the value without its escapes, if the treatment is asOne.
	decoded string
}

// subKey returns the key of a part within parent. It stays short, since a file may have many parts below a long key.
func subKey(parent, part string) string {
	digest := sha256.Sum256([]byte(parent + "\n" + part))
	return string(digest[:])
}

// A format returns the fields in a text, in order and apart from each other. Its errors quote nothing of the text.
type format func(text string) ([]field, error)

func formatOf(path string) format {
	switch syntaxOf(path) {
	case ".env":
		return readEnv
	case ".json", ".jsonc":
		return readJSON
	case ".toml":
		return readTOML
	case ".yml", ".yaml":
		return readYAML
	default:
		return readINI
	}
}

// syntaxOf returns the extension that says what format a file has.
func syntaxOf(path string) string {
	extension := strings.ToLower(filepath.Ext(path))
	isStructured := slices.Contains([]string{".json", ".jsonc", ".toml", ".yml", ".yaml"}, extension)
	if !isStructured && isEnvFile(filepath.Base(path)) {
		return ".env"
	}
	return extension
}

func isEnvFile(name string) bool {
	name = strings.ToLower(name)
	return strings.HasPrefix(name, ".env") || strings.HasSuffix(name, ".env") || strings.HasPrefix(name, ".dev.vars")
}

// A document is a file that has been read.
type document struct {
	// text is UTF-8, and has no byte-order mark.
	text   string
	fields []field
	// encode returns a text as the file would hold it.
	encode func(text string) []byte
}

func (read format) document(data []byte) (document, error) {
	if len(data) > maxFileBytes {
		return document{}, errors.New("it is larger than 16 MiB")
	}
	doc := decode(data)
	if strings.Contains(doc.text, "\x00") || !bytes.Equal(doc.encode(doc.text), data) {
		return document{}, errors.New("it is not text, or is UTF-16 with no byte-order mark")
	}
	return read.withText(doc, doc.text)
}

// withText returns a document that has doc's encoding and another text.
func (read format) withText(doc document, text string) (document, error) {
	fields, err := read(text)
	return document{text: text, fields: fields, encode: doc.encode}, err
}

// decode drops the errors of UTF-16, which show when the text is encoded again.
func decode(data []byte) document {
	orders := map[string]unicode.Endianness{"\xff\xfe": unicode.LittleEndian, "\xfe\xff": unicode.BigEndian}
	for mark, order := range orders {
		if !bytes.HasPrefix(data, []byte(mark)) {
			continue
		}
		utf16 := unicode.UTF16(order, unicode.ExpectBOM)
		text, _ := utf16.NewDecoder().Bytes(data)
		return document{text: string(text), encode: func(text string) []byte {
			encoded, _ := utf16.NewEncoder().Bytes([]byte(text))
			return encoded
		}}
	}
	text := strings.TrimPrefix(string(data), byteOrderMark)
	mark := string(data[:len(data)-len(text)])
	return document{text: text, encode: func(text string) []byte { return []byte(mark + text) }}
}

func (d document) fieldAt(offset int) (field, bool) {
	i, ok := slices.BinarySearchFunc(d.fields, offset, func(f field, offset int) int {
		return compareToOffset(f.written, offset)
	})
	if !ok {
		return field{}, false
	}
	return d.fields[i], true
}

// A place is where something stands: in a field with this key and this value, or else on a line with this text.
type place struct{ key, text string }

func (d document) placeAt(offset int) place {
	if f, ok := d.fieldAt(offset); ok {
		return place{key: "=" + f.key, text: f.written.In(d.text)}
	}
	start := strings.LastIndexAny(d.text[:offset], "\r\n") + 1
	return place{text: strings.TrimSpace(d.text[start:dotenv.LineEnd(d.text, offset)])}
}

// trimmed returns s without the spaces at its ends.
func trimmed(text string, s span) span {
	s.Start = s.End - len(strings.TrimLeft(s.In(text), " \t\r\n"))
	s.End = s.Start + len(strings.TrimRight(s.In(text), " \t\r\n"))
	return s
}

// unquoted returns s without the quotes around it, if it has a pair.
func unquoted(text string, s span) span {
	written := s.In(text)
	if len(written) >= 2 && strings.ContainsAny(written[:1], "\"'`") && written[0] == written[len(written)-1] {
		return span{Start: s.Start + 1, End: s.End - 1}
	}
	return s
}
