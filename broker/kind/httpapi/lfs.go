package httpapi

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/gitpush"
	"github.com/warden/warden/broker/kind/httpapi/internal/relay"
	"github.com/warden/warden/preset"
)

// An lfsBatch asks a server where objects may be downloaded or uploaded. Its approval covers those transfers.
type lfsBatch struct {
	Operation string `json:"operation"`
	Objects   []struct {
		OID  string `json:"oid"`
		Size uint64 `json:"size"`
	} `json:"objects"`
	Ref struct {
		Name string `json:"name"`
	} `json:"ref"`
	Transfers []string `json:"transfers"`
	HashAlgo  string   `json:"hash_algo"`

	// scope is that of a window on an upload.
	scope string
}

const (
	lfsDownload = "download"
	lfsUpload   = "upload"
	lfsVerify   = "verify"

	// maxObjectBytes is far past any server's limit, and keeps a batch's sum from overflowing.
	maxObjectBytes = 1 << 45
)

var objectID = preset.LazyRegexp(`^[0-9a-f]{64}$`)

// checkBatch holds an upload to the rule for a push to the same repository, of which it is a part.
func (g *Grant) checkBatch() *preset.Refusal {
	var refusal *preset.Refusal
	if g.git.batch, refusal = g.readBatch(); refusal != nil {
		return refusal
	}
	batch := g.git.batch
	if batch.Operation != lfsUpload {
		return nil
	}
	push := g.pushTo(strings.TrimSuffix(g.path, batchPath))
	if push == nil && g.read {
		return MethodNotAllowed.Refuse("preset %s allows no push to this repository, and so no LFS upload",
			preset.Loggable(g.rules.name))
	}
	if push != nil {
		g.approval = preset.Stricter(g.approval, push.approval)
	}
	g.countAsWrite()
	// The ref is only the client's word, but it could as well push any content to a ref that it may name.
	if !gitpush.IsRef(batch.Ref.Name) {
		return nil
	}
	if push != nil && !push.barsWindows() && !g.barsWindows() {
		batch.scope = gitpush.Scope(g.repository(batchPath), batch.Ref.Name)
	}
	return g.rules.git.pushRefs.Check(g.rules.name, batch.Ref.Name)
}

// readBatch refuses a batch in which a server could find another operation, as Rails would in a query.
func (g *Grant) readBatch() (*lfsBatch, *preset.Refusal) {
	if !strings.HasSuffix(g.path, batchPath) || g.url.RawQuery != "" {
		return nil, preset.InvalidRequest.Refuse("an LFS batch goes to exactly " + batchPath + ", with no query")
	}
	batch := &lfsBatch{}
	// `warden preset test` tries a batch with no body.
	if len(g.body) == 0 && !g.request.streamed() {
		return batch, nil
	}
	mediaType, _, _ := parseContentType(g.headers)
	isJSON := mediaType == "application/vnd.git-lfs+json" || mediaType == "application/json"
	if !isJSON || json.Unmarshal(g.body, batch, json.RejectUnknownMembers(true)) != nil {
		return nil, preset.InvalidRequest.Refuse("an LFS batch must be JSON with only the members that LFS defines")
	}
	if batch.Operation != lfsDownload && batch.Operation != lfsUpload {
		return nil, preset.InvalidRequest.Refuse("an LFS batch's operation is download or upload")
	}
	for _, object := range batch.Objects {
		if !objectID().MatchString(object.OID) || object.Size > maxObjectBytes {
			return nil, preset.InvalidRequest.Refuse("an LFS object needs a SHA-256 in lower case, and a size")
		}
	}
	return batch, nil
}

func (g *Grant) describeBatch(action kind.Action) kind.Action {
	batch := g.git.batch
	var size uint64
	for _, object := range batch.Objects {
		size += object.Size
	}
	objects := fmt.Sprintf("%d LFS objects (%d bytes)", len(batch.Objects), size)
	if len(batch.Objects) == 1 {
		objects = fmt.Sprintf("1 LFS object (%d bytes)", size)
	}
	repository := kind.Mention(g.repository(batchPath))
	switch batch.Operation {
	case lfsDownload:
		action.Note = "download " + objects
		action.Sentence = "Download " + objects + " from " + repository
	case lfsUpload:
		action.Note = "upload " + objects
		action.Sentence = "Upload " + objects + " to " + repository
		action.Effect = "Their content is not shown. This changes no ref."
		action.Scope = batch.scope
		action.PlainScope = ""
		if batch.Ref.Name != "" {
			action.Sentence += ", for a push to " + kind.Mention(batch.Ref.Name)
		}
	}
	return action
}

// An lfsReply is a batch's reply. A client gets only the members that are named here.
type lfsReply struct {
	Transfer string      `json:"transfer,omitempty"`
	Objects  []lfsObject `json:"objects"`
	HashAlgo string      `json:"hash_algo,omitempty"`
}

type lfsObject struct {
	OID           string                `json:"oid"`
	Size          int64                 `json:"size"`
	Authenticated bool                  `json:"authenticated,omitzero"`
	Actions       map[string]*lfsAction `json:"actions,omitempty"`
	// Links is an older name for Actions.
	Links map[string]*lfsAction `json:"_links,omitempty"`
	Error *lfsError             `json:"error,omitempty"`
}

type lfsAction struct {
	Href      string            `json:"href"`
	Header    map[string]string `json:"header,omitempty"`
	ExpiresIn jsontext.Value    `json:"expires_in,omitzero"`
	ExpiresAt jsontext.Value    `json:"expires_at,omitzero"`
}

type lfsError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

var errUnreadableBatch = errors.New("the reply is no LFS batch of basic transfers, and could hold credentials")

// replaceBatchReply takes the credentials out of a batch's reply, and puts tickets in their place.
func (g *Grant) replaceBatchReply(ctx context.Context, session kind.Session, response *http.Response) error {
	if g.git.batch == nil || response.StatusCode >= http.StatusMultipleChoices {
		return nil
	}
	raw, err := session.Hold(ctx, response.Body, response.ContentLength, g.rules.downloadLimit())
	if err != nil {
		return err
	}
	// Some servers repeat the preset's own credential, which no ticket may carry to another host.
	clean, _ := session.Scrubber().Bytes(raw)
	var reply lfsReply
	if relay.IsEncoded(response.Header) || json.Unmarshal(clean, &reply) != nil {
		return errUnreadableBatch
	}
	if reply.Transfer != "" && reply.Transfer != "basic" {
		return errUnreadableBatch
	}
	issuer := g.newTicketIssuer(session)
	for i := range reply.Objects {
		object := &reply.Objects[i]
		if err := issuer.replaceActions(object); err != nil {
			object.Actions = nil
			object.Links = nil
			object.Error = &lfsError{Code: http.StatusForbidden, Message: "warden: " + err.Error()}
		}
	}
	body, err := json.Marshal(reply, json.Deterministic(true))
	if err != nil {
		return err
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	response.ContentLength = int64(len(body))
	response.Header.Set("Content-Length", strconv.Itoa(len(body)))
	response.Uncompressed = true // This has the digests of the upstream's own bytes dropped.
	return nil
}
