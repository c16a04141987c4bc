package httpapi

import (
	"bytes"
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/warden/warden/broker/rawjson"
	"github.com/warden/warden/preset"
)

// overrideFields make some frameworks run another method than the one that was checked.
var overrideFields = []string{
	"_method", "__method", "_httpmethod", "$httpmethod",
	"x_http_method", "x_http_method_override", "x_method_override",
}

// fieldSpelling follows PHP, which reads "." and " " in a name as "_".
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
func (g *Grant) checkFields() *preset.Refusal {
	names, err := g.bodyFields()
	if err != nil {
		return unreadableBody(err)
	}
	for _, f := range g.query {
		// Many servers prefer a token in the URL to the one in the header, and would act for its owner.
		name := fieldName(f.Name)
		if g.rules.scheme != NoAuth && (name == "access_token" || name == "private_token") {
			return shadowsCredential(f.Name)
		}
		names = append(names, f.Name)
	}
	return g.rules.checkFieldNames(names)
}

func unreadableBody(err error) *preset.Refusal {
	return preset.InvalidRequest.Refuse("the body cannot be read as its Content-Type says: %v", preset.Loggable(err))
}

func (p *Rules) checkFieldNames(names []string) *preset.Refusal {
	for _, name := range names {
		if p.deniesField(name) {
			return QueryNotAllowed.Refuse("preset %s denies the parameter %.40q",
				preset.Loggable(p.name), preset.Loggable(name))
		}
		if slices.Contains(overrideFields, fieldName(name)) {
			return preset.InvalidRequest.Refuse("field %.40q overrides the method; use the method argument",
				preset.Loggable(name))
		}
		if p.ownsField(name) {
			return shadowsCredential(name)
		}
	}
	return nil
}

func (p *Rules) deniesField(name string) bool {
	return slices.ContainsFunc(p.DeniedQuery, func(denied string) bool { return fieldName(denied) == fieldName(name) })
}

func shadowsCredential(name string) *preset.Refusal {
	return preset.InvalidRequest.Refuse(
		"field %.40q could stand in for the credential, which Warden adds itself; leave it out", preset.Loggable(name))
}

// bodyFields returns the names that a framework would take as parameters.
func (g *Grant) bodyFields() ([]string, error) {
	if _, _, err := parseContentType(g.headers); err != nil {
		return nil, err
	}
	if len(g.body) == 0 || g.unread {
		return nil, nil
	}
	if g.isS3Object() {
		return g.scannedNames()
	}
	if err := g.checkCharset(); err != nil {
		return nil, err
	}
	// Some frameworks look for "json" anywhere in the header, parameters included.
	declared := strings.ToLower(g.contentType())
	var names []string
	if strings.Contains(declared, "json") {
		names = memberNames(g.body)
	}
	if strings.Contains(declared, "x-www-form-urlencoded") {
		inForm, err := formNames(g.body)
		if err != nil {
			return nil, err
		}
		names = append(names, inForm...)
	}
	scanned, err := g.scannedNames()
	return append(names, scanned...), err
}

// formNames also splits at ";", as some servers do.
func formNames(form []byte) ([]string, error) {
	var names []string
	for pair := range bytes.FieldsFuncSeq(form, func(r rune) bool { return r == '&' || r == ';' }) {
		raw, _, _ := bytes.Cut(pair, []byte("="))
		name, err := url.QueryUnescape(string(raw))
		if err != nil {
			return nil, errors.New("a field's name has a bad percent-escape")
		}
		names = append(names, name)
	}
	return names, nil
}

// scannedNames returns the names that a scanner finds in a held body. One that has no scanner has none.
func (g *Grant) scannedNames() ([]string, error) {
	scanner := g.newScanner(bytes.NewReader(g.body))
	if scanner == nil {
		return nil, nil
	}
	var names []string
	for {
		more, err := scanner.next()
		if isCleanEnd(err) {
			return names, nil
		}
		if err != nil {
			return nil, err
		}
		names = append(names, more...)
	}
}

func (g *Grant) checkCharset() error {
	_, params, _ := parseContentType(g.headers)
	if !slices.Contains([]string{"", "utf-8", "utf8", "us-ascii"}, strings.ToLower(params["charset"])) {
		return errors.New("a body is sent as UTF-8, so it can declare no other charset")
	}
	return nil
}

var byteOrderMark = []byte("\uFEFF")

// memberNames returns the names at the top level of a JSON object.
func memberNames(object []byte) (names []string) {
	for name := range rawjson.Members(bytes.TrimPrefix(object, byteOrderMark)) {
		names = append(names, name)
	}
	return names
}
