package proxy

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/warden/warden/preset"
)

// refuse answers r with the refusal, in the form that r's program shows to its user.
func refuse(w http.ResponseWriter, r *http.Request, refusal *preset.Refusal) {
	status := http.StatusForbidden
	switch {
	case isFromSlackSDK(r) && slackMethod().MatchString(r.URL.Path):
		// Slack's own errors have this status. The SDK hides a 403, and repeats the call for half an hour.
		status = http.StatusOK
	case refusal.Code == preset.UpstreamFailed:
		status = http.StatusBadGateway
	case isFromSlackSDK(r):
		// Of a file's upload, the SDK takes any 200 for success. It gives up only on a 429 with no time to wait, and
		// then shows this header.
		status = http.StatusTooManyRequests
		w.Header().Set("Retry-After", "never (warden: "+string(refusal.Code)+")")
	}
	contentType, body := refusalBody(r, string(refusal.Code), "warden: "+refusal.Error())
	// The end of the call may have ended the time for writing too.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(time.Minute))
	w.Header().Set("Connection", "close")
	w.Header().Set("Warden-Code", string(refusal.Code))
	w.Header().Set("Content-Type", contentType+"; charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body) //nolint:gosec // It is never HTML. The write fails only if the program has gone.
}

type object = map[string]any

// refusalBody puts message where r's program looks for an API's error. The program chooses the form by what it sends,
// so nothing but the form may depend on that.
func refusalBody(r *http.Request, code, message string) (contentType string, body []byte) {
	authorization := r.Header.Get("Authorization")
	isForAWS := strings.HasPrefix(authorization, "AWS4-")
	switch {
	case isFromSlackSDK(r):
		return asJSON(object{"ok": false, "error": message})
	case isForAWS && strings.Contains(authorization, "/s3/aws4_request"):
		return asXML("Error", awsError{code, message})
	case isForAWS && strings.Contains(r.Header.Get("Content-Type"), "x-www-form-urlencoded"):
		return asXML("ErrorResponse", struct{ Error awsError }{awsError{code, message}})
	case isForAWS:
		return asJSON(object{"__type": code, "message": message})
	case r.Header.Get("Notion-Version") != "":
		// Notion's SDK shows a message only beside a code that it knows.
		return asJSON(object{"object": "error", "code": "restricted_resource", "message": message})
	case !speaksJSON(r):
		return "text/plain", []byte(message + "\n") // git shows only this form.
	case strings.HasSuffix(r.URL.Path, "/graphql"):
		return asJSON(object{"errors": []object{{"message": message, "extensions": object{"code": code}}}})
	default:
		// The forges' clients read the first, and the SDKs of Stripe, OpenAI and Anthropic the second.
		return asJSON(object{"message": message, "error": object{"code": code, "message": message}})
	}
}

func isFromSlackSDK(r *http.Request) bool { return strings.Contains(r.UserAgent(), "@slack:web-api/") }

// slackMethod finds the path of one of the Web API's methods, such as chat.postMessage.
var slackMethod = preset.LazyRegexp(`(^|/api)/\w+(\.\w+)+$`)

// speaksJSON reports whether r names JSON as a type, or comes from a client that expects JSON errors without doing so:
// git-lfs, and some of Stripe's SDKs.
func speaksJSON(r *http.Request) bool {
	types := strings.ToLower(r.Header.Get("Accept") + " " + r.Header.Get("Content-Type"))
	client, _, _ := strings.Cut(r.UserAgent(), "/")
	return strings.Contains(types, "json") || client == "git-lfs" || client == "Stripe"
}

type awsError struct{ Code, Message string }

func asXML(root string, value any) (contentType string, body []byte) {
	text := bytes.NewBufferString(xml.Header)
	start := xml.StartElement{Name: xml.Name{Local: root}}
	_ = xml.NewEncoder(text).EncodeElement(value, start) // Strings always encode.
	return "application/xml", text.Bytes()
}

func asJSON(value object) (contentType string, body []byte) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) //nolint:errchkjson // Strings always encode.
	return "application/json", text.Bytes()
}
