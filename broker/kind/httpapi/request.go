package httpapi

import (
	"cmp"
	"strings"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
)

// Field is one query parameter or header.
type Field = kind.Field

// Request is a call as an agent or a program wrote it.
type Request struct {
	// Method is GET when it is empty.
	Method string
	// Path follows the base URL, and may end in "?query".
	Path    string
	Query   []Field
	Headers []Field
	Body    []byte
	// Program is set for a request through the proxy. Its body then goes as it is, and its reply goes to the program.
	Program *Program

	// fields are all that the agent wants of a JSON reply. The arguments for a next page repeat them.
	fields []string
	// note says, for the log, why Warden made this request. It is empty for the first of a call.
	note string
}

func (r *Request) streamed() bool { return r.Program != nil && r.Program.Streams() }

// Describe implements kind.Request.
func (r *Request) Describe() kind.Action {
	path, rawQuery, _ := strings.Cut(r.Path, "?")
	query, _ := ParseFields(rawQuery[:min(len(rawQuery), MaxPathBytes)]) // A query that cannot be read is left out.
	return r.describeRefusedPush(kind.Action{
		Verb: cmp.Or(strings.ToUpper(r.Method), "GET"), Object: withoutValues(path),
		Details: details(append(query, r.Query...), r.Headers), Body: r.Body, Note: r.note,
	})
}

// urlLogin matches the user and password in a whole URL, which agents often give in place of a path.
var urlLogin = preset.LazyRegexp(`^([^/]*//)[^/]*@`)

// withoutValues cuts a URL's login and its fragment out of a refused path, since either can hold a credential.
func withoutValues(path string) string {
	if start, _, hasFragment := strings.Cut(path, "#"); hasFragment {
		path = start + "#…"
	}
	return urlLogin().ReplaceAllString(path, "${1}…@")
}
