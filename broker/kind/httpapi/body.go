package httpapi

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"mime/multipart"
	"net/textproto"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/net/http/httpguts"

	"github.com/warden/warden/broker/rawjson"
)

// encodeBody turns a JSON object into a form, if the content type asks for one.
func (g *Grant) encodeBody() error {
	mediaType, params, _ := parseContentType(g.headers)
	isForm := mediaType == "application/x-www-form-urlencoded"
	isMultipart := mediaType == "multipart/form-data" && params["boundary"] == ""
	if !isForm && !isMultipart || jsontext.Value(g.body).Kind() != '{' {
		return nil
	}
	if !jsontext.Value(g.body).IsValid(jsontext.AllowDuplicateNames(true)) {
		return errors.New("it starts as a JSON object, but is not one")
	}
	if isMultipart {
		return g.encodeMultipart()
	}
	form := formWalk{decoder: jsontext.NewDecoder(bytes.NewBuffer(g.body), jsontext.AllowDuplicateNames(true))}
	if err := form.value("", 0); err != nil {
		return err
	}
	g.body = []byte(EncodeFields(form.fields))
	return nil
}

const maxFormDepth = 32

// A formWalk flattens JSON as Stripe and Rails read it: a[b]=1&list[0]=x.
type formWalk struct {
	decoder *jsontext.Decoder
	fields  []Field
	// nameBytes bounds the form. Long names repeat for each member, so it can be far larger than its JSON.
	nameBytes int
}

// value adds the next JSON value under name. A null is left out.
func (w *formWalk) value(name string, depth int) error {
	token, err := w.decoder.ReadToken()
	if err != nil {
		return err
	}
	w.nameBytes += len(name)
	if depth > maxFormDepth || w.nameBytes > MaxBodyBytes {
		return errors.New("it is nested too deeply, or its names are past 10 MiB")
	}
	switch token.Kind() {
	case 'n':
		return nil
	case '{':
		return w.object(name, depth)
	case '[':
		return w.array(name, depth)
	default:
		w.fields = append(w.fields, Field{Name: name, Value: token.String()})
		return nil
	}
}

func (w *formWalk) object(name string, depth int) error {
	for w.decoder.PeekKind() != '}' {
		key, err := w.decoder.ReadToken()
		if err != nil {
			return err
		}
		member := key.String()
		if depth > 0 {
			member = name + "[" + member + "]"
		}
		if err := w.value(member, depth+1); err != nil {
			return err
		}
	}
	_, err := w.decoder.ReadToken()
	return err
}

// array numbers the items, unless name ends in "[]" and so asks to be repeated.
func (w *formWalk) array(name string, depth int) error {
	for i := 0; w.decoder.PeekKind() != ']'; i++ {
		item := name
		if !strings.HasSuffix(name, "[]") {
			item = name + "[" + strconv.Itoa(i) + "]"
		}
		if err := w.value(item, depth+1); err != nil {
			return err
		}
	}
	_, err := w.decoder.ReadToken()
	return err
}

func (g *Grant) encodeMultipart() error {
	var out bytes.Buffer
	writer := multipart.NewWriter(&out)
	// The boundary is not random, so that a repeat of the call has the same bytes.
	digest := sha256.Sum256(g.body)
	if err := writer.SetBoundary(hex.EncodeToString(digest[:20])); err != nil {
		return err
	}
	for name, value := range rawjson.Members(g.body) {
		for _, item := range rawjson.Items(value) {
			if out.Len() > MaxBodyBytes {
				break // The caller refuses the body for its size.
			}
			if err := writePart(writer, name, item); err != nil {
				return fmt.Errorf("field %.40q %w", name, err)
			}
		}
	}
	if err := writer.Close(); err != nil {
		return err
	}
	g.body = out.Bytes()
	g.headers[slices.IndexFunc(g.headers, isContentType)].Value = writer.FormDataContentType()
	return nil
}

var (
	errNotAFile = errors.New(`must be a value, or a file as {"filename", "content_type", and "text" or "base64"}; ` +
		"Warden reads no local file")
	errControlInPart = errors.New("has a control character in a name or type")
)

// writePart writes a scalar as a field, and an object as a file. A null is left out.
func writePart(writer *multipart.Writer, name string, value jsontext.Value) error {
	if value.Kind() == 'n' {
		return nil
	}
	if !httpguts.ValidHeaderFieldValue(name) {
		return errControlInPart
	}
	if text, isScalar := rawjson.Scalar(value); isScalar {
		return writer.WriteField(name, text)
	}
	var file formFile
	if err := json.Unmarshal(value, &file, json.RejectUnknownMembers(true)); err != nil {
		return errNotAFile
	}
	return file.write(writer, name)
}

// A formFile's bytes come from the call. There is no member for a local path.
type formFile struct {
	Filename    string  `json:"filename"`
	ContentType string  `json:"content_type"`
	Text        *string `json:"text"`
	Base64      *string `json:"base64"`
}

func (f formFile) content() ([]byte, error) {
	switch {
	case f.Text != nil && f.Base64 == nil:
		return []byte(*f.Text), nil
	case f.Base64 != nil && f.Text == nil:
		return DecodeBase64(*f.Base64)
	default:
		return nil, errNotAFile
	}
}

func (f formFile) write(writer *multipart.Writer, name string) error {
	content, err := f.content()
	if err != nil {
		return err
	}
	if !httpguts.ValidHeaderFieldValue(f.Filename + f.ContentType) {
		return errControlInPart
	}
	part, err := writer.CreatePart(textproto.MIMEHeader{
		"Content-Disposition": {multipart.FileContentDisposition(name, cmp.Or(f.Filename, name))},
		"Content-Type":        {cmp.Or(f.ContentType, "application/octet-stream")},
	})
	if err != nil {
		return err
	}
	_, err = part.Write(content)
	return err
}

// DecodeBase64 reads an upload's bytes, padded or not.
func DecodeBase64(text string) ([]byte, error) {
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(text, "=\r\n "))
	if err != nil {
		return nil, errors.New("is not base64")
	}
	return data, nil
}
