package httpapi

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base64"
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
func (g *Grant) encodeBody() (err error) {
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
	err = form.value("", 0)
	g.body = []byte(EncodeFields(form.fields))
	return err
}

// formWalk flattens JSON as Stripe and Rails read it: a[b]=1&list[0]=x.
type formWalk struct {
	decoder *jsontext.Decoder
	fields  []Field
	size    int
}

func (w *formWalk) value(name string, depth int) error {
	token, err := w.decoder.ReadToken()
	if err != nil {
		return err
	}
	// Long names repeat for each member, so a form can be far larger than its JSON.
	if w.size += len(name); depth > 32 || w.size > MaxBodyBytes {
		return errors.New("it is nested too deeply, or its names are past 10 MiB")
	}
	switch kind := token.Kind(); kind {
	case 'n':
	case '{', '[':
		for i := 0; w.decoder.PeekKind() != '}' && w.decoder.PeekKind() != ']'; i++ {
			key := strconv.Itoa(i)
			if kind == '{' {
				if token, err = w.decoder.ReadToken(); err != nil {
					return err
				}
				key = token.String()
			}
			if kind == '[' && strings.HasSuffix(name, "[]") {
				key = name
			} else if depth > 0 {
				key = name + "[" + key + "]"
			}
			if err := w.value(key, depth+1); err != nil {
				return err
			}
		}
		_, err = w.decoder.ReadToken()
	default:
		w.fields = append(w.fields, Field{Name: name, Value: token.String()})
	}
	return err
}

// An upload's bytes come from the call. There is no member for a local path.
type upload struct {
	Filename    string  `json:"filename"`
	ContentType string  `json:"content_type"`
	Text        *string `json:"text"`
	Base64      *string `json:"base64"`
}

func (g *Grant) encodeMultipart() error {
	var out bytes.Buffer
	writer := multipart.NewWriter(&out)
	// Not random, so that a repeat of the call is byte-identical.
	if err := writer.SetBoundary(fmt.Sprintf("%x", sha256.Sum256(g.body))[:40]); err != nil {
		return err
	}
	for name, value := range rawjson.Members(g.body) {
		for _, item := range rawjson.Items(value) {
			if out.Len() > MaxBodyBytes {
				break // and is refused for its size
			}
			if err := writePart(writer, name, item); err != nil {
				return fmt.Errorf("field %.40q %w", name, err)
			}
		}
	}
	err := writer.Close()
	g.body = out.Bytes()
	g.headers[slices.IndexFunc(g.headers, isContentType)].Value = writer.FormDataContentType()
	return err
}

func writePart(writer *multipart.Writer, name string, value jsontext.Value) error {
	var file upload
	text, isScalar := rawjson.Scalar(value)
	switch {
	case value.Kind() == 'n':
		return nil
	case !isScalar && (json.Unmarshal(value, &file, json.RejectUnknownMembers(true)) != nil || (file.Text == nil) == (file.Base64 == nil)):
		return errors.New(`must be a value, or a file as {"filename", "content_type", and "text" or "base64"}; Warden reads no local file`)
	case !httpguts.ValidHeaderFieldValue(name + file.Filename + file.ContentType):
		return errors.New("has a control character in a name or type")
	case isScalar:
		return writer.WriteField(name, text)
	}
	var content []byte
	var err error
	if file.Text != nil {
		content = []byte(*file.Text)
	} else if content, err = DecodeBase64(*file.Base64); err != nil {
		return err
	}
	part, err := writer.CreatePart(textproto.MIMEHeader{
		"Content-Disposition": {multipart.FileContentDisposition(name, cmp.Or(file.Filename, name))},
		"Content-Type":        {cmp.Or(file.ContentType, "application/octet-stream")},
	})
	if err == nil {
		_, err = part.Write(content)
	}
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
