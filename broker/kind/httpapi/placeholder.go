package httpapi

import (
	"bufio"
	"bytes"
	"io"
	"mime/multipart"
	"net/textproto"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/warden/warden/broker/rawjson"
	"github.com/warden/warden/preset"
)

// dropPlaceholders takes out each field in which a program repeats its token, as Slack's SDK does. Like the
// Authorization header, such a field only asks for the preset's credential, which Warden sends in its own way.
//
// All other bytes stay as they are. The check, the person and the upstream get what is left, so a field that is missed
// here is refused there.
func (g *Grant) dropPlaceholders() {
	p := g.rules
	if p.scheme == NoAuth {
		return
	}
	if slices.ContainsFunc(g.query, p.repeatsCredential) {
		g.query = slices.DeleteFunc(g.query, p.repeatsCredential)
		g.url.RawQuery = p.formWithoutPlaceholders(g.url.RawQuery)
	}
	if g.unread || g.isS3Object() || !bytes.Contains(g.body, []byte(preset.Placeholder)) {
		return
	}
	mediaType, params, _ := parseContentType(g.headers)
	switch mediaType {
	case "application/x-www-form-urlencoded":
		g.body = []byte(p.formWithoutPlaceholders(string(g.body)))
	case "application/json":
		g.body = p.objectWithoutPlaceholders(g.body)
	case "multipart/form-data":
		g.body = p.partsWithoutPlaceholders(g.body, params["boundary"])
	}
}

// repeatsCredential reports whether f is a placeholder, in a field that the preset refuses with any other value.
func (p *Rules) repeatsCredential(f Field) bool {
	return preset.IsPlaceholder(f.Value) && (p.deniesField(f.Name) || p.isCredentialField(f.Name))
}

func (p *Rules) formWithoutPlaceholders(form string) string {
	var kept strings.Builder
	separator := ""
	for pair := range strings.SplitSeq(form, "&") {
		fields, _ := ParseFields(pair) // A pair that cannot be read has no field, and stays.
		if !slices.ContainsFunc(fields, p.repeatsCredential) {
			kept.WriteString(separator + pair)
			separator = "&"
		}
	}
	return kept.String()
}

// objectWithoutPlaceholders looks at the top level alone. It leaves a text that is not a JSON object as it is.
func (p *Rules) objectWithoutPlaceholders(object []byte) []byte {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(object), rawjson.Lenient)
	if open, err := decoder.ReadToken(); err != nil || open.Kind() != '{' {
		return object
	}
	first := decoder.InputOffset()
	kept := slices.Clone(object[:first])
	for decoder.PeekKind() != '}' {
		start := decoder.InputOffset()
		f, err := readMember(decoder)
		if err != nil {
			return object
		}
		if p.repeatsCredential(f) {
			continue
		}
		// Each member but the first begins with a comma, which the first that is kept must lose.
		member := object[start:decoder.InputOffset()]
		if start > first && int64(len(kept)) == first {
			_, member, _ = bytes.Cut(member, []byte(","))
		}
		kept = append(kept, member...)
	}
	return append(kept, object[decoder.InputOffset():]...)
}

// readMember returns an object's next member. Its value is empty unless it is a scalar.
func readMember(decoder *jsontext.Decoder) (Field, error) {
	token, err := decoder.ReadToken()
	if err != nil {
		return Field{}, err
	}
	f := Field{Name: token.String()}
	value, err := decoder.ReadValue()
	f.Value, _ = rawjson.Scalar(value)
	return f, err
}

func (p *Rules) partsWithoutPlaceholders(body []byte, boundary string) []byte {
	const lineEnd = "\r\n"
	// A part runs from the start of its boundary's line to the start of the next one's.
	opening := []byte("--" + boundary + lineEnd)
	next := []byte(lineEnd + "--" + boundary)
	var kept []byte
	for bytes.HasPrefix(body, opening) {
		end := bytes.Index(body, next)
		if end < len(opening) {
			break
		}
		rest := body[end+len(lineEnd):]
		// A line that only starts like a boundary is more of the part's content.
		if !bytes.HasPrefix(rest, opening) && !bytes.HasPrefix(rest, []byte("--"+boundary+"--")) {
			break
		}
		if !p.repeatsCredential(shortPart(body[len(opening):end])) {
			kept = append(kept, body[:end+len(lineEnd)]...)
		}
		body = rest
	}
	return append(kept, body...)
}

// shortPart reads a part's head and content as a field. A file, or a long or malformed part, gives an empty field.
func shortPart(text []byte) Field {
	const longest = 512
	if len(text) > longest || !bytes.Contains(text, []byte(preset.Placeholder)) {
		return Field{}
	}
	reader := bufio.NewReader(bytes.NewReader(text))
	head, err := textproto.NewReader(reader).ReadMIMEHeader()
	part := multipart.Part{Header: head}
	if err != nil || part.FileName() != "" {
		return Field{}
	}
	content, _ := io.ReadAll(reader) // It reads from memory.
	return Field{Name: part.FormName(), Value: string(content)}
}
