package preset

import (
	"bytes"
	"errors"
	"io"
	"mime/multipart"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// Frameworks that find one of these fields run another method than the one that was checked.
var overrideFields = []string{
	"_method", "__method", "_httpmethod", "$httpmethod", "x_http_method", "x_http_method_override", "x_method_override",
}

// PHP reads "." and " " in a name as "_".
var fieldSpelling = strings.NewReplacer("-", "_", ".", "_", " ", "_")

// fieldName reduces a name to what the most lenient framework would read.
func fieldName(name string) string {
	name = strings.TrimLeft(strings.ToLower(name), " []")
	if end := strings.IndexAny(name, "[]\x00"); end >= 0 {
		name = name[:end]
	}
	return fieldSpelling.Replace(strings.TrimSpace(name))
}

// checkFields refuses a field that would change the method, or stand in for the credential.
func (g *Grant) checkFields() *Refusal {
	names, err := g.bodyFields()
	if err != nil {
		return InvalidRequest.Refuse("the body cannot be read as its Content-Type says: %v", err)
	}
	for _, f := range g.query {
		// Many servers prefer a token in the URL to the one in the header, and would act for its owner.
		if name := fieldName(f.Name); g.preset.scheme != NoAuth && (name == "access_token" || name == "private_token") {
			return shadowsCredential(f.Name)
		}
		names = append(names, f.Name)
	}
	for _, name := range names {
		if g.preset.deniesField(name) {
			return QueryNotAllowed.Refuse("preset %s denies the parameter %.40q", g.preset.Name, name)
		}
		if slices.Contains(overrideFields, fieldName(name)) {
			return InvalidRequest.Refuse("field %.40q overrides the method; use the method argument", name)
		}
		if g.preset.OwnsField(name) {
			return shadowsCredential(name)
		}
	}
	return nil
}

func (p *Preset) deniesField(name string) bool {
	return slices.ContainsFunc(p.DeniedQuery, func(denied string) bool { return fieldName(denied) == fieldName(name) })
}

func shadowsCredential(name string) *Refusal {
	return InvalidRequest.Refuse("field %.40q could stand in for the credential, which Warden adds itself; leave it out", name)
}

// bodyFields returns the names that a framework would take as parameters.
func (g *Grant) bodyFields() ([]string, error) {
	mediaType, params, err := ContentType(g.headers)
	if err != nil || len(g.body) == 0 || g.unread {
		return nil, err
	}
	if charset := strings.ToLower(params["charset"]); !slices.Contains([]string{"", "utf-8", "utf8", "us-ascii"}, charset) {
		return nil, errors.New("a body is sent as UTF-8, so it can declare no other charset")
	}
	// Some frameworks look for "json" anywhere in the header, parameters included.
	declared := strings.ToLower(g.contentType())
	var names []string
	if strings.Contains(declared, "json") {
		for name := range Members(bytes.TrimPrefix(g.body, []byte("\uFEFF"))) {
			names = append(names, name)
		}
	}
	if strings.Contains(declared, "x-www-form-urlencoded") {
		for pair := range bytes.FieldsFuncSeq(g.body, func(r rune) bool { return r == '&' || r == ';' }) {
			raw, _, _ := bytes.Cut(pair, []byte("="))
			name, err := url.QueryUnescape(string(raw))
			if err != nil {
				return nil, errors.New("a field's name has a bad percent-escape")
			}
			names = append(names, name)
		}
	}
	if strings.HasPrefix(mediaType, "multipart/") {
		parts, err := multipartFields(g.body, params["boundary"])
		return append(names, parts...), err
	}
	return names, nil
}

var encodedName = regexp.MustCompile(`(?i);\s*name\*`)

func multipartFields(body []byte, boundary string) ([]string, error) {
	if _, after, _ := bytes.Cut(body, []byte("--"+boundary+"--")); len(bytes.TrimSpace(after)) > 0 {
		return nil, errors.New("it goes on after its closing boundary")
	}
	var names []string
	for reader := multipart.NewReader(bytes.NewReader(body), boundary); ; {
		part, err := reader.NextRawPart()
		if err == io.EOF { // a wrapped EOF is a body that was cut short
			return names, nil
		}
		if err != nil {
			return nil, errors.New("it is not a multipart body with that boundary")
		}
		dispositions := part.Header.Values("Content-Disposition")
		if len(dispositions) > 1 || len(dispositions) == 1 && (part.FormName() == "" || encodedName.MatchString(dispositions[0])) {
			return nil, errors.New("a part's Content-Disposition does not give one plain name")
		}
		names = append(names, part.FormName(), part.Header.Get("Content-ID"))
	}
}
