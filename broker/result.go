package broker

import (
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/warden/warden/broker/budget"
	"github.com/warden/warden/preset"
)

// Result is Warden's own answer if Refusal is set, and otherwise the upstream's. All of it has been scrubbed.
type Result struct {
	Refusal *preset.Refusal
	// IsUpstreamError is set if the upstream answered, and its answer is an error.
	IsUpstreamError bool
	Head            string
	Body            []byte
	// Image is the media type of a Body that is an image, and not text.
	Image string
	// Notes are Warden's words about the body.
	Notes []string
	// Share is the room that Body takes. A server must release it once the result is written.
	Share *budget.Share `json:"-"`
}

// Failed reports whether the call was refused, or the upstream's answer is an error.
func (r Result) Failed() bool { return r.Refusal != nil || r.IsUpstreamError }

// String returns the result as an agent reads it.
func (r Result) String() string {
	if r.Refusal != nil {
		return "warden: " + r.Refusal.Error()
	}
	body := r.Body
	if r.Image != "" {
		body = fmt.Appendf(nil, "[warden: an image of %d bytes follows]", len(r.Body))
	}
	notes := strings.Join(r.Notes, "\n")

	var text strings.Builder
	text.Grow(len(r.Head) + len("\n\n") + len(body) + len("\n") + len(notes))
	if r.Head != "" {
		text.WriteString(r.Head)
		text.WriteString("\n\n")
	}
	text.Write(body)
	if len(body) > 0 && notes != "" {
		text.WriteString("\n")
	}
	text.WriteString(notes)
	return text.String()
}

func (r Result) withNote(format string, args ...any) Result {
	r.Notes = append(r.Notes, "[warden: "+fmt.Sprintf(format, args...)+"]")
	return r
}

func jsonResult(value any) Result {
	body, err := json.Marshal(value, json.Deterministic(true))
	if err != nil {
		return Result{Refusal: cannotEncode(err)}
	}
	return Result{Body: body}
}

func cannotEncode(err error) *preset.Refusal {
	return preset.InvalidRequest.Refuse("the answer cannot be encoded: %v", err)
}
